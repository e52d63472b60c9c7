# A second layout of a tree, half the size, for predicting many rows. It decides exactly as the
# first does.
#
# key      A number as an integer in the same order. A float32 needs only the upper half.
# tile     The keys of a few rows, laid out [column][row]. See tiles.pxi.
# column   Column 0 keeps leaves in place. A numeric feature has one, and a category one for every
#          31 levels.
# crown    The top of a tree. All its splits are tried on a whole tile at once, with vectors.
#
# Uses: nodes.pxi, sort.pxi

cdef enum:
    COLUMN_WORDS = 16
    LEVELS_PER_COLUMN = 31
    CROWN_EXITS = 32

# One word, so that a walk keeps it in a register: the upper half of a key, above a link.
# - A categorical split has, for a key, the levels of one column that go left, above a set bit.
#   A leaf has the index of its number.
# - A link is the right child << Columns.offset_bits | the column's offset in a tile, in words |
#   the flags MISSING_GOES_RIGHT and LEVEL_BITSET. A leaf links to itself and column 0.
ctypedef uint64_t CompactNode

cdef struct Columns:
    const int32_t* level_counts
    const uint32_t* offsets     # of each feature's first column
    uint32_t end
    uint32_t offset_mask
    int offset_bits

cdef struct CrownSplit:
    uint64_t key
    uint32_t link
    uint32_t left_exits     # as bits; a row leaves by the lowest exit that no split rules out

cdef struct CompactTree:
    CompactNode* nodes
    uint32_t* lower_keys    # of each split, by its right child's index over two; else zero
    double* numbers         # the leaves' payloads; the common ones only once
    int64_t capacity
    int64_t n_nodes
    int64_t n_numbers
    int n_exits
    CompactNode exits[CROWN_EXITS]
    CrownSplit crown[CROWN_EXITS]


cdef inline uint64_t number_key(double value) noexcept nogil:
    """Numbers beyond the normal range of float32 share a key with the others on their side."""
    cdef double size = min(max(fabs(value), 1.5 * 2.0 ** -127), 2.0 ** 128)
    cdef uint64_t distance = (bits_of(size) - (896ULL << 52)) << 3 if value != 0 else 0
    cdef uint64_t sign = 0 - (bits_of(value) >> 63)
    return (1ULL << 63) + ((distance ^ sign) - sign)


cdef inline bint has_own_key(double value) noexcept nogil:
    cdef double size = fabs(value)
    return (size >= 2.0 ** -126) & (size < 2.0 ** 128) | (value == 0) | (value == INFINITY)


cdef inline uint32_t right_levels_in_column(
    const Node* node, const uint32_t* category_words, int32_t n_levels, int32_t first
) noexcept nogil:
    """Return a bit for each level from `first` on. A missing value follows the last level."""
    cdef const uint32_t* words = category_words + first_word_of(node)
    cdef int32_t n = min(n_levels - first, LEVELS_PER_COLUMN)
    cdef uint64_t bits = 0
    if n:
        bits = make_pair(words[(first + n - 1) >> 5], words[first >> 5]) >> (first & 31)
    bits = bits & ((1ULL << n) - 1) | <uint64_t>(node.link & MISSING_GOES_RIGHT) << n
    return <uint32_t>bits & 0x7FFFFFFFU


cdef bint chain_level_tests(
    CompactTree* tree, const Columns* columns, const TreeView* source, int64_t index,
    uint32_t* leaf_counts,
) noexcept nogil:
    """Test in turn each column that sends a level right. Return False if there is no room."""
    cdef const Node* node = source.nodes + index
    cdef int32_t n_levels = columns.level_counts[node.feature], column
    cdef uint32_t right = <uint32_t>index + (node.link >> FLAG_BITS) + 1, child = right, levels
    cdef uint32_t offset = columns.offsets[node.feature] | LEVEL_BITSET
    tree.nodes[index] = make_pair(UINT32_MAX, right << columns.offset_bits | offset)
    for column in range(n_levels // LEVELS_PER_COLUMN + 1):
        levels = right_levels_in_column(
            node, source.category_words, n_levels, column * LEVELS_PER_COLUMN
        )
        if levels == 0:
            continue
        if key_of(tree.nodes[index]) != UINT32_MAX:
            if tree.n_nodes + 2 > tree.capacity:
                return False
            # The tests so far move down to the left, beside a copy of the right child.
            child, tree.n_nodes = <uint32_t>tree.n_nodes + 1, tree.n_nodes + 2
            tree.nodes[child - 1], tree.nodes[child] = tree.nodes[index], tree.nodes[right]
            leaf_counts[child - 1], leaf_counts[child] = leaf_counts[index], leaf_counts[right]
        tree.nodes[index] = make_pair(
            ~(levels << 1), child << columns.offset_bits | offset + column * COLUMN_WORDS
        )
    return True


cdef void grow_crown(
    CompactTree* tree, int offset_bits, const uint32_t* leaf_counts, uint32_t index, int room,
    CrownSplit** next_split,
) noexcept nogil:
    """Share `room` exits between the children, in proportion to their leaves."""
    cdef CompactNode node = tree.nodes[index]
    cdef uint32_t right = <uint32_t>node >> offset_bits
    cdef int first = tree.n_exits
    if room == 1 or leaf_counts[index] == 1:
        tree.exits[first], tree.n_exits = node, first + 1
        return
    cdef double on_left = leaf_counts[right - 1]
    cdef int share = <int>(room * on_left / (on_left + leaf_counts[right]) + 0.5)
    grow_crown(tree, offset_bits, leaf_counts, right - 1, min(max(share, 1), room - 1), next_split)
    next_split[0][0] = CrownSplit(
        make_pair(key_of(node), tree.lower_keys[right >> 1]), <uint32_t>node,
        (1U << tree.n_exits) - (1U << first),
    )
    next_split[0] += 1
    grow_crown(tree, offset_bits, leaf_counts, right, room - (tree.n_exits - first), next_split)


cdef inline void compact_leaves(
    CompactTree* tree, int offset_bits, const Node* nodes, const uint32_t* leaves, int64_t n,
    int64_t width, uint32_t* leaf_counts,
) noexcept nogil:
    cdef CompactNode* out = tree.nodes
    cdef double* numbers = tree.numbers
    cdef int64_t i, whole, n_numbers = width + 2, is_common
    cdef double number
    for i in range(n_numbers):
        numbers[i] = i - width
    for i in range(n):
        numbers[n_numbers] = number = nodes[leaves[i]].payload
        whole = <int32_t>bits_of(number + 1.5 * 2.0 ** 52)  # the sum rounds it into the low bits
        is_common = (bits_of(whole) == bits_of(number)) & (whole >= -width) & (whole <= 1)
        out[leaves[i]] = make_pair(
            <uint32_t>(n_numbers + (whole + width - n_numbers & -is_common)),
            leaves[i] << offset_bits,
        )
        leaf_counts[leaves[i]] = 1
        n_numbers += 1 - is_common
    tree.n_numbers = n_numbers


cdef inline bint compact_splits(
    CompactTree* tree, Columns columns, const TreeView* source, const uint32_t* splits, int64_t n,
    uint32_t* leaf_counts,
) noexcept nogil:
    cdef CompactNode* out = tree.nodes
    cdef uint32_t* lower_keys = tree.lower_keys
    cdef const Node* nodes = source.nodes
    cdef uint32_t index, right, offset
    cdef bint fits = True
    cdef uint64_t key
    cdef int64_t i
    cdef Node node
    for i in range(n - 1, -1, -1):
        index = splits[i]
        node = nodes[index]
        right = index + (node.link >> FLAG_BITS) + 1
        leaf_counts[index] = leaf_counts[right - 1] + leaf_counts[right]
        if node.link & LEVEL_BITSET:
            fits &= chain_level_tests(tree, &columns, source, index, leaf_counts)
            continue
        fits &= has_own_key(threshold_of(&node))
        key = number_key(threshold_of(&node))
        offset = columns.offsets[node.feature] | node.link & MISSING_GOES_RIGHT
        out[index] = make_pair(key_of(key), right << columns.offset_bits | offset)
        lower_keys[right >> 1] = <uint32_t>key
    return fits


cdef bint compact_tree(
    CompactTree* tree, const Columns* columns, const TreeView* source, int64_t width,
    uint32_t* scratch,
) noexcept nogil:
    """Fill in a tree that has its memory. Return False if it does not suit the layout."""
    cdef CrownSplit* next_split = tree.crown
    cdef const Node* nodes = source.nodes
    cdef int64_t i, n_splits = 0, n = tree.n_nodes
    cdef uint32_t* splits = scratch + tree.capacity
    cdef uint32_t* leaves = splits + n // 2 + 1
    for i in range(n):  # listing them first spares a branch that would be a coin toss
        splits[n_splits] = leaves[i - n_splits] = <uint32_t>i
        n_splits += nodes[i].link != 0
    compact_leaves(tree, columns.offset_bits, nodes, leaves, n - n_splits, width, scratch)
    if not compact_splits(tree, columns[0], source, splits, n_splits, scratch):
        return False
    tree.n_exits = 0
    grow_crown(tree, columns.offset_bits, scratch, 0, CROWN_EXITS, &next_split)
    return True

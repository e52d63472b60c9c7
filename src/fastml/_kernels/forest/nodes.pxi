# The layout of a trained tree. fastml.forest._tree describes the same layout to NumPy.

cdef enum:
    # The low bits of Node.link.
    MISSING_GOES_RIGHT = 1
    LEVEL_BITSET = 2    # the levels that go right are bits in the tree's category words
    LEVEL_LIST = 4      # ... or a count followed by their sorted codes
    SAW_MISSING = 8     # in training; it changes only how the split is described
    FLAG_BITS = 4
    MAX_NODES = 1 << 28
    MAX_BITSET_LEVELS = 256

cdef struct Node:
    # A numeric split sends x <= threshold left. A categorical split keeps its first category word
    # here. A leaf keeps its value; or, if values are vectors, its row in the tree's value table,
    # or -1 - c when it holds class c alone.
    double threshold
    int32_t feature     # -1 at a leaf
    uint32_t link       # (distance to the left child) << FLAG_BITS | flags; the right child is next

cdef struct TreeView:
    const Node* nodes
    const double* values
    const uint32_t* category_words


cdef inline bint is_listed(const uint32_t* level_list, uint32_t code) noexcept nogil:
    cdef const uint32_t* first = level_list + 1
    cdef uint32_t remaining = level_list[0], half
    while remaining > 1:
        half = remaining >> 1
        first += half if first[half] <= code else 0
        remaining -= half
    return first[0] == code


cdef inline uint32_t goes_right(
    const Node* node, double x, const uint32_t* category_words
) noexcept nogil:
    """Decide any kind of split. Only level lists, which are rare, cost a branch."""
    cdef uint32_t link = node.link
    cdef uint32_t is_present = x == x
    cdef uint32_t is_bitset = (link >> 1) & is_present
    cdef uint32_t right = x > node.threshold
    cdef uint32_t code, word
    if link & LEVEL_LIST:
        if is_present:
            return is_listed(category_words + <int64_t>node.threshold, <uint32_t>x)
    code = <uint32_t><int64_t>masked(x, is_bitset)
    word = category_words[<int64_t>masked(node.threshold, is_bitset) + (code >> 5)]
    right = (right & ~is_bitset) | ((word >> (code & 31)) & is_bitset)
    return right | (link & ~is_present & MISSING_GOES_RIGHT)


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline double masked(double value, uint64_t keep) noexcept nogil:
    """Return `value` if `keep` is 1 and zero if it is 0, without a branch."""
    return from_bits(bits_of(value) & (0 - keep))

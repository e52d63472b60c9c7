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
    """Decide any kind of split."""
    cdef uint32_t link = node.link, code
    if not link & (LEVEL_BITSET | LEVEL_LIST):
        return (x > node.threshold) | ((x != x) & link)
    if x != x:
        return link & MISSING_GOES_RIGHT
    code = <uint32_t><int32_t>x
    category_words += <int64_t>node.threshold
    if link & LEVEL_LIST:
        return is_listed(category_words, code)
    return (category_words[code >> 5] >> (code & 31)) & 1

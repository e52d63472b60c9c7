# The layout of a trained tree. _engine/trees/tree.py describes the same layout to NumPy.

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
    double payload      # its meaning depends on the kind of node: see the functions below
    int32_t feature     # -1 at a leaf
    uint32_t link       # (distance to the left child) << FLAG_BITS | flags; the right child is next

cdef struct TreeView:
    const Node* nodes
    const double* values
    const uint32_t* category_words


cdef inline double threshold_of(const Node* split) noexcept nogil:
    """A numeric split sends values up to this left."""
    return split.payload


cdef inline uint64_t neighbours_of(const Node* split) noexcept nogil:
    """Until its tree is finished, a numeric split holds the rows on either side of its cut."""
    return bits_of(split.payload)


cdef inline int64_t first_word_of(const Node* split) noexcept nogil:
    """Where a categorical split's levels start among the tree's category words."""
    return <int64_t>split.payload


# A leaf's payload is its value, if a value is one number. Otherwise it is one of these two.

cdef inline int64_t pure_class(double payload) noexcept nogil:
    """The one class that a leaf holds, or a negative number if it needs a row of values."""
    return -1 - <int64_t>payload


cdef inline const double* value_row(
    double payload, const double* values, int64_t width
) noexcept nogil:
    return values + <int64_t>payload * width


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
        return (x > threshold_of(node)) | ((x != x) & link)
    if x != x:
        return link & MISSING_GOES_RIGHT
    code = <uint32_t><int32_t>x
    category_words += first_word_of(node)
    if link & LEVEL_LIST:
        return is_listed(category_words, code)
    return (category_words[code >> 5] >> (code & 31)) & 1

# Passes over a trained tree. Children always come after their parent, so none needs recursion.
#
# Uses: nodes.pxi

def check_tree(
    const Node[::1] nodes, int64_t n_value_rows, int32_t value_width,
    const uint32_t[::1] category_words, const int32_t[::1] level_counts,
):
    """Return what is wrong with a tree from a file, or None if walking it is safe."""
    cdef int64_t i, child, n_nodes = nodes.shape[0], n_words = category_words.shape[0], needed
    cdef uint8_t[::1] has_parent = np.zeros(n_nodes, np.uint8)
    cdef int32_t n_levels
    cdef uint32_t kind
    cdef double number
    for i in range(n_nodes):
        number = nodes[i].payload
        if i > 0 and not has_parent[i]:
            return "a node has no parent"
        if nodes[i].link == 0:
            if nodes[i].feature != -1 or not fabs(number) < INFINITY:
                return "a leaf is malformed"
            if value_width > 1 and not -value_width <= number < n_value_rows:
                return "a leaf points outside its values"
            if value_width > 1 and number != <int64_t>number:
                return "a leaf points between values"
            continue
        child = i + (nodes[i].link >> FLAG_BITS)
        if child == i or child + 1 >= n_nodes or has_parent[child] or has_parent[child + 1]:
            return "a node's children are misplaced"
        has_parent[child] = has_parent[child + 1] = True
        if not 0 <= nodes[i].feature < level_counts.shape[0] or number != number:
            return "a split is malformed"
        n_levels, kind = level_counts[nodes[i].feature], nodes[i].link & (LEVEL_BITSET | LEVEL_LIST)
        if kind != (
            0 if n_levels == 0 else LEVEL_BITSET if n_levels <= MAX_BITSET_LEVELS else LEVEL_LIST
        ):
            return "a split does not suit its column"
        if kind:
            if not 0 <= number < n_words or number != <int64_t>number:
                return "a split points outside its categories"
            needed = (n_levels + 31) >> 5
            if kind == LEVEL_LIST:
                needed = 1 + max(<int64_t>category_words[<int64_t>number], 1)
            if <int64_t>number + needed > n_words:
                return "a split points outside its categories"
    return None


def sum_subtrees(const int64_t[::1] left_children, double[:, ::1] rows, double floor=-INFINITY):
    """Add its children's rows to each split's, from the bottom up, never going below `floor`."""
    cdef int64_t i, k, left
    with nogil:
        for i in range(left_children.shape[0] - 1, -1, -1):
            left = left_children[i]
            for k in range(rows.shape[1] if left >= 0 else 0):
                rows[i, k] = max(rows[i, k] + rows[left, k] + rows[left + 1, k], floor)


def sum_paths(const int64_t[::1] left_children, const int64_t[::1] steps):
    """For each node, return the sum of `steps` over its ancestors."""
    sums = np.zeros(left_children.shape[0], np.int64)
    cdef int64_t[::1] sums_out = sums
    cdef int64_t i, left
    with nogil:
        for i in range(left_children.shape[0]):
            left = left_children[i]
            if left >= 0:
                sums_out[left] = sums_out[left + 1] = sums_out[i] + steps[i]
    return sums

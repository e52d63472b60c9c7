# How long a tree's paths are, which sizes the scratch memory of the other kernels.
#
# Uses: forest/nodes.pxi

def measure_paths(const Node[::1] nodes, int32_t[::1] uses):
    """Return the most splits, and the most distinct features, on any path of a tree.

    `uses` is scratch: a zero for each feature, which is left as it was found.
    """
    # Nodes to enter, and the complements of splits to leave.
    cdef int32_t[::1] stack = np.empty(nodes.shape[0] + 2, np.int32)
    cdef int64_t size = 1, depth = 0, n_distinct = 0, deepest = 0, most_distinct = 0
    cdef int32_t node, left
    stack[0] = 0
    with nogil:
        while size:
            size -= 1
            node = stack[size]
            if node < 0:
                uses[nodes[~node].feature] -= 1
                n_distinct -= uses[nodes[~node].feature] == 0
                depth -= 1
            elif nodes[node].link:
                n_distinct += uses[nodes[node].feature] == 0
                uses[nodes[node].feature] += 1
                depth += 1
                deepest, most_distinct = max(deepest, depth), max(most_distinct, n_distinct)
                left = node + (nodes[node].link >> FLAG_BITS)
                stack[size], stack[size + 1], stack[size + 2] = ~node, left + 1, left
                size += 3
    return deepest, most_distinct

# Give a stage's trees their values: Newton steps, each shrunk towards its parent's.
#
# Uses: nodes.pxi

def sum_nodes(
    const Node[::1] nodes, const int32_t[::1] leaves, const uint8_t[::1] counts,
    const double[:, ::1] derivatives, double[:, ::1] sums_out,
):
    """Add each row's derivatives, as often as it was drawn, to every node of its path."""
    cdef int64_t i, k, left, width = derivatives.shape[1]
    cdef double* sums
    with nogil:
        for i in range(leaves.shape[0]):
            sums = &sums_out[leaves[i], 0]
            for k in range(width):
                sums[k] += counts[i] * derivatives[i, k]
        for i in range(nodes.shape[0] - 1, -1, -1):
            left = i + (nodes[i].link >> FLAG_BITS)
            for k in range(width if left != i else 0):
                sums_out[i, k] = sums_out[left, k] + sums_out[left + 1, k]


def shrink_values(
    const Node[::1] nodes, const double[:, ::1] sums, double shrinkage, bint is_logit
):
    """Return nodes × outputs values, for trees laid end to end. A root's is zero.

    A row of `sums` has each output's negative gradient, and then each one's curvature.
    """
    cdef int64_t i, k, child, left, width = sums.shape[1] // 2
    values = np.zeros((nodes.shape[0], width))
    cdef double[:, ::1] out = values
    cdef double* cells = &out[0, 0]
    cdef double curvature, size
    with nogil:
        for i in range(nodes.shape[0]):
            left = i + (nodes[i].link >> FLAG_BITS)
            for child in range(left, left + 2 * (left != i)):
                for k in range(width):
                    curvature = sums[child, width + k]
                    out[child, k] = out[i, k] + (
                        (sums[child, k] - curvature * out[i, k]) / (curvature + shrinkage)
                    )
        # Towards a rare class, a Newton step is about the ratio of the odds rather than its log.
        for i in range(nodes.shape[0] * width if is_logit else 0):
            size = 2 * portable_log(1 + fabs(cells[i]) / 2)
            cells[i] = size if cells[i] > 0 else -size
    return values


def average_out_of_bag(
    const double[:, ::1] values, const int64_t[::1] first_nodes, const int32_t[:, ::1] leaves,
    const uint8_t[:, ::1] counts, int64_t start, int64_t stop, int64_t step,
):
    """Return these rows' values in the trees that did not draw them, as rows × outputs arrays.

    They are the means, or zero for a row that every tree drew; the variances between the trees, or
    zero; and, for each row, how many trees there were.
    """
    cdef int64_t n = (stop - start + step - 1) // step, width = values.shape[1], tree, i, k
    moments, tree_counts = np.zeros((n, 2 * width)), np.zeros((n, 1))
    cdef double[:, ::1] sums = moments, n_trees = tree_counts
    cdef const double* leaf
    cdef double is_out, mean
    with nogil:
        for tree in range(leaves.shape[0]):
            for i in range(n):
                is_out = counts[tree, start + i * step] == 0
                leaf = &values[first_nodes[tree] + leaves[tree, start + i * step], 0]
                n_trees[i, 0] += is_out
                if width == 1:
                    sums[i, 0] += is_out * leaf[0]
                    sums[i, 1] += is_out * leaf[0] * leaf[0]
                elif is_out:
                    for k in range(width):
                        sums[i, k] += leaf[k]
                        sums[i, width + k] += leaf[k] * leaf[k]
        for i in range(n):
            for k in range(width):
                mean = sums[i, k] / max(n_trees[i, 0], 1.0)
                sums[i, width + k] -= mean * sums[i, k]
                sums[i, width + k] /= max(n_trees[i, 0] - 1, 1.0)
                sums[i, k] = mean
    return moments[:, :width], moments[:, width:], tree_counts

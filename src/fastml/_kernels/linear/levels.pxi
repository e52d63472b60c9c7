# Sums over the levels of categories, for fixed effects and clusters.
#
# Uses: algebra.pxi

def move_between_levels(
    const double[:, ::1] values, const int32_t[:, ::1] sources, double[:, ::1] out,
    const int32_t[:, ::1] targets, const double[:] weights=None,
):
    """For each row, add the weighted sum of its `sources` in `values` to its `targets` in `out`.

    Both are categories × rows, and hold line numbers. None stands for the row's own line.
    """
    cdef Py_ssize_t width = values.shape[1], row, category, j
    cdef Py_ssize_t n_rows = values.shape[0] if sources is None else sources.shape[1]
    cdef Py_ssize_t n_sources = 0 if sources is None else sources.shape[0]
    cdef Py_ssize_t n_targets = 0 if targets is None else targets.shape[0]
    cdef double[::1] scratch = np.empty(width + 1)
    cdef double* total = &scratch[0]
    cdef const double* line
    cdef const double* other
    cdef double weight = 1
    cdef bint has_weights = weights is not None
    with nogil:
        for row in range(n_rows):
            if row + 16 < n_rows:
                for category in range(n_sources):
                    prefetch(&values[sources[category, row + 16], 0])
                for category in range(n_targets):
                    prefetch(&out[targets[category, row + 16], 0])
            line = &values[sources[0, row] if n_sources else row, 0]
            for category in range(1, n_sources):
                other = &values[sources[category, row], 0]
                for j in range(width):
                    total[j] = line[j] + other[j]
                line = total
            if has_weights:
                weight = weights[row]
            for category in range(n_targets):
                add_multiple(&out[targets[category, row], 0], line, weight, width)
            if not n_targets:
                add_multiple(&out[row, 0], line, weight, width)


cdef inline int32_t find_root(int32_t* parents, int32_t level) noexcept nogil:
    while parents[level] != level:
        parents[level] = parents[parents[level]]
        level = parents[level]
    return level


def count_joins(const int32_t[::1] first, const int32_t[::1] second, Py_ssize_t n_levels):
    """Link each row's two levels, and return how many links joined two sets (union-find)."""
    cdef int32_t[::1] parents = np.arange(n_levels, dtype=np.int32)
    cdef Py_ssize_t n_joins = 0, row
    cdef int32_t a, b
    with nogil:
        for row in range(first.shape[0]):
            a, b = find_root(&parents[0], first[row]), find_root(&parents[0], second[row])
            parents[min(a, b)] = max(a, b)
            n_joins += a != b
    return n_joins

# The gradient's two products on long rows, read where they lie. A block of them would not stay in
# the first cache, so copying would cost more than the products. Four rows go together, and the rows
# to come are fetched during both products, so that memory is never idle.
# Uses: algebra.pxi, block.pxi, losses.pxi, task.pxi

cdef bint has_long_rows(LinearBlock block) noexcept nogil:
    return (
        block.n_outputs == 1 and block.data.n_dense > MANY_COLUMNS and block.data.column_stride == 1
        and block.data.dense_columns is None and block.data.fills is None
        and block.data.offsets is None and not block.data.n_sparse
    )


cdef inline void score_four_rows(
    const real** rows, const real** ahead, const double* centres, const double* theta,
    Py_ssize_t length, double* scores_out,
) noexcept nogil:
    cdef double sums[4][8]
    cdef Py_ssize_t group, lane, j, k
    memset(sums, 0, sizeof(sums))
    for group in range(length >> 3):
        prefetch(ahead[0] + 8 * group)
        prefetch(ahead[1] + 8 * group)
        for lane in range(8):
            j = 8 * group + lane
            for k in range(4):
                sums[k][lane] = multiply_add(rows[k][j] - centres[j], theta[j], sums[k][lane])
    for k in range(4):
        scores_out[k] = sum_lanes(sums[k]) + theta[length]
        for j in range(length & ~7, length):
            scores_out[k] += (rows[k][j] - centres[j]) * theta[j]


cdef inline double weigh_four_cells(
    const real** rows, Py_ssize_t column, double centre, const double* slopes
) noexcept nogil:
    cdef double total = 0
    cdef int k
    for k in range(4):
        total = multiply_add(slopes[k], rows[k][column] - centre, total)
    return total


cdef inline void add_four_rows(
    const real** rows, const real** ahead, const double* centres, const double* slopes,
    Py_ssize_t length, double_out sums,
) noexcept nogil:
    cdef double added[8]
    cdef Py_ssize_t group, lane, j
    for group in range(length >> 3):
        prefetch(ahead[2] + 8 * group)
        prefetch(ahead[3] + 8 * group)
        for lane in range(8):
            j = 8 * group + lane
            added[lane] = weigh_four_cells(rows, j, centres[j], slopes)
        for lane in range(8):
            sums[8 * group + lane] += added[lane]
    for j in range(length & ~7, length):
        sums[j] += weigh_four_cells(rows, j, centres[j], slopes)
    sums[length] += (slopes[0] + slopes[1]) + (slopes[2] + slopes[3])


cdef void add_gradient_in_place(
    LinearTask task, LinearBlock block, LinearLoss loss, const real* X, double* totals
) noexcept nogil:
    """Take four visits at a time. The last stands in for any that are lacking, with no slope."""
    cdef const real* rows[4]
    cdef const real* ahead[4]
    cdef double slopes[4]
    cdef Py_ssize_t k, length = block.data.n_dense, stride = block.data.row_stride
    while task.has_more():
        block.load_targets(task.start, min(task.stop, task.start + 4))
        for k in range(4):
            rows[k] = X + block.rows[min(k, block.count - 1)] * stride
            ahead[k] = X + block.row_ahead(task.start + k, 4) * stride
        score_four_rows(rows, ahead, block.centre, block.dense_theta, length, block.scores)
        loss.find_slopes(block, totals)
        for k in range(4):
            slopes[k] = block.slopes[k] if k < block.count else 0
        add_four_rows(rows, ahead, block.centre, slopes, length, block.dense_sums)
        task.start += block.count

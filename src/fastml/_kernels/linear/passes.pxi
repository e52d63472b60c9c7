# Passes at given parameters. Each fills an output that starts at zero, so that tasks add up.
#
# Uses: algebra.pxi, block.pxi, losses.pxi, task.pxi

cdef void add_block_gradient(
    LinearBlock block, LinearLoss loss, double* out, double* totals
) noexcept nogil:
    block.find_scores()
    loss.find_slopes(block, totals)
    block.multiply(SUMS, block.dense_sums)
    block.add_sparse_sums(out, False)


cdef void sum_gradient(
    LinearTask task, LinearBlock block, LinearLoss loss, const double* theta, double* out
) noexcept nogil:
    cdef double* totals = out + (block.data.n_sparse + block.width) * loss.n_outputs
    block.use_theta(theta)
    while task.load_next(block):
        add_block_gradient(block, loss, out, totals)
    block.flush_sums(out, False)


def linear_gradient(LinearTask task, LinearLoss loss, const double[::1] theta, double[::1] out):
    """Sum the gradient, followed in `out` by the loss's two totals."""
    cdef LinearBlock block = new_linear_block(task, loss.n_outputs, FOR_SCORES)
    with nogil:
        sum_gradient(task, block, loss, &theta[0], &out[0])


def linear_hessian_diagonal(
    LinearTask task, LinearLoss loss, const double[::1] theta, double[::1] out
):
    """Sum the diagonal of the Hessian."""
    cdef LinearBlock block = new_linear_block(task, loss.n_outputs, FOR_SCORES)
    with nogil:
        block.use_theta(&theta[0])
        while task.load_next(block):
            block.find_scores()
            loss.find_curvatures(block)
            block.multiply(SUMS_OF_SQUARES, block.dense_sums)
            block.add_sparse_sums(&out[0], True)
        block.flush_sums(&out[0], True)


def linear_hessian(
    LinearTask task, LinearLoss loss, const double[::1] theta, double negligible,
    double[:, :, ::1] out,
):
    """Sum the upper Hessian: whole in out[0], or each class's own block in out[class].

    Sparse columns are left uncentred in the products. A whole Hessian of several classes gets only
    the cells of two different classes, from which `mirror_upper` finds the rest. Blocks leave out
    the rows that have less than the `negligible` share of the mean curvature.
    """
    cdef Py_ssize_t n_outputs = loss.n_outputs, size = out.shape[1], i, a, b
    cdef BlockUse use = FOR_THIN_HESSIAN if negligible else FOR_HESSIAN
    cdef LinearBlock block = new_linear_block(task, n_outputs, use)
    cdef Py_ssize_t stride = block.output_stride
    cdef bint by_class = out.shape[0] == n_outputs
    cdef StridedMatrix part
    part.column_stride = 1 if by_class else n_outputs
    part.row_stride = size * part.column_stride
    with nogil:
        block.use_theta(&theta[0])
        while task.load_next(block):
            block.find_scores()
            loss.find_curvatures(block)
            for a in range(n_outputs):
                if by_class:
                    for i in range(block.count):
                        block.per_row[i] = block.slopes[i * stride + a]
                    if negligible:
                        drop_small_values(block.per_row, block.count, negligible)
                    part.values = &out[a, 0, 0]
                    block.add_gram(part, block.per_row, 1, task.share, task.n_shares)
                    continue
                for b in range(a + 1, n_outputs):
                    for i in range(block.count):
                        block.per_row[i] = block.weights[i] * (
                            block.scores[i * stride + a] * block.scores[i * stride + b]
                        )
                    part.values = &out[0, a, b]
                    block.add_gram(part, block.per_row, -1, task.share, task.n_shares)


cdef inline void drop_small_values(double* values, Py_ssize_t count, double share) noexcept nogil:
    """Zero the values below this share of their mean."""
    cdef double least = 0
    cdef Py_ssize_t i
    for i in range(count):
        least += values[i]
    least *= share / count
    for i in range(count):
        values[i] = 0 if values[i] < least else values[i]


def linear_scores(LinearTask task, const double[::1] theta, double[:, ::1] out):
    """Write the scores of the task's rows, and return whether all are finite."""
    cdef Py_ssize_t n_outputs = out.shape[1], i
    cdef LinearBlock block = new_linear_block(task, n_outputs, FOR_SCORES)
    cdef double* scores
    cdef int64_t n_bad = 0
    block.reads_all = True
    with nogil:
        block.use_theta(&theta[0])
        while task.load_next(block):
            block.find_scores()
            scores = &out[block.rows[0], 0]
            copy_outputs(block, block.scores, scores)
            for i in range(block.count * n_outputs):
                n_bad += not fabs(scores[i]) < INFINITY
    return n_bad == 0


cdef inline void copy_outputs(LinearBlock block, const double* values, double* out) noexcept nogil:
    """Copy a value for each row and output, without their padding."""
    cdef Py_ssize_t n_outputs = block.n_outputs, i
    if n_outputs == 1:
        memcpy(out, values, block.count * sizeof(double))
        return
    for i in range(block.count):
        memcpy(out + i * n_outputs, values + i * block.output_stride, n_outputs * sizeof(double))


def linear_derivatives(
    LinearTask task, LinearLoss loss, const double[::1] theta, double[:, :, ::1] out
):
    """Write each row's slopes in out[0] and curvatures in out[1]; return the summed loss."""
    cdef LinearBlock block = new_linear_block(task, loss.n_outputs, FOR_SCORES)
    cdef double[2] totals = [0, 0]
    with nogil:
        block.use_theta(&theta[0])
        while task.load_next(block):
            block.find_scores()
            loss.find_slopes(block, totals)
            copy_outputs(block, block.slopes, &out[0, block.rows[0], 0])
            block.find_scores()
            loss.find_curvatures(block)
            copy_outputs(block, block.slopes, &out[1, block.rows[0], 0])
    return totals[0]


def linear_dense_rows(LinearTask task, double[:, :] out):
    """Write the task's centred design rows, each followed by a 1."""
    cdef LinearBlock block = new_linear_block(task, 1, FOR_CELLS)
    cdef Py_ssize_t n_sparse = task.data.n_sparse, done = 0, i, j, entry
    cdef StridedMatrix corner
    with nogil:
        while task.load_next(block):
            for i in range(block.count if n_sparse else 0):
                for j in range(n_sparse):
                    out[done + i, j] = -block.centre[j]
                for entry in range(block.entry_starts[i], block.entry_stops[i]):
                    out[done + i, block.entry_columns[entry]] += block.entry_values[entry]
            corner = StridedMatrix(&out[done, n_sparse], out.strides[0] // 8, out.strides[1] // 8)
            copy_matrix(corner, block.cells, block.count, block.width)
            done += block.count

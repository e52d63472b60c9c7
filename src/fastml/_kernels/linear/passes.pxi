# Passes at given parameters. Each covers the visits from start to stop (positions in `order`,
# or plain rows) and fills an output that starts at zero, so that results add up across tasks.

cdef void add_block_gradient(
    LinearBlock block, LinearLoss loss, double* out, double* totals
) noexcept nogil:
    block.find_scores()
    find_slopes(block, loss, totals)
    block.add_dense_sums(block.cells.values, block.dense_sums)
    block.add_sparse_sums(out, False)


def linear_gradient(
    LinearRows data, const double[::1] centre, const int64_t[::1] order, LinearLoss loss,
    const double[::1] theta, double[::1] out, Py_ssize_t start, Py_ssize_t stop,
    const uint8_t[::1] cancel,
):
    """Sum the gradient, followed in `out` by the loss and the clipped squared residuals."""
    cdef LinearBlock block = new_linear_block(data, centre, order, loss.n_outputs, FOR_SCORES)
    cdef bint in_place = has_long_rows(block)
    cdef double* totals = &out[theta.shape[0]]
    with nogil:
        block.use_theta(&theta[0])
        while start < stop and not is_cancelled(&cancel[0]):
            if in_place and data.is_single:
                add_gradient_in_place(block, loss, &data.singles[0, 0], start, stop, totals)
            elif in_place:
                add_gradient_in_place(block, loss, &data.doubles[0, 0], start, stop, totals)
            else:
                block.load(start, stop)
                add_block_gradient(block, loss, &out[0], totals)
            start += block.count
        block.flush_sums(&out[0], False)


def linear_hessian_diagonal(
    LinearRows data, const double[::1] centre, const int64_t[::1] order, LinearLoss loss,
    const double[::1] theta, double[::1] out, Py_ssize_t start, Py_ssize_t stop,
    const uint8_t[::1] cancel,
):
    """Sum the diagonal of the Hessian."""
    cdef LinearBlock block = new_linear_block(data, centre, order, loss.n_outputs, FOR_SCORES)
    with nogil:
        block.use_theta(&theta[0])
        while start < stop and not is_cancelled(&cancel[0]):
            block.load(start, stop)
            find_curvatures(block, loss)
            square_values(block.cells.values, block.n_cells)
            block.add_dense_sums(block.cells.values, block.dense_sums)
            block.add_sparse_sums(&out[0], True)
            start += block.count
        block.flush_sums(&out[0], True)


cdef inline void square_values(double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        values[i] *= values[i]


def linear_hessian(
    LinearRows data, const double[::1] centre, const int64_t[::1] order, LinearLoss loss,
    const double[::1] theta, double[:, :, ::1] out, Py_ssize_t start, Py_ssize_t stop,
    const uint8_t[::1] cancel, Py_ssize_t share=0, Py_ssize_t n_shares=1,
):
    """Sum the upper Hessian: whole in out[0], or each class's own block in out[class].

    Sparse columns are left uncentred in the products. A whole Hessian of several classes gets only
    the cells of two different classes, from which `mirror_upper` finds the rest.
    """
    cdef Py_ssize_t n_outputs = loss.n_outputs, size = out.shape[1], i, a, b
    cdef LinearBlock block = new_linear_block(
        data, centre, order, n_outputs, FOR_THIN_HESSIAN if loss.negligible else FOR_HESSIAN
    )
    cdef Py_ssize_t stride = block.output_stride
    cdef bint by_class = out.shape[0] == n_outputs
    cdef StridedMatrix part
    part.column_stride = 1 if by_class else n_outputs
    part.row_stride = size * part.column_stride
    with nogil:
        block.use_theta(&theta[0])
        while start < stop and not is_cancelled(&cancel[0]):
            block.load(start, stop)
            find_curvatures(block, loss)
            for a in range(n_outputs):
                if by_class:
                    for i in range(block.count):
                        block.per_row[i] = block.slopes[i * stride + a]
                    if loss.negligible:
                        drop_small_values(block.per_row, block.count, loss.negligible)
                    part.values = &out[a, 0, 0]
                    block.add_gram(part, block.per_row, 1, share, n_shares)
                    continue
                for b in range(a + 1, n_outputs):
                    for i in range(block.count):
                        block.per_row[i] = block.weights[i] * (
                            block.scores[i * stride + a] * block.scores[i * stride + b]
                        )
                    part.values = &out[0, a, b]
                    block.add_gram(part, block.per_row, -1, share, n_shares)
            start += block.count


cdef inline void drop_small_values(double* values, Py_ssize_t count, double share) noexcept nogil:
    """Zero the values below this share of their mean."""
    cdef double least = 0
    cdef Py_ssize_t i
    for i in range(count):
        least += values[i]
    least *= share / count
    for i in range(count):
        values[i] = 0 if values[i] < least else values[i]


def linear_scores(
    LinearRows data, const double[::1] centre, const double[::1] theta, double[:, ::1] out,
    Py_ssize_t start, Py_ssize_t stop, const uint8_t[::1] cancel,
):
    """Write the scores of these rows, and return whether all are finite."""
    cdef Py_ssize_t n_outputs = out.shape[1], i
    cdef LinearBlock block = new_linear_block(data, centre, None, n_outputs, FOR_SCORES)
    cdef double* scores
    cdef int64_t n_bad = 0
    with nogil:
        block.use_theta(&theta[0])
        while start < stop and not is_cancelled(&cancel[0]):
            block.load(start, stop)
            block.find_scores()
            scores = &out[start, 0]
            if n_outputs == 1:
                memcpy(scores, block.scores, block.count * sizeof(double))
            else:
                for i in range(block.count):
                    memcpy(
                        scores + i * n_outputs, block.scores + i * block.output_stride,
                        n_outputs * sizeof(double),
                    )
            for i in range(block.count * n_outputs):
                n_bad += not fabs(scores[i]) < INFINITY
            start += block.count
    return n_bad == 0


def linear_dense_rows(
    LinearRows data, const double[::1] centre, double[:, :] out, Py_ssize_t start
):
    """Write centred design rows, each followed by a 1, from row `start` on."""
    cdef LinearBlock block = new_linear_block(data, centre, None, 1, FOR_SCORES)
    cdef Py_ssize_t done = 0, i, j, entry
    with nogil:
        while done < out.shape[0]:
            block.load(start + done, start + out.shape[0])
            for i in range(block.count):
                for j in range(data.n_sparse):
                    out[done + i, j] = -centre[j]
                for entry in range(block.entry_starts[i], block.entry_stops[i]):
                    out[done + i, block.entry_columns[entry]] += block.entry_values[entry]
            for j in range(block.width):
                for i in range(block.count):
                    out[done + i, data.n_sparse + j] = block.cell(i, j)[0]
            done += block.count


def centre_hessian(double[:, ::1] hessian, const double[::1] centre, Py_ssize_t n_outputs):
    """Centre the sparse columns of a whole Hessian, whose last rows are the intercepts'."""
    cdef Py_ssize_t size = hessian.shape[0], ones = size - n_outputs, i, j, output
    with nogil:
        for j in range(centre.shape[0]):
            for output in range(n_outputs):
                add_multiple(
                    &hessian[j * n_outputs + output, 0], &hessian[ones + output, 0],
                    -centre[j], size,
                )
        for i in range(size):
            for output in range(n_outputs):
                for j in range(centre.shape[0]):
                    hessian[i, j * n_outputs + output] -= centre[j] * hessian[i, ones + output]

# Passes that need no parameters: sums and products of the columns, a 1, and the targets.
#
# Uses: algebra.pxi, block.pxi, task.pxi

cdef enum:
    STATISTICS_USABLE
    STATISTICS_OFF_CENTRE
    STATISTICS_OUT_OF_RANGE


def linear_gram(LinearTask task, double[:, ::1] out):
    """Sum the upper triangle of the weighted products."""
    cdef LinearBlock block = new_linear_block(task, 1, FOR_GRAM)
    cdef StridedMatrix total = StridedMatrix(&out[0, 0], out.shape[1], 1)
    with nogil:
        while task.load_next(block):
            block.add_gram(total, block.weights, 1, task.share, task.n_shares)


def linear_column_sums(LinearTask task, bint skip_gaps, double[:, ::1] out):
    """Sum each column, its squares, and the weight of its gaps, into three rows."""
    if skip_gaps and task.data.fills is None:
        raise ValueError("gaps can be skipped only in rows that have fills")
    cdef LinearBlock block = new_linear_block(task, 1, FOR_SUMS)
    cdef double[:, ::1] dense = np.zeros((3, whole_lanes(block.width)))
    cdef double* cells = block.cells.values
    cdef double* present = block.panels
    block.reads_all = True
    cdef Py_ssize_t i, j, entry, column
    cdef double value
    with nogil:
        while task.load_next(block):
            memcpy(block.slopes, block.weights, block.count * sizeof(double))
            if skip_gaps:
                for j in range(block.n_cells):
                    value = cells[j]
                    cells[j] = 0.0 if value == value else 1.0
                    present[j] = value if value == value else 0.0
                block.multiply(SUMS, &dense[2, 0])
                memcpy(cells, present, block.n_cells * sizeof(double))
            block.multiply(SUMS, &dense[0, 0])
            block.multiply(SUMS_OF_SQUARES, &dense[1, 0])
            for i in range(block.count if task.data.n_sparse else 0):
                for entry in range(block.entry_starts[i], block.entry_stops[i]):
                    column, value = block.entry_columns[entry], block.entry_values[entry]
                    if skip_gaps and value != value:
                        out[2, column] += block.weights[i]
                    else:
                        out[0, column] += block.weights[i] * value
                        out[1, column] += block.weights[i] * value * value
        for i in range(3):
            memcpy(&out[i, task.data.n_sparse], &dense[i, 0], block.width * sizeof(double))


cdef inline int check_variance(
    double shift, double offset, double* variance, bint is_sparse
) noexcept nogil:
    """Tell whether a variance can be trusted, and zero one that is only rounding."""
    cdef double square = variance[0] + offset * offset
    if not square < 1e280 or not fabs(shift) < 1e140:
        return STATISTICS_OUT_OF_RANGE
    if square < 1e-280 and (offset != 0 or square != 0 or 0 < fabs(shift) < 1e-140):
        return STATISTICS_OUT_OF_RANGE
    if variance[0] <= 1e-11 * square and is_sparse:
        variance[0] = 0
    elif variance[0] < 1e-3 * square and not is_sparse:
        variance[0] = max(variance[0], 0.0)
        return STATISTICS_OFF_CENTRE
    return STATISTICS_USABLE


def centre_products(
    double[:, ::1] products, const double[::1] shift, Py_ssize_t n_sparse, Py_ssize_t ones
):
    """Turn linear_gram's sums into covariances, in place; the column of ones keeps its 1.

    Returns the total weight, each mean less its shift, and a status: 0 for usable, 1 when a
    shift was too far from its mean, 2 when a column is not finite or is out of range.
    """
    cdef Py_ssize_t size = products.shape[0], i, j
    offsets = np.empty(size)
    cdef double[::1] means = offsets
    cdef double weight = products[ones, ones]
    cdef double inverse = 1 / weight if weight > 0 else 0
    cdef int status = STATISTICS_USABLE
    with nogil:
        for i in range(size):
            means[i] = products[min(i, ones), max(i, ones)] * inverse
        for i in range(size):
            for j in range(i, size):
                products[i, j] = products[i, j] * inverse - means[i] * means[j]
        for i in range(size):
            if i != ones:
                status = max(
                    status, check_variance(shift[i], means[i], &products[i, i], i < n_sparse)
                )
            if i == ones or products[i, i] == 0:
                for j in range(size):
                    products[min(i, j), max(i, j)] = 0
        products[ones, ones], means[ones] = 1, 0
        mirror_in_place(&products[0, 0], size)
    return weight, offsets, status


def centre_column_sums(
    double[:, ::1] sums, const double[::1] shift, Py_ssize_t n_sparse, Py_ssize_t ones
):
    """Turn linear_column_sums' rows into offsets, variances and weights present, in place.

    Returns the total weight and a status as centre_products does.
    """
    cdef Py_ssize_t j
    cdef double weight = sums[0, ones], inverse
    cdef int status = STATISTICS_USABLE
    for j in range(sums.shape[1]):
        sums[2, j] = weight - sums[2, j] if sums[2, j] < (1 - 1e-13) * weight else 0
        inverse = 1 / sums[2, j] if sums[2, j] > 0 else 0
        sums[0, j] *= inverse
        sums[1, j] = sums[1, j] * inverse - sums[0, j] * sums[0, j]
        if j != ones:
            status = max(
                status, check_variance(shift[j], sums[0, j], &sums[1, j], j < n_sparse)
            )
    sums[0, ones], sums[1, ones] = 0, 1
    return weight, status


def mean_squared_residuals(
    const double[:, ::1] covariances, const double[::1] means, const double[::1] centre,
    const double[:, ::1] thetas,
):
    """Return each target's mean squared residual, from the moments alone."""
    cdef Py_ssize_t ones = thetas.shape[1] - 1, target, at, j
    cdef const double* theta
    cdef double variance, bias
    squares = []
    for target in range(thetas.shape[0]):
        theta, at = &thetas[target, 0], ones + 1 + target
        variance, bias = covariances[at, at], theta[ones] - means[at]
        for j in range(ones):
            if theta[j] != 0:
                variance += theta[j] * (
                    dot_product(&covariances[j, 0], theta, ones) - 2 * covariances[at, j]
                )
                bias += theta[j] * (means[j] - centre[j])
        squares.append(max(variance, 0.0) + bias * bias)
    return squares

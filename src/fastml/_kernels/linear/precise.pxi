# Normal equations in double-double arithmetic (about 32 digits), for columns so nearly
# dependent that doubles cannot tell them apart. A number is an unevaluated sum high + low.
#
# Uses: algebra.pxi

from libc.math cimport fma

ctypedef struct DoubleDouble:
    double high
    double low


cdef inline DoubleDouble exact_sum(double a, double b) noexcept nogil:
    cdef double total = a + b
    cdef double part = total - a
    return DoubleDouble(total, (a - (total - part)) + (b - part))


cdef inline DoubleDouble precise_product(DoubleDouble a, DoubleDouble b) noexcept nogil:
    cdef double product = a.high * b.high
    return DoubleDouble(product, fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high))


cdef inline DoubleDouble precise_sum(DoubleDouble a, DoubleDouble b) noexcept nogil:
    cdef DoubleDouble total = exact_sum(a.high, b.high)
    return exact_sum(total.high, total.low + (a.low + b.low))


cdef inline DoubleDouble precise_quotient(DoubleDouble a, DoubleDouble b) noexcept nogil:
    cdef double first = a.high / b.high
    cdef DoubleDouble rest = precise_sum(a, precise_product(DoubleDouble(-first, 0), b))
    return exact_sum(first, rest.high / b.high)


cdef inline void add_precise_multiple(
    double_out high, double_out low, const double* line_high, const double* line_low,
    DoubleDouble factor, Py_ssize_t length,
) noexcept nogil:
    cdef DoubleDouble total
    cdef Py_ssize_t j
    for j in range(length):
        total = precise_sum(
            DoubleDouble(high[j], low[j]),
            precise_product(factor, DoubleDouble(line_high[j], line_low[j])),
        )
        high[j], low[j] = total.high, total.low


def add_precise_gram(
    const double[:, ::1] rows, const double[:] weights, double[:, :, ::1] out,
    const uint8_t[::1] cancel,
):
    """Add Σ weight x xᵀ to the upper triangle of out[0] + out[1]."""
    cdef Py_ssize_t size = rows.shape[1], row, i, first
    cdef double[::1] zeros = np.zeros(size)
    cdef DoubleDouble factor
    with nogil:
        for i in range(size):
            first = i & ~7
            for row in range(0 if is_cancelled(&cancel[0]) else rows.shape[0]):
                if rows[row, i] != 0:
                    factor = precise_product(
                        DoubleDouble(rows[row, i], 0),
                        DoubleDouble(1 if weights is None else weights[row], 0),
                    )
                    add_precise_multiple(
                        &out[0, i, first], &out[1, i, first], &rows[row, first], &zeros[0],
                        factor, size - first,
                    )


def add_precisely(double[:, :, ::1] total, const double[:, :, ::1] part):
    """Add one double-double matrix to another."""
    add_precise_multiple(
        &total[0, 0, 0], &total[1, 0, 0], &part[0, 0, 0], &part[1, 0, 0], DoubleDouble(1, 0),
        total.shape[1] * total.shape[2],
    )


def add_column_precisely(
    double[:, :, ::1] gram, Py_ssize_t source, const int64_t[::1] columns,
    const double[::1] plus, const double[::1] minus,
):
    """Update a symmetric Gram matrix as if (plus − minus) × `source` were added to `columns`."""
    cdef Py_ssize_t size = gram.shape[1], at, i, j
    cdef DoubleDouble value
    with nogil:
        for at in range(columns.shape[0]):
            if plus[at] != minus[at]:
                add_precise_multiple(
                    &gram[0, columns[at], 0], &gram[1, columns[at], 0], &gram[0, source, 0],
                    &gram[1, source, 0], exact_sum(plus[at], -minus[at]), size,
                )
        for i in range(size):
            for at in range(columns.shape[0]):
                if plus[at] != minus[at]:
                    j = columns[at]
                    value = precise_product(
                        exact_sum(plus[at], -minus[at]),
                        DoubleDouble(gram[0, i, source], gram[1, i, source]),
                    )
                    value = precise_sum(DoubleDouble(gram[0, i, j], gram[1, i, j]), value)
                    gram[0, i, j], gram[1, i, j] = value.high, value.low


cdef double inherited_noise(
    const double[:, ::1] upper, const double[::1] noises, Py_ssize_t column, double* multiples
) noexcept nogil:
    """Return the rounding in the combination of earlier columns that is closest to this one."""
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(column - 1, -1, -1):
        multiples[i] = 0
        if upper[i, i] != 0:
            multiples[i] = (
                upper[i, column] - dot_product(&upper[i, i + 1], multiples + i + 1, column - i - 1)
            ) / upper[i, i]
            total += multiples[i] * multiples[i] * noises[i]
    return total


def solve_precisely(
    double[:, :, ::1] gram, const double[::1] ridges, const double[::1] noises,
    const double[::1] origin,
):
    """Solve for each target that follows the parameters in `gram`, whose first column is the ones.

    `noises` is each column's sum of squared rounding errors. A column is skipped if only such
    errors set it apart from the earlier ones. Gaussian elimination overwrites the upper triangle,
    leaving D Lᵀ and then each target's residual sum of squares on the diagonal.
    Returns the solutions, with the intercept moved to where the columns are −`origin`.
    """
    cdef Py_ssize_t size = gram.shape[1], n_parameters = noises.shape[0], i, j, target
    solutions = np.zeros((2, size - n_parameters, n_parameters))
    cdef double[:, :, ::1] out = solutions
    cdef double[:, ::1] high = gram[0]
    cdef double[::1] multiples = np.empty(size)
    cdef DoubleDouble pivot, value
    with nogil:
        for i in range(n_parameters):
            pivot = precise_sum(
                DoubleDouble(gram[0, i, i], gram[1, i, i]), DoubleDouble(ridges[i], 0)
            )
            gram[0, i, i], gram[1, i, i] = pivot.high, pivot.low
            if not pivot.high > noises[i] + inherited_noise(high, noises, i, &multiples[0]):
                memset(&gram[0, i, i], 0, (size - i) * sizeof(double))
                continue
            for j in range(i + 1, size):
                value = precise_quotient(DoubleDouble(-gram[0, i, j], -gram[1, i, j]), pivot)
                add_precise_multiple(
                    &gram[0, j, j], &gram[1, j, j], &gram[0, i, j], &gram[1, i, j], value, size - j
                )
            if size > 200:
                raise_if_interrupted()
        for target in range(size - n_parameters):
            for i in range(n_parameters - 1, -1, -1):
                if gram[0, i, i] == 0:
                    continue
                pivot = DoubleDouble(gram[0, i, i], gram[1, i, i])
                j = n_parameters + target
                value = DoubleDouble(gram[0, i, j], gram[1, i, j])
                for j in range(i + 1, n_parameters):
                    value = precise_sum(value, precise_product(
                        DoubleDouble(-gram[0, i, j], -gram[1, i, j]),
                        DoubleDouble(out[0, target, j], out[1, target, j]),
                    ))
                value = precise_quotient(value, pivot)
                out[0, target, i], out[1, target, i] = value.high, value.low
            value = precise_sum(
                DoubleDouble(out[0, target, 0], out[1, target, 0]),
                DoubleDouble(origin[n_parameters + target], 0),
            )
            for j in range(1, n_parameters):
                value = precise_sum(value, precise_product(
                    DoubleDouble(-origin[j], 0), DoubleDouble(out[0, target, j], out[1, target, j])
                ))
            out[0, target, 0] = value.high
    return solutions[0]

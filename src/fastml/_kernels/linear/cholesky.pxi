# Cholesky factors UᵀU that pass over dependent columns, leaving their rows of U zero.
#
# Uses: algebra.pxi, lines.pxi

cdef enum:
    CHOLESKY_DEPTH = 96


cdef inline Py_ssize_t cholesky_scratch(Py_ssize_t size) noexcept nogil:
    return size + 8 + (CHOLESKY_DEPTH * whole_lanes(size) if size > CHOLESKY_DEPTH else 0)


cdef Py_ssize_t factor_in_place(
    double* upper, Py_ssize_t size, double tolerance, double* scratch
) except -1 nogil:
    """Overwrite the upper triangle with its factor, and return the rank.

    A column is dependent if the earlier ones explain all but `tolerance` of its diagonal.
    """
    cdef double factors[CHOLESKY_DEPTH]
    cdef double* panels = <double*>start_of_line(scratch + size)
    cdef StridedMatrix packed
    cdef double* row
    cdef double inverse
    cdef Py_ssize_t rank = 0, first = 0, last, i, j
    for i in range(size):
        scratch[i] = tolerance * upper[i * size + i]
    while first < size:
        last = min(first + <Py_ssize_t>CHOLESKY_DEPTH, size)
        for i in range(first, last):
            row = upper + i * size
            for j in range(first, i):
                factors[j - first] = -upper[j * size + i]
            add_combination(row + i, upper + first * size + i, size, i - first, factors, size - i)
            inverse = 1 / sqrt(row[i]) if row[i] > scratch[i] else 0
            rank += inverse > 0
            for j in range(i, size):
                row[j] *= inverse
        if last < size:
            for j in range(CHOLESKY_DEPTH):
                factors[j] = 1
            packed = pack_panels(
                panels, StridedMatrix(upper + first * size + last, size, 1),
                CHOLESKY_DEPTH, size - last, factors,
            )
            add_panel_gram(
                StridedMatrix(upper + last * size + last, size, 1), packed,
                CHOLESKY_DEPTH, size - last, -1, 0, 1,
            )
            if size > 1000:
                raise_if_interrupted()
        first = last
    for i in range(size):
        memset(upper + i * size, 0, i * sizeof(double))
    return rank


cdef void solve_transposed(const double* upper, Py_ssize_t size, double* vector) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        vector[i] = vector[i] / upper[i * size + i] if upper[i * size + i] > 0 else 0
        if vector[i] != 0:
            add_multiple(vector + i + 1, upper + i * size + i + 1, -vector[i], size - i - 1)


cdef void solve_upper(const double* upper, Py_ssize_t size, double* vector) noexcept nogil:
    cdef Py_ssize_t i
    cdef const double* row
    for i in range(size - 1, -1, -1):
        row = upper + i * size + i
        if row[0] > 0:
            vector[i] = (vector[i] - dot_product(row + 1, vector + i + 1, size - i - 1)) / row[0]
        else:
            vector[i] = 0


def solve_factored(const double[:, ::1] uppers, double[:, ::1] vectors, bint forward=True):
    """Apply U⁻ᵀ (if `forward`), then U⁻¹, to each row in place; dependent columns get 0.

    `uppers` is one factor, or each row's own below one another.
    """
    cdef Py_ssize_t size = uppers.shape[1], stride = size if uppers.shape[0] > size else 0, i
    with nogil:
        for i in range(vectors.shape[0]):
            if forward:
                solve_transposed(&uppers[i * stride, 0], size, &vectors[i, 0])
            solve_upper(&uppers[i * stride, 0], size, &vectors[i, 0])
            if (i + 1) % (1 + 50_000_000 // (size * size)) == 0:
                raise_if_interrupted()


def least_eigenvalue(const double[:, ::1] upper):
    """Estimate the least eigenvalue of UᵀU over its independent columns, at a unit diagonal."""
    cdef Py_ssize_t size = upper.shape[0], i, j, _round
    cdef double[::1] scratch = np.zeros(2 * size)
    cdef double* scales = &scratch[0]
    cdef double* vector = scales + size
    cdef double length = 1
    cdef uint64_t state = 0
    with nogil:
        for i in range(size):
            vector[i] = <double>(next_random(&state) >> 11) / 9007199254740992.0 - 0.5
            for j in range(i, size):
                scales[j] += upper[i, j] * upper[i, j]
            scales[i] = sqrt(scales[i])
        for _round in range(3):
            for i in range(size):
                vector[i] *= scales[i] / length
            solve_transposed(&upper[0, 0], size, vector)
            solve_upper(&upper[0, 0], size, vector)
            for i in range(size):
                vector[i] *= scales[i]
            length = sqrt(dot_product(vector, vector, size))
            if length == 0:
                length = 1
                break
    return 1 / length

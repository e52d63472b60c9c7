# A matrix times a vector, from either side. Its lines (rows or columns) are read four at a time,
# where they lie, and may be centred on the way. Meanwhile two lines to come are fetched, so that
# a pass which makes both products never leaves memory idle.
#
# Uses: algebra.pxi

cdef enum Centring:
    UNCENTRED  # and in the cache, so that nothing is fetched
    BY_LINE
    BY_PLACE

ctypedef struct Reading:  # its first two fields are constants, wherever it is inlined
    Centring centring
    bint is_squared
    const double* centres
    const void** ahead


cdef inline Reading as_they_are() noexcept nogil:
    return Reading(UNCENTRED, False, NULL, NULL)


cdef inline double line_value(
    const real** lines, Py_ssize_t k, Py_ssize_t j, Reading how
) noexcept nogil:
    cdef double value = lines[k][j]
    if how.centring != UNCENTRED:
        value -= how.centres[k if how.centring == BY_LINE else j]
    return value * value if how.is_squared else value


cdef inline Doubles line_values(
    const real** lines, Py_ssize_t k, Py_ssize_t j, Reading how
) noexcept nogil:
    cdef Doubles values
    if real is float:
        values = widen_floats(lines[k] + j)
    else:
        values = load_doubles(lines[k] + j)
    if how.centring != UNCENTRED and k < 2 and j % 8 == 0:
        prefetch(<const real*>how.ahead[k] + j)
    if how.centring == BY_LINE:
        values = subtract_doubles(values, repeat_double(how.centres[k]))
    elif how.centring == BY_PLACE:
        values = subtract_doubles(values, load_doubles(how.centres + j))
    return multiply_doubles(values, values) if how.is_squared else values


cdef inline void add_four_dots(
    double_out out, const real** lines, Reading how, const double* vector, Py_ssize_t length
) noexcept nogil:
    cdef Doubles sums[4][4]
    cdef double total
    cdef Py_ssize_t group, v, j, k
    for k in range(4):
        sums[k][0] = sums[k][1] = sums[k][2] = sums[k][3] = repeat_double(0)
    for group in range(length >> 3):
        for v in range(8 // VECTOR_LENGTH):
            j = 8 * group + v * VECTOR_LENGTH
            for k in range(4):
                sums[k][v] = multiply_add_doubles(
                    line_values(lines, k, j, how), load_doubles(vector + j), sums[k][v]
                )
    for k in range(4):
        total = sum_lanes(sums[k], 8)
        for j in range(length & ~7, length):
            total = multiply_add(line_value(lines, k, j, how), vector[j], total)
        out[k] += total


cdef inline void add_four_lines(
    double_out out, const real** lines, Reading how, const double* factors, Py_ssize_t length
) noexcept nogil:
    cdef Doubles repeated[4]
    cdef Doubles total
    cdef Py_ssize_t group, v, j, k
    for k in range(4):
        repeated[k] = repeat_double(factors[k])
    for group in range(length >> 3):
        for v in range(8 // VECTOR_LENGTH):
            j = 8 * group + v * VECTOR_LENGTH
            total = load_doubles(out + j)
            for k in range(4):
                total = multiply_add_doubles(repeated[k], line_values(lines, k, j, how), total)
            store_doubles(out + j, total)
    for j in range(length & ~7, length):
        for k in range(4):
            out[j] = multiply_add(factors[k], line_value(lines, k, j, how), out[j])


cdef void add_line_dots(
    double_out out, const double* first, Py_ssize_t stride, Py_ssize_t n_lines,
    const double* vector, Py_ssize_t length,
) noexcept nogil:
    """out[i] += lines[i] · vector."""
    cdef const double* lines[4]
    cdef Py_ssize_t four, i
    for four in range(n_lines >> 2):
        for i in range(4):
            lines[i] = first + (4 * four + i) * stride
        add_four_dots(out + 4 * four, lines, as_they_are(), vector, length)
    for i in range(n_lines & ~3, n_lines):
        out[i] += dot_product(first + i * stride, vector, length)


cdef void add_combination(
    double_out out, const double* first, Py_ssize_t stride, Py_ssize_t n_lines,
    const double* factors, Py_ssize_t length,
) noexcept nogil:
    """out += Σ factors[i] × lines[i]."""
    cdef const double* lines[4]
    cdef Py_ssize_t four, i
    for four in range(n_lines >> 2):
        for i in range(4):
            lines[i] = first + (4 * four + i) * stride
        add_four_lines(out, lines, as_they_are(), factors + 4 * four, length)
    for i in range(n_lines & ~3, n_lines):
        add_multiple(out, first + i * stride, factors[i], length)

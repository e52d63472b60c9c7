# Vector and matrix products. They stand in for BLAS, whose own threads would change the bits.
# Every loop over 8 lanes becomes one or two vector instructions.

from cpython.exc cimport PyErr_CheckSignals

cdef extern from *:
    """
    #if defined(__AVX512F__) || defined(__aarch64__)
    #define FASTML_HAS_32_REGISTERS 1
    #else
    #define FASTML_HAS_32_REGISTERS 0
    #endif
    """
    const bint HAS_32_REGISTERS "FASTML_HAS_32_REGISTERS"

cdef enum:
    PANELS_IN_CACHE = 24

ctypedef struct StridedMatrix:
    double* values
    Py_ssize_t row_stride
    Py_ssize_t column_stride


cdef int raise_if_interrupted() except -1 nogil:
    """Let Ctrl-C through, in a kernel that runs on the calling thread."""
    with gil:
        return PyErr_CheckSignals()


cdef inline Py_ssize_t whole_lanes(Py_ssize_t count) noexcept nogil:
    return (count + 7) & ~7


cdef inline double sum_lanes(const double* lanes) noexcept nogil:
    return (
        ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6]))
        + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))
    )


cdef inline double dot_product(const double* a, const double* b, Py_ssize_t length) noexcept nogil:
    cdef double first[8]
    cdef double second[8]
    cdef double total = 0
    cdef Py_ssize_t pair, lane, j
    if length >= 8:
        for lane in range(8):
            first[lane] = second[lane] = 0
        for pair in range(length >> 4):  # two sums, since each addition waits for the last
            for lane in range(8):
                j = 16 * pair + lane
                first[lane] = multiply_add(a[j], b[j], first[lane])
                second[lane] = multiply_add(a[j + 8], b[j + 8], second[lane])
        if length & 8:
            for lane in range(8):
                j = (length & ~15) + lane
                first[lane] = multiply_add(a[j], b[j], first[lane])
        for lane in range(8):
            first[lane] += second[lane]
        total = sum_lanes(first)
    for j in range(length & ~7, length):
        total = multiply_add(a[j], b[j], total)
    return total


cdef inline void add_multiple(
    double_out out, const double* line, double factor, Py_ssize_t length
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(length):
        out[j] = multiply_add(factor, line[j], out[j])


cdef void add_line_dots(
    double_out out, const double* lines, Py_ssize_t stride, Py_ssize_t n_lines,
    const double* vector, Py_ssize_t length,
) noexcept nogil:
    """out[i] += lines[i] · vector. All three are padded: to 4 lines, and to whole lanes."""
    cdef double first[8]
    cdef double second[8]
    cdef double third[8]
    cdef double fourth[8]
    cdef const double* line
    cdef Py_ssize_t four, group, lane, j
    for four in range((n_lines + 3) >> 2):
        line = lines + 4 * four * stride
        for lane in range(8):
            first[lane] = second[lane] = third[lane] = fourth[lane] = 0
        for group in range((length + 7) >> 3):
            for lane in range(8):
                j = 8 * group + lane
                first[lane] = multiply_add(line[j], vector[j], first[lane])
                second[lane] = multiply_add(line[stride + j], vector[j], second[lane])
                third[lane] = multiply_add(line[2 * stride + j], vector[j], third[lane])
                fourth[lane] = multiply_add(line[3 * stride + j], vector[j], fourth[lane])
        out[4 * four] += sum_lanes(first)
        out[4 * four + 1] += sum_lanes(second)
        out[4 * four + 2] += sum_lanes(third)
        out[4 * four + 3] += sum_lanes(fourth)


cdef void add_combination(
    double_out out, const double* lines, Py_ssize_t stride, Py_ssize_t n_lines,
    const double* factors, Py_ssize_t length,
) noexcept nogil:
    """out += Σ factors[i] × lines[i]."""
    cdef const double* line
    cdef double first, second, third, fourth, total
    cdef Py_ssize_t four, i, j
    for four in range(n_lines >> 2):
        i = 4 * four
        line = lines + i * stride
        first, second, third, fourth = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for j in range(length):
            total = multiply_add(second, line[stride + j], first * line[j])
            total = multiply_add(third, line[2 * stride + j], total)
            out[j] += multiply_add(fourth, line[3 * stride + j], total)
    for i in range(n_lines & ~3, n_lines):
        add_multiple(out, lines + i * stride, factors[i], length)


cdef inline void multiply_strip(
    double_out tile, const double* a, Py_ssize_t a_row, Py_ssize_t a_step,
    const double* b, Py_ssize_t b_step, Py_ssize_t depth, bint is_whole,
) noexcept nogil:
    """Fill all the rows of an 8 × 8 product, or else the first 4."""
    cdef double sums[8][8]
    cdef Py_ssize_t _step, lane
    for lane in range(8):
        sums[0][lane] = sums[1][lane] = sums[2][lane] = sums[3][lane] = 0
        sums[4][lane] = sums[5][lane] = sums[6][lane] = sums[7][lane] = 0
    for _step in range(depth):
        for lane in range(8):
            sums[0][lane] = multiply_add(a[0], b[lane], sums[0][lane])
            sums[1][lane] = multiply_add(a[a_row], b[lane], sums[1][lane])
            sums[2][lane] = multiply_add(a[2 * a_row], b[lane], sums[2][lane])
            sums[3][lane] = multiply_add(a[3 * a_row], b[lane], sums[3][lane])
            if is_whole:
                sums[4][lane] = multiply_add(a[4 * a_row], b[lane], sums[4][lane])
                sums[5][lane] = multiply_add(a[5 * a_row], b[lane], sums[5][lane])
                sums[6][lane] = multiply_add(a[6 * a_row], b[lane], sums[6][lane])
                sums[7][lane] = multiply_add(a[7 * a_row], b[lane], sums[7][lane])
        a += a_step
        b += b_step
    memcpy(tile, sums, (64 if is_whole else 32) * sizeof(double))


cdef inline void add_tile(
    StridedMatrix out, Py_ssize_t n_rows, Py_ssize_t n_columns, double sign,
    const double* a, Py_ssize_t a_row, Py_ssize_t a_step,
    const double* b, Py_ssize_t b_step, Py_ssize_t depth,
) noexcept nogil:
    """out[i, j] += sign × Σ a[i, step] b[step, j], reading a and b as if the tile were 8 × 8."""
    cdef double tile[64]
    cdef Py_ssize_t i, j
    if HAS_32_REGISTERS and n_rows > 4:
        multiply_strip(tile, a, a_row, a_step, b, b_step, depth, True)
    else:
        multiply_strip(tile, a, a_row, a_step, b, b_step, depth, False)
        if n_rows > 4:
            multiply_strip(tile + 32, a + 4 * a_row, a_row, a_step, b, b_step, depth, False)
    for i in range(n_rows):
        if n_columns == 8 and out.column_stride == 1:
            add_multiple(out.values + i * out.row_stride, tile + 8 * i, sign, 8)
        else:
            for j in range(n_columns):
                out.values[i * out.row_stride + j * out.column_stride] += sign * tile[8 * i + j]


cdef void add_product(
    double* out, Py_ssize_t n_rows, Py_ssize_t width,
    const double* a, Py_ssize_t a_row, Py_ssize_t a_step, const double* b, Py_ssize_t depth,
) noexcept nogil:
    """out += a b, where the rows of out and of b are `width` long, in whole lanes."""
    cdef Py_ssize_t i, j
    for i in range((n_rows + 7) >> 3):
        for j in range(width >> 3):
            add_tile(
                StridedMatrix(out + 8 * (i * width + j), width, 1), min(8, n_rows - 8 * i), 8, 1,
                a + 8 * i * a_row, a_row, a_step, b + 8 * j, width, depth,
            )


cdef void pack_panels(
    double_out panels, StridedMatrix source, Py_ssize_t depth, Py_ssize_t width,
    const double* factors, const int64_t* rows=NULL,
) noexcept nogil:
    """Copy rows, each times its factor, into contiguous panels of 8 columns (whole lanes).

    The rows are the first ones, unless they are listed.
    """
    cdef Py_ssize_t panel, row, lane, start
    cdef const double* values
    for panel in range((width + 7) >> 3):
        values = source.values + 8 * panel * source.column_stride
        if source.column_stride == 1:
            for row in range(depth):
                start = (row if rows == NULL else rows[row]) * source.row_stride
                for lane in range(8):
                    panels[8 * row + lane] = factors[row] * values[start + lane]
        else:
            for lane in range(8):
                for row in range(depth):
                    start = row if rows == NULL else rows[row]
                    panels[8 * row + lane] = (
                        factors[row] * values[lane * source.column_stride + start]
                    )
        panels += 8 * depth


cdef void add_panel_gram(
    StridedMatrix out, const double* panels, Py_ssize_t depth, Py_ssize_t width, double sign,
    Py_ssize_t share, Py_ssize_t n_shares, Py_ssize_t row_stride=8,
) noexcept nogil:
    """Add sign × AᵀA to the upper triangle; of its strips of 8 rows, only one share's.

    A is in panels, or given a longer `row_stride`, in whole rows.
    """
    cdef Py_ssize_t panel_stride = 8 * depth if row_stride == 8 else 8
    cdef Py_ssize_t n_panels = (width + 7) >> 3, first = 0, last, i, j
    cdef StridedMatrix corner = out
    while first < n_panels:
        last = min(first + <Py_ssize_t>PANELS_IN_CACHE, n_panels)
        i = share
        while i < last:
            for j in range(max(i, first), last):
                corner.values = out.values + 8 * (i * out.row_stride + j * out.column_stride)
                if i < j and width - 8 * j <= 4:
                    # A narrow last panel takes half the work as the tile's rows.
                    add_tile(
                        StridedMatrix(corner.values, out.column_stride, out.row_stride),
                        width - 8 * j, 8, sign, panels + panel_stride * j, 1, row_stride,
                        panels + panel_stride * i, row_stride, depth,
                    )
                    continue
                add_tile(
                    corner, min(8, width - 8 * i), min(8, width - 8 * j), sign,
                    panels + panel_stride * i, 1, row_stride,
                    panels + panel_stride * j, row_stride, depth,
                )
            i += n_shares
        first = last


cdef void mirror_in_place(double* matrix, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t strip, i, j
    for strip in range((size + 15) >> 4):
        for j in range(16 * strip, size):
            for i in range(16 * strip, min(16 * strip + 16, j)):
                matrix[j * size + i] = matrix[i * size + j]


def inner_product(const double[::1] a, const double[::1] b):
    """Return a · b."""
    return dot_product(&a[0], &b[0], min(a.shape[0], b.shape[0]))


def mirror_upper(double[:, ::1] matrix, Py_ssize_t n_classes=1):
    """Complete a matrix from its upper triangle.

    A Hessian indexed by (column, class) needs only the cells whose first class is the lower. A
    class's own cell is what makes its row of cells add up to zero.
    """
    cdef Py_ssize_t size = matrix.shape[0], width = size // n_classes, i, j, a, b
    cdef double* cells
    with nogil:
        for i in range(width if n_classes > 1 else 0):
            for j in range(i, width):
                cells = &matrix[i * n_classes, j * n_classes]
                for a in range(n_classes):
                    for b in range(a):
                        cells[a * size + b] = cells[b * size + a]
                        cells[a * size + a] -= cells[b * size + a]
                        cells[b * size + b] -= cells[b * size + a]
        mirror_in_place(&matrix[0, 0], size)

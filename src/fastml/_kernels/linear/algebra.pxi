# Vector and matrix products. They stand in for BLAS, whose own threads would change the bits.

from cpython.exc cimport PyErr_CheckSignals

cdef extern from "vectors.h" nogil:
    ctypedef struct Doubles "fastml_doubles":
        pass
    const int VECTOR_LENGTH "FASTML_VECTOR_LENGTH"  # 2, 4 or 8
    Doubles load_doubles "fastml_load"(const double* values)
    Doubles gather_doubles "fastml_gather"(const double* values, Py_ssize_t stride)
    Doubles widen_floats "fastml_widen"(const float* values)
    void store_doubles "fastml_store"(double* out, Doubles values)
    Doubles repeat_double "fastml_repeat"(double value)
    Doubles add_doubles "fastml_add"(Doubles a, Doubles b)
    Doubles subtract_doubles "fastml_subtract"(Doubles a, Doubles b)
    Doubles multiply_doubles "fastml_multiply"(Doubles a, Doubles b)
    Doubles multiply_add_doubles "fastml_add_products"(Doubles a, Doubles b, Doubles c)

cdef enum:
    TILE_VECTORS = 3  # in each of a tile's 4 rows; with the operands, they fill 16 registers
    STRIPS_IN_CACHE = 32

ctypedef struct StridedMatrix:
    double* values
    Py_ssize_t row_stride
    Py_ssize_t column_stride


cdef int raise_if_interrupted() except -1 nogil:
    """Let Ctrl-C through, in a kernel that runs on the calling thread."""
    with gil:
        return PyErr_CheckSignals()


cdef inline StridedMatrix transposed(StridedMatrix matrix) noexcept nogil:
    return StridedMatrix(matrix.values, matrix.column_stride, matrix.row_stride)


cdef inline Py_ssize_t whole_lanes(Py_ssize_t count) noexcept nogil:
    return (count + 7) & ~7


cdef inline Py_ssize_t count_vectors(Py_ssize_t count) noexcept nogil:
    return (count + VECTOR_LENGTH - 1) // VECTOR_LENGTH


cdef inline double sum_lanes(const Doubles* vectors, int n_lanes) noexcept nogil:
    cdef Doubles total = vectors[0]
    cdef double lanes[8]
    cdef int v
    for v in range(1, 4):
        if v * VECTOR_LENGTH < n_lanes:
            total = add_doubles(total, vectors[v])
    store_doubles(lanes, total)
    if VECTOR_LENGTH == 2:
        return lanes[0] + lanes[1]
    for v in range(VECTOR_LENGTH - 4):
        lanes[v] += lanes[v + 4]
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


cdef inline double dot_product(const double* a, const double* b, Py_ssize_t length) noexcept nogil:
    cdef Doubles sums[4]  # several, since each addition waits for the last
    cdef double total = 0
    cdef Py_ssize_t j = 0, v
    if length >= VECTOR_LENGTH:
        sums[0] = sums[1] = sums[2] = sums[3] = repeat_double(0)
        while j + 4 * VECTOR_LENGTH <= length:
            for v in range(4):
                sums[v] = multiply_add_doubles(load_doubles(a + j), load_doubles(b + j), sums[v])
                j += VECTOR_LENGTH
        while j + VECTOR_LENGTH <= length:
            sums[0] = multiply_add_doubles(load_doubles(a + j), load_doubles(b + j), sums[0])
            j += VECTOR_LENGTH
        total = sum_lanes(sums, 4 * VECTOR_LENGTH)
    for v in range(j, length):
        total = multiply_add(a[v], b[v], total)
    return total


cdef inline void add_multiple(
    double_out out, const double* line, double factor, Py_ssize_t length
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(length):
        out[j] = multiply_add(factor, line[j], out[j])


cdef inline void add_tile_of(
    int n_vectors, StridedMatrix out, Py_ssize_t n_rows, Py_ssize_t n_columns, int sign,
    const double* a, const Py_ssize_t* a_rows, Py_ssize_t a_step, StridedMatrix b, Py_ssize_t depth,
) noexcept nogil:
    cdef Doubles sums[4][3]
    cdef Doubles factor
    cdef double tile[4][24]
    cdef double* cells
    cdef Py_ssize_t _step, i, v
    # Every loop over the sums has a fixed length, or Clang would keep them in memory.
    for i in range(4):
        prefetch(out.values + i * out.row_stride)
        prefetch(out.values + i * out.row_stride + 8)
        for v in range(3):
            sums[i][v] = repeat_double(0)
    for _step in range(depth):
        for i in range(4):
            factor = repeat_double(a[a_rows[i]])
            for v in range(3):
                if v < n_vectors:
                    cells = b.values + v * b.column_stride
                    sums[i][v] = multiply_add_doubles(factor, load_doubles(cells), sums[i][v])
        a += a_step
        b.values += b.row_stride
    factor = repeat_double(sign)  # an integer, since the loop has no vector register to spare
    cdef bint is_whole = (
        n_rows >= 4 and n_columns == n_vectors * VECTOR_LENGTH and out.column_stride == 1
    )
    for i in range(4):
        for v in range(3):
            if v < n_vectors and is_whole:
                cells = out.values + i * out.row_stride + v * VECTOR_LENGTH
                store_doubles(cells, multiply_add_doubles(factor, sums[i][v], load_doubles(cells)))
            elif v < n_vectors:
                store_doubles(&tile[i][v * VECTOR_LENGTH], sums[i][v])
    for i in range(0 if is_whole else min(n_rows, 4)):
        for v in range(n_columns):
            out.values[i * out.row_stride + v * out.column_stride] += sign * tile[i][v]


cdef void add_tile(
    StridedMatrix* out, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column, Py_ssize_t n_columns,
    int sign, const double* a, const Py_ssize_t* a_rows, Py_ssize_t a_step, StridedMatrix* b,
    Py_ssize_t depth,
) noexcept nogil:
    """Add sign × a b to up to 4 rows and TILE_VECTORS vectors of `out`, from this row and column.

    All 4 rows of `a` are read, from the offsets `a_rows`. The columns of `b` are whole vectors, and
    its stride is theirs.
    """
    cdef StridedMatrix corner = out[0], right = b[0]
    corner.values += row * out.row_stride + column * out.column_stride
    right.values += column // VECTOR_LENGTH * b.column_stride
    if n_columns <= VECTOR_LENGTH:
        add_tile_of(1, corner, n_rows, n_columns, sign, a, a_rows, a_step, right, depth)
    elif n_columns <= 2 * VECTOR_LENGTH:
        add_tile_of(2, corner, n_rows, n_columns, sign, a, a_rows, a_step, right, depth)
    else:
        add_tile_of(3, corner, n_rows, n_columns, sign, a, a_rows, a_step, right, depth)


cdef void add_product(
    double* out, Py_ssize_t n_rows, Py_ssize_t width, StridedMatrix a, double* b, Py_ssize_t depth
) noexcept nogil:
    """out += a b, where the rows of out and of b are `width` long, in whole vectors."""
    cdef StridedMatrix total = StridedMatrix(out, width, 1)
    cdef StridedMatrix right = StridedMatrix(b, width, VECTOR_LENGTH)
    cdef Py_ssize_t most = TILE_VECTORS * VECTOR_LENGTH, strip, i, j
    cdef Py_ssize_t[4] rows = [0, a.row_stride, 2 * a.row_stride, 3 * a.row_stride]
    for strip in range((n_rows + 3) >> 2):
        i, j = 4 * strip, 0
        while j < width:
            add_tile(
                &total, i, n_rows - i, j, min(most, width - j), 1, a.values, rows, a.column_stride,
                &right, depth,
            )
            j += most
        a.values += 4 * a.row_stride


cdef StridedMatrix pack_panels(
    double_out panels, StridedMatrix source, Py_ssize_t depth, Py_ssize_t width,
    const double* factors, const int64_t* rows=NULL,
) noexcept nogil:
    """Copy rows, each times its factor, into contiguous panels that are one vector wide.

    The rows are the first ones, unless they are listed.
    """
    cdef Py_ssize_t stride = source.column_stride, panel, row, start
    cdef StridedMatrix packed = StridedMatrix(panels, VECTOR_LENGTH, VECTOR_LENGTH * depth)
    cdef const double* values
    cdef Doubles line
    for panel in range(count_vectors(width)):
        values = source.values + panel * VECTOR_LENGTH * stride
        for row in range(depth):
            start = (row if rows == NULL else rows[row]) * source.row_stride
            if stride == 1:
                line = load_doubles(values + start)
            else:
                line = gather_doubles(values + start, stride)
            store_doubles(panels, multiply_doubles(repeat_double(factors[row]), line))
            panels += VECTOR_LENGTH
    return packed


cdef void add_panel_gram(
    StridedMatrix out, StridedMatrix panels, Py_ssize_t depth, Py_ssize_t width, int sign,
    Py_ssize_t share, Py_ssize_t n_shares,
) noexcept nogil:
    """Add sign × AᵀA to the upper triangle; of its strips of 4 rows, only one share's.

    A tile's columns of A stay in the first cache, while strips go by from the second.
    """
    cdef Py_ssize_t third = 2 if VECTOR_LENGTH > 2 else panels.column_stride
    cdef Py_ssize_t[4] rows = [0, 1, third, third + 1]
    cdef const double* strip
    cdef Py_ssize_t first = 4 * share, last, left, right, i, j
    while first < width:
        last, right = first + 4 * STRIPS_IN_CACHE * n_shares, width
        while right > first:  # from the right, so that any narrow tile has the fewest strips
            left, i = (count_vectors(right) - TILE_VECTORS) * VECTOR_LENGTH, first
            while i < min(last, right):
                strip = panels.values + i // VECTOR_LENGTH * panels.column_stride
                j = max(left, i - i % VECTOR_LENGTH)
                add_tile(
                    &out, i, width - i, j, right - j, sign, strip + i % VECTOR_LENGTH, rows,
                    panels.row_stride, &panels, depth,
                )
                i += 4 * n_shares
            right = left
        first = last


cdef void copy_matrix(
    StridedMatrix out, StridedMatrix source, Py_ssize_t n_rows, Py_ssize_t n_columns
) noexcept nogil:
    """Copy along the lines of `out`, whose rows or columns are contiguous."""
    cdef Py_ssize_t i, j
    if out.column_stride != 1:
        out, source, n_rows, n_columns = transposed(out), transposed(source), n_columns, n_rows
    for i in range(n_rows):
        for j in range(n_columns):
            out.values[j] = source.values[j * source.column_stride]
        out.values += out.row_stride
        source.values += source.row_stride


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

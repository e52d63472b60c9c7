# A block's dense columns: copied into its cells, or multiplied where they lie.
#
# Uses: block.pxi, lines.pxi

cdef inline void subtract_centres(
    double_out out, const real* values, const double* centres, Py_ssize_t length
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(length):
        out[j] = values[j] - centres[j]


cdef void load_dense_columns(LinearBlock block, const real* X, Py_ssize_t start) noexcept nogil:
    cdef Py_ssize_t n_dense = block.data.n_dense, count = block.count, i, j
    cdef Py_ssize_t row_stride = block.data.row_stride, column_stride = block.data.column_stride
    cdef Py_ssize_t per_line = 64 // sizeof(real)
    cdef const double* centres = block.centre + block.data.n_sparse
    cdef const double* fills = NULL
    cdef const real* values
    cdef const real* ahead
    cdef double* out
    cdef double centre, gap
    if block.data.fills is not None:
        fills = &block.data.fills[0]
    if block.by_row:
        for i in range(count):
            values, out = X + block.rows[i] * row_stride, block.cell(i, 0)
            ahead = X + block.row_ahead(start + i, ROWS_AHEAD) * row_stride
            for j in range(min(n_dense // per_line + 1, 32)):
                prefetch(ahead + j * per_line)
            if column_stride == 1 and block.data.dense_columns is None:
                subtract_centres(out, values, centres, n_dense)
            else:
                for j in range(n_dense):
                    out[j] = values[block.data.source_column(j) * column_stride] - centres[j]
            for j in range(n_dense if fills != NULL else 0):
                gap = fills[j] - centres[j]
                out[j] = out[j] if out[j] == out[j] else gap
        return
    for j in range(n_dense):
        values = X + block.data.source_column(j) * column_stride
        out, centre = block.cell(0, j), centres[j]
        if block.order != NULL:
            for i in range((count + 7) >> 3):
                prefetch(values + block.row_ahead(start + 8 * i, ROWS_AHEAD) * row_stride)
            for i in range(count):
                out[i] = values[block.rows[i] * row_stride] - centre
        elif row_stride == 1:
            values += start
            ahead = values + count
            if n_dense > MANY_COLUMNS:  # the next block is too far off to stay in the cache
                ahead = X + start
                ahead += block.data.source_column(min(j + 8, n_dense - 1)) * column_stride
            for i in range(count // per_line + (n_dense > MANY_COLUMNS)):
                prefetch(ahead + i * per_line)
            for i in range(count):
                out[i] = values[i] - centre
        else:
            values += start * row_stride
            for i in range(count):
                out[i] = values[i * row_stride] - centre
        if fills != NULL:
            gap = fills[j] - centre
            for i in range(count):
                out[i] = out[i] if out[i] == out[i] else gap


cdef void multiply_in_place(
    LinearBlock block, const real* X, Product product, double* out
) noexcept nogil:
    if block.in_place == BY_PLACE:
        if product == SCORES:
            multiply_lines(block, X, BY_PLACE, SCORES, out)
        elif product == SUMS:
            multiply_lines(block, X, BY_PLACE, SUMS, out)
        else:
            multiply_lines(block, X, BY_PLACE, SUMS_OF_SQUARES, out)
    elif product == SCORES:
        multiply_lines(block, X, BY_LINE, SCORES, out)
    elif product == SUMS:
        multiply_lines(block, X, BY_LINE, SUMS, out)
    else:
        multiply_lines(block, X, BY_LINE, SUMS_OF_SQUARES, out)


cdef inline const real* find_line(
    LinearBlock block, const real* X, bint is_row, Py_ssize_t line, bint is_ahead
) noexcept nogil:
    """Return a row or column of the block, or the one to fetch while that is read."""
    cdef Py_ssize_t n_dense = block.data.n_dense, start = block.start
    if is_row:
        line = block.row_ahead(start + line, block.capacity) if is_ahead else block.rows[line]
        return X + line * block.data.row_stride
    if is_ahead and n_dense > MANY_COLUMNS:  # the next block is too far off to stay in the cache
        line = min(line + 8, n_dense - 1)
    elif is_ahead:
        start += block.count
    return X + block.data.source_column(line) * block.data.column_stride + start


cdef inline void multiply_lines(
    LinearBlock block, const real* X, Centring centring, Product product, double* out
) noexcept nogil:
    """The last line stands in for any that four lack, with a factor of zero."""
    cdef bint is_row = centring == BY_PLACE, is_dot = is_row == (product == SCORES)
    cdef Py_ssize_t n_lines = block.count if is_row else block.data.n_dense, four, line, k
    cdef Py_ssize_t length = block.data.n_dense if is_row else block.count
    cdef const double* vector = block.dense_theta if product == SCORES else block.slopes
    cdef const double* centres = block.centre + block.data.n_sparse
    cdef Py_ssize_t j, row_stride = block.data.row_stride
    cdef const real* later
    cdef const real* lines[4]
    cdef const void* ahead[4]
    cdef double own[4]
    cdef double factors[4]
    cdef Reading how
    how.centring, how.is_squared = centring, product == SUMS_OF_SQUARES
    how.centres, how.ahead = centres if is_row else &own[0], &ahead[2 if product == SUMS else 0]
    for four in range((n_lines + 3) >> 2):
        for k in range(4):
            line = min(4 * four + k, n_lines - 1)
            lines[k] = find_line(block, X, is_row, line, False)
            ahead[k] = find_line(block, X, is_row, line, True)
            own[k] = 0 if is_row else centres[line]
            factors[k] = 0 if is_dot or line < 4 * four + k else vector[line]
        # No second product will share the fetching, and memory is quickest when read in order.
        for k in range(4 if is_row and is_dot and block.reads_all and length <= 256 else 0):
            later = X + block.row_ahead(block.start + 4 * four + k, ROWS_AHEAD) * row_stride
            for j in range(length * <Py_ssize_t>sizeof(real) // 64 + 1):
                prefetch(<const char*>later + 64 * j)
        if is_dot:
            add_four_dots(factors, lines, how, vector, length)
            for k in range(min(4, n_lines - 4 * four)):
                out[4 * four + k] += factors[k]
        elif block.reads_all or factors[0] or factors[1] or factors[2] or factors[3]:
            add_four_lines(out, lines, how, factors, length)

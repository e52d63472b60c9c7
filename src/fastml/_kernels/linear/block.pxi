# A cache-sized block of rows, centred and in double precision, and the products with it.
# A block keeps the orientation of its source, so that filling it never transposes.
# For one output, dense columns whose lines are long and contiguous are not copied at all.
#
# Uses: algebra.pxi, dense.pxi, lines.pxi, rows.pxi

from cpython.mem cimport PyMem_Calloc, PyMem_Free

cdef enum:
    LONG_ROW = 64  # entries
    MANY_COLUMNS = 256
    PANEL_DEPTH = 192
    ROWS_AHEAD = 32

cdef enum Product:  # of the cells with theta, or with the slopes
    SCORES
    SUMS
    SUMS_OF_SQUARES


@cython.final
cdef class LinearBlock:
    cdef LinearRows data
    cdef void* memory
    cdef const double* centre  # over the sparse columns, dense columns, intercept and targets
    cdef const int64_t* order  # the rows to visit, or NULL for all in turn
    cdef Py_ssize_t n_visits
    cdef Py_ssize_t capacity, start, count  # rows
    cdef Py_ssize_t width  # dense columns, a column of ones, and the targets if held
    cdef Py_ssize_t n_outputs, output_stride
    cdef bint by_row
    cdef Centring in_place  # how dense columns are read where they lie; UNCENTRED if copied
    cdef bint reads_all  # even where theta is zero, so that a NaN shows in the scores
    cdef StridedMatrix cells
    cdef Py_ssize_t first_held  # the first column that is among the cells
    cdef Py_ssize_t n_cells
    cdef int64_t* rows
    cdef double* weights
    cdef double* targets  # the first target
    cdef double* scores  # rows × output_stride
    cdef double* slopes  # the same
    cdef double* per_row  # scratch
    cdef double* roots  # scratch
    cdef double* dense_theta  # width × output_stride
    cdef double* dense_sums  # the same
    cdef double* panels
    cdef const double* theta
    cdef int64_t* entry_starts
    cdef int64_t* entry_stops
    cdef int64_t* by_length  # the block's rows, so that the ends of loops over entries are foreseen
    cdef const int32_t* entry_columns
    cdef const double* entry_values

    def __dealloc__(self):
        PyMem_Free(self.memory)

    cdef void load(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Fill the block with as many as fit of the visits from start to stop."""
        cdef Py_ssize_t count = min(self.capacity, stop - start), i, target
        cdef Py_ssize_t first_target = self.data.n_dense + 1
        self.start, self.count = start, count
        if self.order == NULL:
            for i in range(count):
                self.rows[i] = start + i
        else:
            memcpy(self.rows, self.order + start, self.count * sizeof(int64_t))
        if self.data.weights is not None:
            self.gather(self.weights, &self.data.weights[0], self.data.weights.strides[0], start)
        if self.data.n_targets:
            self.gather(self.targets, &self.data.targets[0, 0], self.data.targets.strides[0], start)
        if self.data.n_dense > self.first_held and self.data.is_single:
            load_dense_columns(self, &self.data.singles[0, 0], start)
        elif self.data.n_dense > self.first_held:
            load_dense_columns(self, &self.data.doubles[0, 0], start)
        for target in range(self.width - first_target):
            for i in range(count):
                self.cell(i, first_target + target)[0] = (
                    self.data.targets[self.rows[i], target]
                    - self.centre[self.data.n_sparse + first_target + target]
                )
        if self.data.n_categories:
            self.load_categories()
        elif self.data.n_sparse:
            for i in range(count):
                self.entry_starts[i] = self.data.entry_starts[self.rows[i]]
                self.entry_stops[i] = self.data.entry_starts[self.rows[i] + 1]
        if self.data.n_sparse:
            self.order_by_length()

    cdef void order_by_length(self) noexcept nogil:
        cdef int32_t places[LONG_ROW + 2]
        cdef int64_t* by_length = self.by_length
        cdef const int64_t* starts = self.entry_starts
        cdef const int64_t* stops = self.entry_stops
        cdef Py_ssize_t count = self.count, i, length
        if count < LONG_ROW or self.data.n_categories:
            for i in range(count):
                by_length[i] = i
            return
        memset(places, 0, sizeof(places))
        for i in range(count):
            places[min(stops[i] - starts[i], <int64_t>LONG_ROW) + 1] += 1
        for length in range(LONG_ROW):
            places[length + 1] += places[length]
        for i in range(count):
            length = min(stops[i] - starts[i], <int64_t>LONG_ROW)
            by_length[places[length]] = i
            places[length] += 1

    cdef inline double* cell(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
        column -= self.first_held
        return self.cells.values + row * self.cells.row_stride + column * self.cells.column_stride

    cdef inline Py_ssize_t row_ahead(self, Py_ssize_t visit, Py_ssize_t lead) noexcept nogil:
        """Return the row to fetch into the cache during this visit."""
        visit = min(visit + lead, self.n_visits - 1)
        return visit if self.order == NULL else self.order[visit]

    cdef inline void gather(
        self, double_out out, const double* values, Py_ssize_t stride_bytes, Py_ssize_t start
    ) noexcept nogil:
        cdef Py_ssize_t i, stride = stride_bytes // 8
        if self.order == NULL and stride == 1:
            memcpy(out, values + start, self.count * sizeof(double))
            return
        for i in range(self.count):
            prefetch(values + self.row_ahead(start + i, ROWS_AHEAD) * stride)
            out[i] = values[self.rows[i] * stride]

    cdef void load_categories(self) noexcept nogil:
        cdef int32_t* columns = <int32_t*>self.entry_columns
        cdef Py_ssize_t n_categories = self.data.n_categories, i, category, first, n_levels
        cdef int32_t column
        cdef double code
        for i in range(self.count):
            self.entry_starts[i] = self.entry_stops[i] = i * n_categories
        for category in range(n_categories):
            first = self.data.slot_starts[category]
            n_levels = self.data.slot_starts[category + 1] - first - 1
            for i in range(self.count):
                code = self.data.value_at(self.rows[i], self.data.category_columns[category])
                column = self.data.slots[
                    first + (<Py_ssize_t>code if 0 <= code < n_levels else n_levels)
                ]
                columns[self.entry_stops[i]] = column
                self.entry_stops[i] += column >= 0

    cdef void use_theta(self, const double* theta) noexcept nogil:
        """Take the parameters. Sparse columns are centred through the intercept."""
        cdef Py_ssize_t n_outputs = self.n_outputs, n_sparse = self.data.n_sparse, j
        cdef double* intercept = self.dense_theta + self.data.n_dense * self.output_stride
        self.theta = theta
        if n_outputs == 1:
            memcpy(self.dense_theta, theta + n_sparse, self.width * sizeof(double))
            intercept[0] -= dot_product(self.centre, theta, n_sparse)
            return
        for j in range(self.width):
            memcpy(
                self.dense_theta + j * self.output_stride, theta + (n_sparse + j) * n_outputs,
                n_outputs * sizeof(double),
            )
        for j in range(n_sparse):
            add_multiple(intercept, theta + j * n_outputs, -self.centre[j], n_outputs)

    cdef void multiply(self, Product product, double* out) noexcept nogil:
        """Add a product with the dense columns to `out`. Squaring overwrites the cells."""
        cdef StridedMatrix cells = self.cells
        cdef double* vector = self.dense_theta if product == SCORES else self.slopes
        cdef Py_ssize_t n_out = self.count, depth = self.width - self.first_held, i
        if self.in_place and self.data.is_single:
            multiply_in_place(self, &self.data.singles[0, 0], product, out)
        elif self.in_place:
            multiply_in_place(self, &self.data.doubles[0, 0], product, out)
        for i in range(self.n_cells if product == SUMS_OF_SQUARES else 0):
            cells.values[i] *= cells.values[i]
        if self.by_row and self.n_outputs == 1:  # the padding is zero, and spares scalar loops
            depth = whole_lanes(depth)
        if product == SCORES:
            # Whole fours, so that a row's score has the same bits wherever it falls in a block.
            vector, n_out = vector + self.first_held, (n_out + 3) & ~3
        else:
            cells, n_out, depth, out = transposed(cells), depth, n_out, out + self.first_held
        if self.n_outputs > 1:
            add_product(out, n_out, self.output_stride, cells, vector, depth)
        elif cells.column_stride == 1:
            add_line_dots(out, cells.values, cells.row_stride, n_out, vector, depth)
        else:
            add_combination(out, cells.values, cells.column_stride, depth, vector, n_out)

    cdef void find_scores(self) noexcept nogil:
        cdef Py_ssize_t i
        memset(self.scores, 0, ((self.count + 3) & ~3) * self.output_stride * sizeof(double))
        self.multiply(SCORES, self.scores)
        if self.data.n_sparse:
            self.add_sparse_scores()
        if self.data.offsets is not None:
            for i in range(self.count):
                self.scores[i] += self.data.offsets[self.rows[i]]

    cdef void add_sparse_scores(self) noexcept nogil:
        cdef const double* values = self.entry_values
        cdef const int32_t* columns = self.entry_columns
        cdef const double* theta = self.theta
        cdef Py_ssize_t n_outputs = self.n_outputs, place, i, entry
        cdef double total
        for place in range(self.count):
            i, total = self.by_length[place], 0
            if n_outputs == 1:
                for entry in range(self.entry_starts[i], self.entry_stops[i]):
                    total += values[entry] * theta[columns[entry]]
                self.scores[i] += total
                continue
            for entry in range(self.entry_starts[i], self.entry_stops[i]):
                add_multiple(
                    self.scores + i * self.output_stride, theta + columns[entry] * n_outputs,
                    values[entry], n_outputs,
                )

    cdef void add_sparse_sums(self, double* out, bint squared) noexcept nogil:
        """Add slope × x, or slope × x(x − 2 centre), for every entry x."""
        cdef Py_ssize_t n_outputs = self.n_outputs, place, i, entry, column
        cdef const double* values = self.entry_values
        cdef const int32_t* columns = self.entry_columns
        cdef double value, slope
        # Meanwhile fetch the entries that follow, which the CPU cannot foresee from this order.
        cdef Py_ssize_t ahead = self.entry_stops[self.count - 1]
        cdef Py_ssize_t n_lines = (ahead - self.entry_starts[0]) // (8 * self.count) + 1
        if self.order != NULL or self.data.n_categories:
            n_lines = 0
        for place in range(self.count if self.data.n_sparse else 0):
            for i in range(n_lines):
                prefetch(values + ahead)
                prefetch(columns + ahead)
                ahead += 8
            i = self.by_length[place]
            slope = self.slopes[i]  # held here, since a write to `out` might change it
            if n_outputs == 1 and not squared:
                for entry in range(self.entry_starts[i], self.entry_stops[i]):
                    out[columns[entry]] += values[entry] * slope
                continue
            for entry in range(self.entry_starts[i], self.entry_stops[i]):
                column, value = columns[entry], values[entry]
                if squared:
                    value *= value - 2 * self.centre[column]
                if n_outputs == 1:
                    out[column] += value * slope
                else:
                    add_multiple(
                        out + column * n_outputs, self.slopes + i * self.output_stride,
                        value, n_outputs,
                    )

    cdef void flush_sums(self, double* out, bint squared) noexcept nogil:
        """Move the dense sums to `out`, and finish centring its sparse ones."""
        cdef Py_ssize_t n_outputs = self.n_outputs, n_sparse = self.data.n_sparse, j, output
        cdef const double* totals = self.dense_sums + self.data.n_dense * self.output_stride
        cdef double factor
        if n_outputs == 1 and not squared:
            add_multiple(out, self.centre, -totals[0], n_sparse)
            add_multiple(out + n_sparse, self.dense_sums, 1, self.width)
        else:
            for j in range(n_sparse):
                factor = self.centre[j] * self.centre[j] if squared else -self.centre[j]
                add_multiple(out + j * n_outputs, totals, factor, n_outputs)
            for j in range(self.width):
                for output in range(n_outputs):
                    out[(n_sparse + j) * n_outputs + output] += (
                        self.dense_sums[j * self.output_stride + output]
                    )
        memset(self.dense_sums, 0, whole_lanes(self.width) * self.output_stride * sizeof(double))

    cdef void add_gram(
        self, StridedMatrix out, const double* weights, int sign,
        Py_ssize_t share, Py_ssize_t n_shares,
    ) noexcept nogil:
        """Add sign × Σ weight x xᵀ to one share of the upper triangle; sparse x is uncentred."""
        cdef Py_ssize_t n_sparse = self.data.n_sparse, i, j, entry, other, column, depth = 0
        cdef int64_t kept[PANEL_DEPTH]
        cdef StridedMatrix corner = out, panels
        cdef double* line
        cdef double factor
        # The rows' own weights skip nothing, so that a NaN in any row shows in the sums.
        cdef bint keeps_all = weights == self.weights
        corner.values += n_sparse * (out.row_stride + out.column_stride)
        if keeps_all and self.data.weights is None and self.by_row and self.width <= 64:
            # The rows are in the first cache as they are.
            panels = StridedMatrix(self.cells.values, self.cells.row_stride, VECTOR_LENGTH)
            add_panel_gram(corner, panels, self.count, self.width, sign, share, n_shares)
        else:
            for i in range(self.count):
                kept[depth], self.roots[depth] = i, weights[i]
                depth += (weights[i] != 0) | keeps_all
                if depth == PANEL_DEPTH or (i == self.count - 1 and depth):
                    for j in range(depth):
                        self.roots[j] = sqrt(self.roots[j])
                    panels = pack_panels(
                        self.panels, self.cells, depth, self.width, self.roots,
                        NULL if depth == i + 1 else &kept[0],
                    )
                    add_panel_gram(corner, panels, depth, self.width, sign, share, n_shares)
                    depth = 0
        for i in range(self.count if n_sparse else 0):
            if weights[i] == 0 and not keeps_all:
                continue
            for entry in range(self.entry_starts[i], self.entry_stops[i]):
                column = self.entry_columns[entry]
                if n_shares > 1 and <uint32_t>column % <uint32_t>n_shares != share:
                    continue
                line = out.values + column * out.row_stride
                factor = sign * weights[i] * self.entry_values[entry]
                for other in range(entry, self.entry_stops[i]):
                    line[self.entry_columns[other] * out.column_stride] += (
                        factor * self.entry_values[other]
                    )
                line += n_sparse * out.column_stride
                if self.by_row and out.column_stride == 1:
                    add_multiple(line, self.cell(i, 0), factor, self.width)
                else:
                    for j in range(self.width):
                        line[j * out.column_stride] += factor * self.cell(i, j)[0]

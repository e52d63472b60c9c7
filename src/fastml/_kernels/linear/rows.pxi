# The training or prediction rows, held where the user left them.

@cython.final
cdef class LinearRows:
    """Rows of a dense matrix, with sparse columns from its categories or from a CSR matrix."""

    cdef const float[:, :] singles
    cdef const double[:, :] doubles
    cdef bint is_single
    cdef readonly Py_ssize_t n_rows, n_dense, n_sparse, n_targets
    cdef Py_ssize_t row_stride, column_stride  # in values
    cdef const int64_t[::1] dense_columns  # None for every column
    cdef const double[::1] fills  # what stands for NaN in each dense column; None leaves NaN
    cdef const double[:, :] targets
    cdef const double[:] weights  # None for equal weights
    cdef const double[:] offsets  # added to the scores of a single output; or None

    cdef Py_ssize_t n_categories
    cdef const int64_t[::1] category_columns
    cdef const int64_t[::1] slot_starts  # each category has a slot per level, then one for NaN
    cdef const int32_t[::1] slots  # the sparse column of each slot, or -1

    cdef const int64_t[::1] entry_starts  # None unless the sparse columns are a CSR matrix
    cdef const int32_t[::1] entry_columns
    cdef const double[::1] entry_values

    def __init__(
        self, X, const double[:, :] targets=None, const double[:] weights=None,
        const double[:] offsets=None, const int64_t[::1] dense_columns=None,
        const double[::1] fills=None,
    ):
        self.is_single = X.itemsize == 4
        if self.is_single:
            self.singles = X
            self.n_rows, self.n_dense = self.singles.shape[0], self.singles.shape[1]
            self.row_stride = self.singles.strides[0] // 4
            self.column_stride = self.singles.strides[1] // 4
        else:
            self.doubles = X
            self.n_rows, self.n_dense = self.doubles.shape[0], self.doubles.shape[1]
            self.row_stride = self.doubles.strides[0] // 8
            self.column_stride = self.doubles.strides[1] // 8
        self.targets, self.weights, self.offsets = targets, weights, offsets
        self.dense_columns, self.fills = dense_columns, fills
        self.entry_starts = None
        if dense_columns is not None:
            self.n_dense = self.dense_columns.shape[0]
        if targets is not None:
            self.n_targets = self.targets.shape[1]

    def use_categories(
        self, const int64_t[::1] columns, const int64_t[::1] slot_starts, const int32_t[::1] slots,
        Py_ssize_t n_sparse,
    ):
        """Take the sparse columns from columns of level codes."""
        self.category_columns, self.slot_starts, self.slots = columns, slot_starts, slots
        self.n_categories, self.n_sparse = columns.shape[0], n_sparse

    def use_entries(
        self, const int64_t[::1] starts, const int32_t[::1] columns, const double[::1] values,
        Py_ssize_t n_sparse,
    ):
        """Take the sparse columns from a canonical CSR matrix."""
        self.entry_starts, self.entry_columns, self.entry_values = starts, columns, values
        self.n_sparse = n_sparse

    cdef inline double value_at(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
        return self.singles[row, column] if self.is_single else self.doubles[row, column]

    cdef inline Py_ssize_t source_column(self, Py_ssize_t dense) noexcept nogil:
        return dense if self.dense_columns is None else self.dense_columns[dense]

    cdef double first_present(self, Py_ssize_t start, Py_ssize_t dense) noexcept nogil:
        """Return the next value of a dense column that counts, going round the end."""
        cdef Py_ssize_t row = start, _visit
        cdef double value
        for _visit in range(self.n_rows):
            value = self.value_at(row, self.source_column(dense))
            if value == value and (self.weights is None or self.weights[row] > 0):
                return value
            row = row + 1 if row + 1 < self.n_rows else 0
        return 0

    def typical_values(self):
        """Return a value that each column and target really takes, or 0 for sparse columns.

        Sums about these lose few digits, and are exactly zero for a constant column.
        """
        typical = np.zeros(self.n_sparse + self.n_dense + 1 + self.n_targets)
        cdef double[::1] out = typical
        cdef Py_ssize_t rows[3]
        cdef double three[3]
        cdef Py_ssize_t i, j, _visit
        for i in range(3):
            rows[i] = (2 * i + 1) * self.n_rows // 6
            for _visit in range(self.n_rows if self.weights is not None else 0):
                if self.weights[rows[i]] > 0:
                    break
                rows[i] = (rows[i] + 1) % self.n_rows
        for j in range(self.n_dense + 1 + self.n_targets):
            if j == self.n_dense:
                continue
            for i in range(3):
                if j < self.n_dense:
                    three[i] = self.first_present(rows[i], j)
                else:
                    three[i] = self.targets[rows[i], j - self.n_dense - 1]
            out[self.n_sparse + j] = max(
                min(three[0], three[1]), min(max(three[0], three[1]), three[2])
            )
        return typical

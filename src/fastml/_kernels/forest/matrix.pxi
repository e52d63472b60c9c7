# One view of the feature matrix, whatever its precision, strides or sparsity.
#
# Uses: buffers.pxi

from cpython.buffer cimport PyBUF_STRIDES

cdef struct Matrix:
    const char* data
    bint is_double
    int64_t n_rows
    int64_t n_columns
    int64_t row_stride      # in bytes; dense only
    int64_t column_stride
    const int64_t* starts   # NULL if dense; else where each column (CSC) or row (CSR) starts
    const int32_t* indices


cdef object view_matrix(X, Matrix* matrix):
    """Fill in `matrix` from an array, CSC or CSR; return what must stay alive while it is used."""
    cdef Py_buffer view
    if X.dtype is not FLOAT64 and X.dtype is not FLOAT32 and X.dtype not in (FLOAT64, FLOAT32):
        raise TypeError(f"a kernel needs float32 or float64, not {X.dtype}")
    if isinstance(X, np.ndarray):
        PyObject_GetBuffer(X, &view, PyBUF_STRIDES)
        matrix.data, matrix.is_double = <const char*>view.buf, view.itemsize == 8
        matrix.n_rows, matrix.n_columns = view.shape[0], view.shape[1]
        matrix.row_stride, matrix.column_stride = view.strides[0], view.strides[1]
        matrix.starts, matrix.indices = NULL, NULL
        PyBuffer_Release(&view)
        return X
    data = np.ascontiguousarray(X.data)
    starts = np.ascontiguousarray(X.indptr, np.int64)
    indices = np.ascontiguousarray(X.indices, np.int32)
    matrix.data, matrix.is_double = <const char*>start_of(data, X.dtype), data.itemsize == 8
    matrix.n_rows, matrix.n_columns = X.shape
    matrix.starts = <const int64_t*>start_of(starts, INT64)
    matrix.indices = <const int32_t*>start_of(indices, INT32)
    return data, starts, indices


@cython.final
cdef class MatrixView:
    """A matrix prepared once for many kernel calls."""

    cdef Matrix matrix
    cdef object owner

    def __cinit__(self, X):
        self.owner = view_matrix(X, &self.matrix)


cdef inline double read_number(const char* address, bint is_double) noexcept nogil:
    return (<const double*>address)[0] if is_double else (<const float*>address)[0]


cdef inline double read_stored(const Matrix* matrix, int64_t entry) noexcept nogil:
    return read_number(matrix.data + entry * (8 if matrix.is_double else 4), matrix.is_double)


cdef inline int64_t find_stored(const Matrix* matrix, int64_t column, int32_t row) noexcept nogil:
    """Return the position of a cell among a CSC matrix's entries, or -1."""
    cdef int64_t first = matrix.starts[column], half
    cdef int64_t remaining = matrix.starts[column + 1] - first
    if remaining == 0:
        return -1
    while remaining > 1:
        half = remaining >> 1
        first += half if matrix.indices[first + half] <= row else 0
        remaining -= half
    return first if matrix.indices[first] == row else -1


cdef inline double read_cell(const Matrix* matrix, int64_t row, int64_t column) noexcept nogil:
    """Read one cell of a dense or CSC matrix."""
    cdef int64_t entry
    if matrix.starts == NULL:
        return read_number(
            matrix.data + row * matrix.row_stride + column * matrix.column_stride, matrix.is_double
        )
    entry = find_stored(matrix, column, <int32_t>row)
    return 0.0 if entry < 0 else read_stored(matrix, entry)

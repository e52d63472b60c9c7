# Memory for the kernels. NumPy owns whatever has a known size, so running out is a MemoryError.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport free, realloc

NODE = np.dtype([("payload", np.float64), ("feature", np.int32), ("link", np.uint32)])
cdef object FLOAT64 = np.dtype("f8"), FLOAT32 = np.dtype("f4"), INT64 = np.dtype("i8")
cdef object INT32 = np.dtype("i4"), UINT32 = np.dtype("u4"), UINT8 = np.dtype("u1")

ctypedef fused item_type:
    double
    float
    int64_t
    int32_t
    uint32_t
    int8_t
    uint8_t


cdef const item_type* first_item(const item_type[::1] view, int64_t length) except? NULL:
    """Return the start of a view of this length that the caller keeps alive, or NULL for None."""
    if view is None:
        return NULL
    if view.shape[0] != length:
        raise ValueError(f"a kernel needs {length} items, not {view.shape[0]}")
    return &view[0]


cdef void* start_of(array, dtype) except NULL:
    """Check and open an array that sets its own length, where a memoryview would be too slow.

    A forest has three for each tree, and one row is predicted in a few microseconds.
    """
    cdef Py_buffer view
    if array.dtype is not dtype and array.dtype != dtype:
        raise TypeError(f"a kernel needs {dtype}, not {array.dtype}")
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start


cdef void* allocate(list owner, int64_t n_bytes, bint zeroed=False) except NULL:
    """Return memory that starts on a cache line and lives as long as `owner`."""
    block = (np.zeros if zeroed else np.empty)(n_bytes + 64, np.uint8)
    owner.append(block)
    return start_of_line(start_of(block, UINT8))


cdef struct Growable:
    char* data
    int64_t size        # in bytes, like capacity
    int64_t capacity


cdef inline void* extend(Growable* buffer, int64_t n_bytes) noexcept nogil:
    """Return room for `n_bytes` more at the end, or NULL when memory has run out."""
    cdef int64_t size = buffer.size + n_bytes
    cdef char* moved
    if size > buffer.capacity:
        moved = <char*>realloc(buffer.data, 2 * size)
        if moved == NULL:
            return NULL
        buffer.data, buffer.capacity = moved, 2 * size
    buffer.size = size
    return buffer.data + size - n_bytes


cdef object copy_to_array(const Growable* buffer, dtype):
    array = np.empty(buffer.size // dtype.itemsize, dtype)
    cdef void* target = start_of(array, dtype)
    if buffer.size > 1 << 16:
        with nogil:
            memcpy(target, buffer.data, buffer.size)
    elif buffer.size:
        memcpy(target, buffer.data, buffer.size)
    return array

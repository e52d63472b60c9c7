# Memory for the kernels. NumPy owns whatever has a known size, so running out is a MemoryError.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport free, realloc


cdef void* address_of(array) except? NULL:
    """Return the start of a C-contiguous array that the caller keeps alive, or NULL for None."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start


cdef void* allocate(list owner, int64_t n_bytes, bint zeroed=False) except NULL:
    """Return memory that starts on a cache line and lives as long as `owner`."""
    block = (np.zeros if zeroed else np.empty)(n_bytes + 64, np.uint8)
    owner.append(block)
    return start_of_line(address_of(block))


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
    cdef void* target = address_of(array)
    if buffer.size > 1 << 16:
        with nogil:
            memcpy(target, buffer.data, buffer.size)
    elif buffer.size:
        memcpy(target, buffer.data, buffer.size)
    return array

# Borrow the memory of a column, whichever library holds it, as a chain of chunks.
# Uses: arrow.pxi

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.sequence cimport PySequence_Fast_ITEMS

# How cells are stored. The first six fit float32, and those from AS_TEXT32 on are not numbers.
cdef enum:
    AS_BIT
    AS_INT8
    AS_UINT8
    AS_INT16
    AS_UINT16
    AS_FLOAT32
    AS_INT32
    AS_UINT32
    AS_INT64
    AS_UINT64
    AS_FLOAT64
    AS_TEXT32
    AS_TEXT64
    AS_TEXT_VIEW
    AS_OBJECT

# What cells mean, in the order of FAMILY_NAMES. Each Python object says that for itself.
cdef enum:
    OF_NUMBERS
    OF_DATES
    OF_DURATIONS
    OF_TEXT
    OF_ANYTHING

cdef tuple FAMILY_NAMES = ("numbers", "date-times", "durations", "text")

# By NumPy dtype or Arrow format: the storage, the bytes in a cell, the family, and for times the
# ticks in a second, or 0 for days.
cdef dict CELL_TYPES = {
    b"b": (AS_BIT, 1, OF_NUMBERS, 1),
    b"u": (AS_TEXT32, 4, OF_TEXT, 1),
    b"U": (AS_TEXT64, 8, OF_TEXT, 1),
    b"vu": (AS_TEXT_VIEW, 16, OF_TEXT, 1),
    b"tdD": (AS_INT32, 4, OF_DATES, 0),
    b"tdm": (AS_INT64, 8, OF_DATES, 1000),
    np.dtype(bool): (AS_UINT8, 1, OF_NUMBERS, 1),
    np.dtype(object): (AS_OBJECT, 8, OF_ANYTHING, 1),
}


cdef list_cell_types():
    dtypes = "i1 u1 i2 u2 f4 i4 u4 i8 u8 f8".split()
    for storage, (dtype, letter) in enumerate(zip(dtypes, "cCsSfiIlLg"), AS_INT8):
        entry = storage, int(dtype[1]), OF_NUMBERS, 1
        CELL_TYPES[np.dtype(dtype)] = CELL_TYPES[letter.encode()] = entry
    for unit, rate in [("s", 1), ("ms", 1000), ("us", 1_000_000), ("ns", 1_000_000_000)]:
        date, duration = (AS_INT64, 8, OF_DATES, rate), (AS_INT64, 8, OF_DURATIONS, rate)
        CELL_TYPES[np.dtype(f"M8[{unit}]")] = CELL_TYPES[f"ts{unit[0]}".encode()] = date
        CELL_TYPES[np.dtype(f"m8[{unit}]")] = CELL_TYPES[f"tD{unit[0]}".encode()] = duration
        clock = duration if rate > 1000 else (AS_INT32, 4, OF_DURATIONS, rate)
        CELL_TYPES[f"tt{unit[0]}".encode()] = clock


list_cell_types()
cdef object NUMPY_ARRAY = np.ndarray


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class ColumnChunk:
    """Consecutive cells of a column; `following` has the next ones."""

    cdef int storage, family
    cdef int64_t rate
    cdef Py_ssize_t length, stride
    cdef Py_ssize_t offset  # of the first cell, in `cells` and `valid_bits`
    cdef const char* cells
    cdef const uint8_t* valid_bits  # NULL if every cell is valid
    cdef const char** text_buffers
    cdef ColumnChunk mask  # booleans that mark gaps, or None
    cdef ColumnChunk levels  # if not None, the cells are positions in it, and any other is a gap
    cdef ColumnChunk following
    # One of these keeps the memory alive.
    cdef Py_buffer view
    cdef ArrowArray exported
    cdef tuple objects

    def __dealloc__(self):
        PyBuffer_Release(&self.view)
        if self.exported.release:
            self.exported.release(&self.exported)
        # In a loop, since freeing a long chain by recursion would overflow the stack.
        while self.following is not None:
            self.following.following, self.following = None, self.following.following

    cdef bint set_type(self, key) except -1:
        cdef tuple entry = CELL_TYPES.get(key)
        if entry is not None:
            self.storage, self.stride, self.family, self.rate = entry
        return entry is not None

    cdef inline const char* cell(self, Py_ssize_t row) noexcept nogil:
        return self.cells + (self.offset + row) * self.stride

    cdef inline bint is_gap(self, Py_ssize_t row) noexcept nogil:
        if self.valid_bits:
            return not bit_of(self.valid_bits, self.offset + row)
        return self.mask is not None and self.mask.cell(row)[0]

    cdef inline const char* text(self, Py_ssize_t row, Py_ssize_t* size) noexcept nogil:
        """Return the UTF-8 of a valid cell of Arrow text."""
        cdef const char* cell = self.cell(row)
        cdef const ArrowView* view = <const ArrowView*>cell
        if self.storage == AS_TEXT32:
            size[0] = (<const int32_t*>cell)[1] - (<const int32_t*>cell)[0]
            return self.text_buffers[0] + (<const int32_t*>cell)[0]
        if self.storage == AS_TEXT64:
            size[0] = (<const int64_t*>cell)[1] - (<const int64_t*>cell)[0]
            return self.text_buffers[0] + (<const int64_t*>cell)[0]
        size[0] = view.size
        return cell + 4 if view.size <= 12 else self.text_buffers[view.buffer] + view.offset


cdef inline object object_in(ColumnChunk chunk, Py_ssize_t row):
    cdef PyObject* cell = (<PyObject**>chunk.cell(row))[0]
    return <object>cell if cell else None


cdef inline bint bit_of(const uint8_t* bits, Py_ssize_t at) noexcept nogil:
    return bits[at >> 3] >> (at & 7) & 1


cpdef ColumnChunk open_cells(values, mask=None, ColumnChunk levels=None):
    """Open a list or a 1-D array; return None for anything else, or a type not in CELL_TYPES."""
    cdef ColumnChunk chunk = ColumnChunk.__new__(ColumnChunk)
    if type(values) is NUMPY_ARRAY:
        if not chunk.set_type(values.dtype):
            return None
        PyObject_GetBuffer(values, &chunk.view, PyBUF_STRIDES)
        if chunk.view.ndim != 1:
            return None
        chunk.cells = <const char*>chunk.view.buf
        chunk.length, chunk.stride = chunk.view.shape[0], chunk.view.strides[0]
        if (<size_t>chunk.cells | chunk.stride) % chunk.view.itemsize:
            return open_cells(values.copy(), mask, levels)  # aligned
    elif type(values) is list or type(values) is tuple:
        chunk.objects = tuple(values)
        chunk.cells = <const char*>PySequence_Fast_ITEMS(chunk.objects)
        chunk.storage, chunk.family = AS_OBJECT, OF_ANYTHING
        chunk.length, chunk.stride = len(chunk.objects), sizeof(void*)
    else:
        return None
    if mask is not None:
        chunk.mask = open_cells(mask)
        if chunk.mask is None or chunk.mask.length != chunk.length:
            raise ValueError("the mask does not match the values")
    if levels is not None and (levels.following is not None or levels.levels is not None):
        return None
    chunk.levels = levels
    return chunk


def open_arrow(column):
    """Open whatever has `__arrow_c_stream__`; return None for a type not in CELL_TYPES."""
    capsule = column.__arrow_c_stream__()
    stream = <ArrowArrayStream*>PyCapsule_GetPointer(capsule, "arrow_array_stream")
    cdef ArrowSchema schema
    cdef ColumnChunk first = None, last = None, chunk
    if stream.get_schema(stream, &schema):
        return None
    try:
        while True:
            chunk = ColumnChunk.__new__(ColumnChunk)
            if stream.get_next(stream, &chunk.exported):
                return None
            if not chunk.exported.release:
                return first
            if not describe_chunk(chunk, &schema, &chunk.exported):
                return None
            if last is None:
                first = chunk
            else:
                last.following = chunk
            last = chunk
    finally:
        schema.release(&schema)


cdef bint describe_chunk(ColumnChunk chunk, ArrowSchema* schema, ArrowArray* array) except -1:
    # A time zone follows the first three letters, and changes nothing: times are stored in UTC.
    cdef bytes key = schema.format
    # Metadata marks an extension type, such as a period, or else one of Polars' categoricals.
    if not chunk.set_type(key[:3]) or (schema.metadata and not schema.dictionary):
        return False
    chunk.length, chunk.offset = array.length, array.offset
    chunk.valid_bits = <const uint8_t*>array.buffers[0] if array.null_count else NULL
    chunk.cells, chunk.text_buffers = array.buffers[1], array.buffers + 2
    if not schema.dictionary:
        return True
    chunk.levels = ColumnChunk.__new__(ColumnChunk)
    if schema.dictionary.dictionary:
        return False
    return describe_chunk(chunk.levels, schema.dictionary, array.dictionary)


cdef Py_ssize_t count_cells(ColumnChunk chunk) noexcept:
    cdef Py_ssize_t count = 0
    while chunk is not None:
        count += chunk.length
        chunk = chunk.following
    return count


ctypedef fused stored_number:
    int8_t
    uint8_t
    short
    uint16_t
    float
    int32_t
    uint32_t
    int64_t
    uint64_t
    double


cdef inline void widen_cells(
    const stored_number* cells, Py_ssize_t stride, Py_ssize_t count, double_out out
) noexcept nogil:
    cdef Py_ssize_t i
    if stride == sizeof(stored_number):
        for i in range(count):
            out[i] = <double>cells[i]
    else:
        for i in range(count):
            out[i] = <double>(<const stored_number*>(<const char*>cells + i * stride))[0]


cdef void load_stored(
    ColumnChunk chunk, Py_ssize_t start, Py_ssize_t count, double* out
) noexcept nogil:
    """Copy cells that are stored as numbers, whatever they mean and whether or not valid."""
    cdef const char* cells = chunk.cell(start)
    cdef Py_ssize_t i
    if chunk.storage == AS_BIT:
        for i in range(count):
            out[i] = bit_of(<const uint8_t*>chunk.cells, chunk.offset + start + i)
    elif chunk.storage == AS_INT8:
        widen_cells(<const int8_t*>cells, chunk.stride, count, out)
    elif chunk.storage == AS_UINT8:
        widen_cells(<const uint8_t*>cells, chunk.stride, count, out)
    elif chunk.storage == AS_INT16:
        widen_cells(<const short*>cells, chunk.stride, count, out)
    elif chunk.storage == AS_UINT16:
        widen_cells(<const uint16_t*>cells, chunk.stride, count, out)
    elif chunk.storage == AS_FLOAT32:
        widen_cells(<const float*>cells, chunk.stride, count, out)
    elif chunk.storage == AS_INT32:
        widen_cells(<const int32_t*>cells, chunk.stride, count, out)
    elif chunk.storage == AS_UINT32:
        widen_cells(<const uint32_t*>cells, chunk.stride, count, out)
    elif chunk.storage == AS_INT64:
        widen_cells(<const int64_t*>cells, chunk.stride, count, out)
    elif chunk.storage == AS_UINT64:
        widen_cells(<const uint64_t*>cells, chunk.stride, count, out)
    else:
        widen_cells(<const double*>cells, chunk.stride, count, out)


cdef void blank_gaps(
    ColumnChunk chunk, Py_ssize_t start, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    if chunk.valid_bits or chunk.mask is not None:
        for i in range(count):
            if chunk.is_gap(start + i):
                out[i] = NAN

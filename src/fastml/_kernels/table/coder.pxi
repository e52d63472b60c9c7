# Write a column into the matrix that a model reads.
# Uses: chunks.pxi, dates.pxi, outlines.pxi, texts.pxi

from cpython.buffer cimport PyBUF_F_CONTIGUOUS, PyBUF_WRITABLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.unicode cimport PyUnicode_AsUTF8AndSize

cdef enum:
    CELLS_AT_ONCE = 512
    CELLS_WITHOUT_GIL = 4096
    FLOAT32_INTEGERS = 16777216  # every integer up to this size is a float32

# What came of loading some cells, as bits.
cdef enum:
    SOME_REFUSED = 1
    SOME_NO_LEVEL = 2


@cython.final
cdef class Coder:
    """Converts the cells that plainly have a column's type, and refuses all others.

    `family` is one of FAMILY_NAMES. A category has `levels`, a `LevelIndex` of text or of numbers
    that float64 holds, and `unknown` for any other value.
    """

    cdef int family
    cdef Origin origin
    cdef bint has_origin
    cdef object levels
    cdef TextTable table  # a number is looked up by the bytes of its float64
    cdef const double[::1] codes  # of the table's entries
    cdef double unknown

    def __cinit__(self, family, origin=0, levels=None, double unknown=NAN):
        self.family, self.levels, self.unknown = FAMILY_NAMES.index(family), levels, unknown
        self.origin, self.has_origin = Origin(origin >> 32, origin & 0xFFFFFFFF), origin != 0
        if levels is not None:
            if self.family == OF_TEXT:
                keys = [text.encode(errors="surrogatepass") for text in levels.codes]
            else:
                keys = (np.array(list(levels.codes), np.float64) + 0.0).view("V8").tolist()
            self.table = TextTable(keys)
            self.codes = np.array(list(levels.codes.values()), np.float64)

    cdef int load(
        self, ColumnChunk chunk, Py_ssize_t start, Py_ssize_t count, double* out
    ) noexcept nogil:
        """Convert cells of a chunk that has no levels."""
        cdef Py_ssize_t i, size
        cdef const char* text
        cdef int outcome = 0
        if chunk.storage == AS_OBJECT:
            outcome = self.load_objects(chunk, start, count, out)
        elif chunk.family == OF_TEXT and self.family == OF_DATES:
            outcome = self.load_dates_in_text(chunk, start, count, out)
        elif chunk.family == OF_TEXT:
            for i in range(count):
                if not chunk.is_gap(start + i):
                    text = chunk.text(start + i, &size)
                    outcome |= self.load_text(text, size, out + i)
        elif chunk.family != self.family:
            return SOME_REFUSED
        elif self.family != OF_NUMBERS:
            self.load_times(chunk, start, count, out)
        else:
            load_stored(chunk, start, count, out)
            if self.has_origin:
                self.subtract_origin(chunk, start, count, out)
        blank_gaps(chunk, start, count, out)
        if self.family == OF_NUMBERS and self.table is not None and not outcome:
            self.look_up_numbers(count, out)
        return outcome

    cdef inline int load_text(self, const char* text, Py_ssize_t size, double* out) noexcept nogil:
        cdef int32_t code
        if self.family == OF_TEXT and self.table is not None:
            code = self.table.find(text, size)
            out[0] = code if code >= 0 else NO_LEVEL
            return 0 if code >= 0 else SOME_NO_LEVEL
        return SOME_REFUSED

    cdef int load_dates_in_text(
        self, ColumnChunk chunk, Py_ssize_t start, Py_ssize_t count, double* out
    ) noexcept with gil:
        cdef Py_ssize_t i, size
        cdef const char* text
        try:
            for i in range(count):
                if not chunk.is_gap(start + i):
                    text = chunk.text(start + i, &size)
                    out[i] = seconds_of_iso_text(text, size, self.origin)
        except Exception:  # the general reader knows more spellings
            return SOME_REFUSED
        return 0

    cdef int load_objects(
        self, ColumnChunk chunk, Py_ssize_t start, Py_ssize_t count, double* out
    ) noexcept with gil:
        cdef Py_ssize_t i, size
        cdef const char* text
        cdef int outcome = 0, overflows = 0
        cdef bint takes_numbers = self.family == OF_NUMBERS and not self.has_origin
        try:
            for i in range(count):
                cell = object_in(chunk, start + i)
                if isinstance(cell, str):
                    text = PyUnicode_AsUTF8AndSize(cell, &size)
                    if self.family == OF_DATES:
                        out[i] = seconds_of_iso_text(text, size, self.origin)
                    else:
                        outcome |= self.load_text(text, size, out + i)
                elif cell is None or (isinstance(cell, float) and (takes_numbers or cell != cell)):
                    out[i] = NAN if cell is None else cell
                elif isinstance(cell, int) and takes_numbers:
                    out[i] = <double>PyLong_AsLongLongAndOverflow(cell, &overflows)
                    outcome |= SOME_REFUSED if overflows else 0
                elif self.family == OF_DATES and py_datetime.PyDate_Check(cell):
                    out[i] = seconds_of_date(cell, self.origin) if cell == cell else NAN
                else:
                    return SOME_REFUSED
        except Exception:  # such as half of a surrogate pair; the general reader deals with it
            return SOME_REFUSED
        return outcome

    cdef void load_times(
        self, ColumnChunk chunk, Py_ssize_t start, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef int64_t ticks
        for i in range(count):
            if chunk.storage == AS_INT64:
                ticks = (<const int64_t*>chunk.cell(start + i))[0]
            else:
                ticks = (<const int32_t*>chunk.cell(start + i))[0]
            if chunk.rate:
                out[i] = seconds_of_ticks(ticks, chunk.rate, self.origin)
            else:
                out[i] = seconds_of_ticks(86400 * ticks, 1, self.origin)

    cdef void subtract_origin(
        self, ColumnChunk chunk, Py_ssize_t start, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef double rounded = self.origin.high * 4294967296.0 + self.origin.low
        cdef double rest = (self.origin.high * 4294967296.0 - rounded) + self.origin.low
        cdef uint64_t bits
        cdef Py_ssize_t i
        for i in range(count):
            if chunk.storage == AS_INT64 or chunk.storage == AS_UINT64:
                bits = (<const uint64_t*>chunk.cell(start + i))[0]
                high = <int64_t>bits >> 32 if chunk.storage == AS_INT64 else <int64_t>(bits >> 32)
                out[i] = less_origin(high, <uint32_t>bits, self.origin)
            else:
                out[i] = (out[i] - rounded) - rest

    cdef void look_up_numbers(self, Py_ssize_t count, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef int32_t entry
        cdef double value
        for i in range(count):
            value = out[i] + 0.0  # which turns -0.0 into 0.0
            if value == value:
                entry = self.table.find(<const char*>&value, sizeof(double))
                out[i] = self.codes[entry] if entry >= 0 else self.unknown

    cdef int load_coded(
        self, ColumnChunk chunk, Py_ssize_t start, Py_ssize_t count, const double* by_level,
        double* out,
    ) noexcept nogil:
        """Convert cells that point to levels; `by_level` has those converted, or is NULL."""
        cdef Py_ssize_t i
        cdef int outcome = 0
        cdef double n_levels = chunk.levels.length
        load_stored(chunk, start, count, out)
        blank_gaps(chunk, start, count, out)
        for i in range(count):
            if not 0 <= out[i] < n_levels:
                out[i] = NAN
            elif by_level:
                out[i] = by_level[<Py_ssize_t>out[i]]
            else:
                outcome |= self.load(chunk.levels, <Py_ssize_t>out[i], 1, out + i)
        return outcome

    cdef int write_blocks(
        self, ColumnChunk chunk, const double* by_level, real* out
    ) noexcept nogil:
        cdef double block[CELLS_AT_ONCE]
        cdef Py_ssize_t i, count, start = 0
        cdef int outcome = 0
        cdef double* loaded
        while start < chunk.length and not outcome & SOME_REFUSED:
            count = min(<Py_ssize_t>CELLS_AT_ONCE, chunk.length - start)
            loaded = <double*>(out + start) if real is double else block
            if chunk.levels is None:
                outcome |= self.load(chunk, start, count, loaded)
            else:
                outcome |= self.load_coded(chunk, start, count, by_level, loaded)
            if real is float:
                for i in range(count):
                    out[start + i] = <float>block[i]
            start += count
        return outcome

    cdef bint write_chunk(self, ColumnChunk chunk, real* out) except -1:
        cdef ColumnChunk levels = chunk.levels
        cdef double* by_level = NULL
        cdef int outcome = 0
        if levels is not None and levels.length < chunk.length:
            room = bytearray(sizeof(double) * (levels.length + 1))
            by_level = <double*><char*>room
            outcome, levels = self.load(levels, 0, levels.length, by_level), None
        has_objects = (chunk if levels is None else levels).storage == AS_OBJECT
        if has_objects or chunk.length < CELLS_WITHOUT_GIL:
            outcome |= self.write_blocks(chunk, by_level, out)
        else:
            with nogil:
                outcome |= self.write_blocks(chunk, by_level, out)
        if outcome == SOME_NO_LEVEL:
            self.match_the_rest(chunk, out)
        return not outcome & SOME_REFUSED

    cdef int match_the_rest(self, ColumnChunk chunk, real* out) except -1:
        """Settle the texts that are no level as they stand."""
        cdef Respellings respellings = Respellings(self.levels)
        cdef ColumnChunk texts = chunk if chunk.levels is None else chunk.levels
        cdef Py_ssize_t row, at, size
        cdef double position
        cdef const char* text
        for row in range(chunk.length):
            if out[row] != NO_LEVEL:
                continue
            at, cell = row, None
            if chunk.levels is not None:
                load_stored(chunk, row, 1, &position)
                at = <Py_ssize_t>position
            if texts.storage == AS_OBJECT:
                cell = object_in(texts, at)
                text = PyUnicode_AsUTF8AndSize(cell, &size)
            else:
                text = texts.text(at, &size)
            out[row] = <real>self.seen_as(respellings.match(text, size))
        return 0

    cdef inline double seen_as(self, Py_ssize_t code) noexcept:
        """Return what the model sees for a code from `LevelIndex`."""
        return code if code >= 0 else self.unknown if code == NO_LEVEL else NAN


def write_column(matrix, list coders, list columns, Py_ssize_t position):
    """Fill one column of a column-major float matrix. Return True if its coder refuses a cell."""
    if not 0 <= position < len(coders) == len(columns):
        raise IndexError(position)
    cdef Coder coder = <Coder?>coders[position]
    cdef ColumnChunk chunk = <ColumnChunk?>columns[position]
    cdef Py_buffer view
    cdef char* out
    cdef bint is_done = True
    PyObject_GetBuffer(matrix, &view, PyBUF_F_CONTIGUOUS | PyBUF_WRITABLE)
    try:
        if view.ndim != 2 or view.itemsize < 4 or view.shape[1] != len(coders):
            raise ValueError("the matrix does not have a column for each coder")
        if count_cells(chunk) != view.shape[0]:
            raise ValueError("the column's length is not the table's")
        out = <char*>view.buf + position * view.shape[0] * view.itemsize
        while chunk is not None and is_done:
            if view.itemsize == 4:
                is_done = coder.write_chunk(chunk, <float*>out)
            else:
                is_done = coder.write_chunk(chunk, <double*>out)
            out, chunk = out + chunk.length * view.itemsize, chunk.following
        return not is_done
    finally:
        PyBuffer_Release(&view)


def write_row(list coders, dict record, list names):
    """Return the matrix of a dict of single values, or None if any is absent or refused."""
    cdef list cells = [record.get(name, record) for name in names]  # every coder refuses a dict
    cells = [cell[0] if type(cell) is list and len(cell) == 1 else cell for cell in cells]
    cdef ColumnChunk chunk = open_cells(cells)
    matrix = np.empty((1, len(cells)))
    cdef ColumnChunk row = open_cells(matrix[0])
    cdef double* out = <double*>row.cells
    cdef Py_ssize_t at
    cdef Coder coder
    for at, (coder, cell) in enumerate(zip(coders, cells)):
        outcome = coder.load(chunk, at, 1, out + at)
        if outcome == SOME_NO_LEVEL:
            out[at] = coder.seen_as(coder.levels.match_text(str.__str__(cell)))
        elif outcome:
            return None
    return matrix


def are_float32(list columns):
    """Tell whether these columns' types, or for integers their values, all fit float32."""
    cdef double block[CELLS_AT_ONCE]
    cdef Py_ssize_t i, start, count
    cdef bint is_large = False
    cdef ColumnChunk chunk
    for chunk in columns:
        if chunk is None or chunk.levels is not None:
            return False
        if chunk.family != OF_NUMBERS or chunk.storage == AS_FLOAT64:
            return False
    for chunk in columns:
        while chunk is not None and chunk.storage > AS_FLOAT32:
            for start in range(0, chunk.length, CELLS_AT_ONCE):
                count = min(<Py_ssize_t>CELLS_AT_ONCE, chunk.length - start)
                load_stored(chunk, start, count, block)
                blank_gaps(chunk, start, count, block)
                for i in range(count):
                    is_large |= fabs(block[i]) > FLOAT32_INTEGERS
                if is_large:
                    return False
            chunk = chunk.following
    return True

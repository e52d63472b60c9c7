# Look up text by its bytes, without making a Python string of it.
# Uses: chunks.pxi

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp

# Python draws this anew in each process, so no file can be made of texts that collide.
cdef uint64_t TEXT_SEED = <uint64_t><Py_ssize_t>hash("fastml")


# `head` and `tail` hold all of a text of up to 16 bytes, so only longer ones are compared.
cdef struct TextKey:
    uint64_t head
    uint64_t tail
    const char* text
    uint32_t size
    int32_t number  # the text's code plus one; 0 in an empty slot


cdef inline uint64_t bytes_at(const char* text, size_t size) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, text, size)
    return word


cdef inline TextKey key_of_text(const char* text, Py_ssize_t size) noexcept nogil:
    cdef TextKey key = TextKey(0, 0, text, <uint32_t>size, 0)
    if size >= 8:
        key.head, key.tail = bytes_at(text, 8), bytes_at(text + size - 8, 8)
    elif size >= 4:
        key.head, key.tail = bytes_at(text, 4), bytes_at(text + size - 4, 4)
    elif size:
        key.head = bytes_at(text, 1) << 8 | bytes_at(text + size // 2, 1)
        key.tail = bytes_at(text + size - 1, 1)
    return key


cdef inline uint64_t stir_in(uint64_t state, uint64_t word) noexcept nogil:
    state = (state ^ word) * 0x9E3779B97F4A7C15ULL
    return state ^ state >> 32


@cython.final
cdef class TextTable:
    """A hash table, with linear probing, that numbers texts as they come. It borrows them."""

    cdef TextKey* slots
    cdef size_t n_slots
    cdef int32_t count
    cdef list held

    def __cinit__(self, list texts):
        """Start with these distinct `bytes`."""
        self.held, self.n_slots = texts, 16
        self.slots = <TextKey*>calloc(self.n_slots, sizeof(TextKey))
        if not self.slots:
            raise MemoryError
        for text in texts:
            self.add(<bytes?>text, len(text))

    def __dealloc__(self):
        free(self.slots)

    cdef inline TextKey* slot_of(self, TextKey key) noexcept nogil:
        """Return the slot that has the text, or the empty one where it belongs."""
        cdef uint64_t state = stir_in(TEXT_SEED + key.size, key.head)
        cdef size_t at = 8
        cdef TextKey* slot
        while at + 8 < key.size:
            state = stir_in(state, bytes_at(key.text + at, 8))
            at += 8
        at = stir_in(stir_in(state, key.tail), 0)
        while True:
            slot = self.slots + (at & (self.n_slots - 1))
            if not slot.number:
                return slot
            if slot.head == key.head and slot.tail == key.tail and slot.size == key.size:
                if key.size <= 16 or not memcmp(slot.text + 8, key.text + 8, key.size - 16):
                    return slot
            at += 1

    cdef inline int32_t find(self, const char* text, Py_ssize_t size) noexcept nogil:
        """Return a text's code, or -1."""
        return self.slot_of(key_of_text(text, size)).number - 1

    cdef inline int32_t add(self, const char* text, Py_ssize_t size) except -1 nogil:
        """Return a text's code, which is the next one if the text is new."""
        cdef TextKey key = key_of_text(text, size)
        cdef TextKey* slot = self.slot_of(key)
        if slot.number:
            return slot.number - 1
        self.count += 1
        key.number = self.count
        slot[0] = key
        # A small table is kept emptier, since each collision is a mispredicted branch.
        if (8 if self.n_slots < 8192 else 2) * <size_t>self.count > self.n_slots:
            self.double_slots()
        return self.count - 1

    cdef int double_slots(self) except -1 nogil:
        cdef TextKey* old = self.slots
        cdef TextKey* wider = <TextKey*>calloc(2 * self.n_slots, sizeof(TextKey))
        cdef size_t at
        if not wider or self.count > INT32_MAX // 2:
            free(wider)
            raise MemoryError
        self.slots, self.n_slots = wider, 2 * self.n_slots
        for at in range(self.n_slots // 2):
            if old[at].number:
                self.slot_of(old[at])[0] = old[at]
        free(old)
        return 0


def number_texts(ColumnChunk column):
    """Do for Arrow text as `number_objects` does for objects; a null has the code -1."""
    codes = np.empty(count_cells(column), np.intp)
    cdef Py_ssize_t[::1] codes_out = codes
    cdef TextTable table = TextTable([])
    cdef ColumnChunk chunk = column
    cdef Py_ssize_t row, size, done = 0
    cdef const char* text
    cdef TextKey key
    while chunk is not None:
        if chunk.family != OF_TEXT:
            raise TypeError("the column is not text")
        with nogil:
            for row in range(chunk.length):
                if chunk.is_gap(row):
                    codes_out[done + row] = -1
                else:
                    text = chunk.text(row, &size)
                    codes_out[done + row] = table.add(text, size)
        done, chunk = done + chunk.length, chunk.following
    cdef list distinct = [None] * table.count
    for row in range(<Py_ssize_t>table.n_slots):
        key = table.slots[row]
        if key.number:
            distinct[key.number - 1] = PyUnicode_DecodeUTF8(key.text, key.size, NULL)
    return codes, distinct

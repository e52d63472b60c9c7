# Tell at a glance that a text is no respelling of a level, which Python is slow to rule out.
# Uses: texts.pxi
#
# A text's outline is its letters and digits, in lower case. Every respelling of a word shares it.

from cpython.unicode cimport PyUnicode_DecodeUTF8

from unicodedata import normalize

cdef enum:
    LONGEST_OUTLINE = 256
    NO_LEVEL = -2  # `UNSEEN`; it stands in the matrix until such a text has been looked into


cdef struct Outline:
    Py_ssize_t size
    Py_ssize_t n_digits
    bint is_ascii
    char text[LONGEST_OUTLINE]


cdef inline void trace_bytes(const char* text, Py_ssize_t size, Outline* outline) noexcept nogil:
    cdef Py_ssize_t i, length = 0, n_digits = 0
    cdef uint8_t byte, all_bytes = 0
    cdef bint is_letter, is_digit
    for i in range(size):
        byte = text[i]
        is_letter, is_digit = <uint8_t>((byte | 32) - c"a") < 26, <uint8_t>(byte - c"0") < 10
        n_digits, all_bytes = n_digits + is_digit, all_bytes | byte
        if length < LONGEST_OUTLINE:
            outline.text[length] = byte | 32 * is_letter
            length += is_letter | is_digit | byte >> 7
    outline.size, outline.n_digits, outline.is_ascii = length, n_digits, all_bytes < 128


cdef int trace_text(str text, Outline* outline) except -1:
    """Beyond ASCII, Python knows the cases and the spaces. Dashes go, since they mark a gap."""
    cdef str folded = "".join(normalize("NFC", text).casefold().split())
    cdef bytes data = folded.replace("–", "").replace("—", "").encode("utf-8", "surrogatepass")
    trace_bytes(data, len(data), outline)
    return 0


def table_of_outlines(texts):
    """Return the table of the distinct outlines of these texts."""
    cdef Outline outline
    cdef set found = set()
    for text in texts:
        trace_text(text, &outline)
        found.add(outline.text[:outline.size])
    return TextTable(list(found))


cdef inline bint has_code_letter(Outline* outline) noexcept nogil:
    """Find one or two of the letters a to f between digits, as in a hash, but not an exponent."""
    cdef const char* text = outline.text
    cdef Py_ssize_t i, digit = -9  # where the last one was
    for i in range(outline.size):
        if c"0" <= text[i] <= c"9":
            if i - digit == 3 or (i - digit == 2 and text[i - 1] != c"e"):
                if c"a" <= text[digit + 1] <= c"f" and c"a" <= text[i - 1] <= c"f":
                    return True
            digit = i
    return False


@cython.final
cdef class Respellings:
    """Matches the texts of one chunk that are no level of a `LevelIndex` as they stand."""

    cdef object levels
    cdef TextTable outlines  # of the levels, the integers that they spell, and words for a gap
    cdef bint has_values  # some level spells a number or a date, which has many outlines
    cdef dict known

    def __cinit__(self, levels):
        self.levels, self.known = levels, {}
        self.outlines, self.has_values = levels.outlines, levels.has_values

    cdef Py_ssize_t match(self, const char* data, Py_ssize_t size) except? -3:
        """Return what `LevelIndex.match_text` would."""
        cdef Outline outline
        trace_bytes(data, size, &outline)
        cdef bint is_integer = 0 < outline.n_digits == size <= 15 and data[0] != c"0"
        cdef bint may_be_value = self.has_values and outline.n_digits and not is_integer
        if outline.is_ascii and (not may_be_value or has_code_letter(&outline)):
            if self.outlines.find(outline.text, outline.size) < 0:
                return NO_LEVEL
        text = PyUnicode_DecodeUTF8(data, size, NULL)
        if (code := self.known.get(text)) is None:
            is_new = False
            if not outline.is_ascii and not self.has_values:
                trace_text(text, &outline)
                is_new = self.outlines.find(outline.text, outline.size) < 0
            code = self.known[text] = NO_LEVEL if is_new else self.levels.match_text(text)
        return code

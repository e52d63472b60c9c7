# Turn dates into seconds since 1970 UTC, less a column's origin.

from cpython cimport datetime as py_datetime
from libc.stdint cimport INT64_MIN

py_datetime.import_datetime()


# A whole number of up to 65 bits, as high × 2³² + low.
cdef struct Origin:
    double high
    double low


cdef inline double less_origin(int64_t high, uint32_t low, Origin origin) noexcept nogil:
    # Each half of the difference is exact, so the result is rounded once.
    return (<double>high - origin.high) * 4294967296.0 + (<double>low - origin.low)


cdef inline double seconds_of_ticks(int64_t ticks, int64_t rate, Origin origin) noexcept nogil:
    """Whole seconds and the rest are converted apart, so that every unit gives the same bits."""
    cdef int64_t seconds = ticks // rate, rest = ticks % rate
    if rest < 0:
        seconds, rest = seconds - 1, rest + rate
    cdef double whole = less_origin(seconds >> 32, <uint32_t>seconds, origin)
    return NAN if ticks == INT64_MIN else whole + <double>rest / <double>rate


cdef inline int64_t seconds_of_day(int year, int month, int day) noexcept nogil:
    # Years start in March here, so that a leap day comes last.
    year -= month < 3
    day += (153 * ((month + 9) % 12) + 2) // 5
    return 86400 * <int64_t>(365 * year + year // 4 - year // 100 + year // 400 + day - 719469)


cdef double seconds_of_date(date, Origin origin) except? -1:
    """Read a `datetime.date` or a `datetime.datetime`; pandas' subclass adds nanoseconds."""
    cdef int64_t nanoseconds = 0, seconds = seconds_of_day(
        py_datetime.date_year(date), py_datetime.date_month(date), py_datetime.date_day(date)
    )
    if py_datetime.PyDateTime_Check(date):
        seconds += 3600 * py_datetime.datetime_hour(date) + 60 * py_datetime.datetime_minute(date)
        seconds += py_datetime.datetime_second(date)
        nanoseconds = 1000 * py_datetime.datetime_microsecond(date)
        if not py_datetime.PyDateTime_CheckExact(date):
            nanoseconds += getattr(date, "nanosecond", 0)
        if (offset := date.utcoffset()) is not None:
            seconds -= 86400 * offset.days + offset.seconds
    return seconds_of_ticks(seconds, 1, origin) + nanoseconds / 1e9


cdef inline int two_digits(const char* text) noexcept nogil:
    """Return their value, or 10,000, which no part of a date can be, if they are not digits."""
    cdef uint8_t tens = text[0] - c"0", units = text[1] - c"0"
    return 10 * tens + units if tens < 10 and units < 10 else 10000


cdef bint read_iso_text(
    const char* text, Py_ssize_t size, Origin origin, double* out
) noexcept nogil:
    """Read 2024-01-31, with any time such as T14:30:00.25+01:00, as programs write it.

    Return False for all else, which Python's own parser then judges.
    """
    if size < 10 or text[4] != c"-" or text[7] != c"-":
        return False
    cdef int year = 100 * two_digits(text) + two_digits(text + 2)
    cdef int month = two_digits(text + 5), day = two_digits(text + 8)
    if not (1 <= year <= 9999 and 1 <= month <= 12 and 1 <= day <= 31):
        return False
    cdef int64_t seconds = seconds_of_day(year, month, day), microseconds = 0, step = 100000
    if day > 28 and month < 12 and seconds >= seconds_of_day(year, month + 1, 1):
        return False
    cdef Py_ssize_t at = 10
    if size >= 16 and (text[10] == c"T" or text[10] == c" ") and is_clock(text + 11):
        seconds, at = seconds + seconds_of_clock(text + 11), 16
        if size >= 19 and text[16] == c":" and two_digits(text + 17) < 60:
            seconds, at = seconds + two_digits(text + 17), 19
            if size > 20 and text[19] == c"." and c"0" <= text[20] <= c"9":
                at = 20
                while at < size and c"0" <= text[at] <= c"9":
                    microseconds, step = microseconds + step * (text[at] - c"0"), step // 10
                    at += 1
        if at + 1 == size and text[at] == c"Z":
            at = size
        elif at + 6 == size and (text[at] == c"+" or text[at] == c"-") and is_clock(text + at + 1):
            seconds += seconds_of_clock(text + at + 1) * (1 if text[at] == c"-" else -1)
            at = size
    out[0] = seconds_of_ticks(seconds, 1, origin) + microseconds / 1e6
    return at == size


cdef inline bint is_clock(const char* text) noexcept nogil:
    return two_digits(text) < 24 and text[2] == c":" and two_digits(text + 3) < 60


cdef inline int seconds_of_clock(const char* text) noexcept nogil:
    return 3600 * two_digits(text) + 60 * two_digits(text + 3)

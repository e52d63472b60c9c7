# Turn dates into seconds since 1970 UTC, less a column's origin.

from cpython cimport datetime as py_datetime
from libc.stdint cimport INT64_MIN

py_datetime.import_datetime()
cdef object parse_iso = py_datetime.datetime.fromisoformat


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


cdef double seconds_of_iso_text(const char* text, Py_ssize_t size, Origin origin) except? -1:
    """Read 2024-01-31, with any time and offset; other spellings raise a ValueError."""
    if size == 0:
        return NAN
    if size < 10 or text[4] != c"-" or text[7] != c"-":
        raise ValueError
    return seconds_of_date(parse_iso(text[:size].decode()), origin)

"""What one piece of text could mean. Where spellings clash, it has two readings."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from math import nan
from typing import NamedTuple

# These mean "no value" in any column. In a text column only these do: "None" and "-" can be names.
GAP_MARKS = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "<NA>", r"\N", "?"}
)
GAP_WORDS = (
    *("", "na", "n/a", "#na", "#n/a", "n.a.", "#nv", "<na>", "nan", "nat", "null", r"\n", "?"),
    *("none", "nil", "missing", "(null)", "(blank)", ".", ".."),
)
GAP_PATTERN = "|".join([*map(re.escape, GAP_WORDS), "[-–—]+"])
TRUTHS = {
    **dict.fromkeys(["true", "yes", "t", "y"], 1.0),
    **dict.fromkeys(["false", "no", "f", "n"], 0.0),
}

# Patterns are compiled on first use, by the cache in `re`: most programs need none of them.
_CURRENCY_CODES = "USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK"
_CURRENCY = rf"(?:[A-Z]{{0,2}}\$|[€£¥₹₩₽₺₪฿]|(?:{_CURRENCY_CODES}|kr\.?) )"
_DECORATED = (
    rf"([-+]?) ?({_CURRENCY}?) ?([-+]?)([.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)([eE][-+]?[0-9]+)?"
    r"(-?) ?((?:[^\W\d_]|[%‰°$€£¥₹₩₽₺₪฿/])(?:[^\W\d_]|[$/.]){0,11}[23]?)?"
)
_GROUPED = r"[1-9][0-9]{0,2}(?:(?:[%s][0-9]{3})+|(?:,[0-9]{2})+,[0-9]{3})"  # also Indian 12,34,567
_WITH_POINT = rf"""(?:[0-9]*|{_GROUPED % ",' "})(?:\.[0-9]*)?"""
_WITH_COMMA = r"(?:[0-9]*|[1-9][0-9]{0,2}(?:[.' ][0-9]{3})+)(?:,[0-9]+)?"
_SAME_UNITS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥"} | {
    unit: unit + "s" for unit in ("year", "month", "week", "day", "hour", "minute", "mile")
}

_CLOCK = r"(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?([ap]m)?"
_DOTTED_CLOCK = r"([01]?\d|2[0-4])\.([0-5]\d)\.([0-5]\d)()"
_WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun"
_MOMENT = (
    rf"(?=.*\d)(?:(?:{_WEEKDAYS})[a-z]*,? )?(?P<day>.{{5,22}}?)"
    rf"(?:(?:t|,? +)(?P<clock>{_CLOCK}|{_DOTTED_CLOCK}) ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?"
)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTHS.split(), start=1)
    for length in (3, 4, len(name))
}
_NAME, _DAY = f"({'|'.join(_MONTH_NUMBERS)})", r"(0?[1-9]|[12]\d|3[01])(?:st|nd|rd|th)?"
_MONTH, _YEAR, _MARK, _SPACE = r"(0?\d|1[0-2])", r"(\d\d|\d{4})", r"(?:\. |[-/.])", r"[,.]?[-/. ]"
# Each way to write a day, with the strptime formats of its parts: two where the order is open.
_DAY_FORMATS = {
    rf"(\d{{4}}){_MARK}{_MONTH}{_MARK}(\d\d?)": ["%Y %m %d"],
    rf"(\d{{4}}){_SPACE}{_NAME}{_SPACE}{_DAY}": ["%Y %m %d"],
    rf"{_DAY}{_SPACE}{_NAME}{_SPACE}{_YEAR}": ["%d %m %Y"],
    rf"{_NAME}{_SPACE}{_DAY}{_SPACE}{_YEAR}": ["%m %d %Y"],
    rf"{_DAY}-{_DAY}-\d\d": [],  # 24-01-15 may begin or end with its year
    # 1.2.10 is likelier to be a version.
    rf"(?!(?:\d\.\d\d?|\d\d\.\d)\.\d\d$){_DAY}{_MARK}{_DAY}{_MARK}{_YEAR}": [
        "%d %m %Y",
        "%m %d %Y",
    ],
    rf"{_NAME}(?:[-/]|{_SPACE}(?=\d{{4}})){_YEAR}": ["%m %Y"],
    r"(0?[1-9]|1[0-2])/(19\d\d|20\d\d)": ["%m %Y"],
    r"(19\d\d|20\d\d)[-/](0[1-9]|1[0-2])": ["%Y %m"],
}
# Lower-case text with no letters that a sum of money or a date lacks; few identifiers are.
VALUE_PATTERN = (
    rf"(?:\W|\d++|(?:{'|'.join(name[:3] for name in _MONTHS.split())}|{_WEEKDAYS})[a-z]*"
    rf"|{_CURRENCY_CODES.lower()}|kr|[a-z][a-z]?\$|am|pm|st|nd|rd|th|utc|gmt|[etwz])++"
)


class Reading(NamedTuple):
    """A cell's value under each of two spellings; NaN under one that cannot have written it.

    For a number these are the decimal point and comma; for a date, day first and month first.
    """

    first: float
    second: float
    unit: str = ""


def tidy(text: str) -> str:
    """Remove differences that nobody can see: outer spaces, and accents stored apart."""
    return text.strip() if text.isascii() else unicodedata.normalize("NFC", text).strip()


def fold(text: str) -> str:
    """Return the form that is the same whatever the case, spaces, underscores and outer quotes."""
    return " ".join(tidy(text).strip("'").casefold().replace("_", " ").split())


def is_missing(text: str) -> bool:
    """Tell whether a cell that should hold a number, date or truth value holds none."""
    return not text[-1:].isdigit() and re.fullmatch(GAP_PATTERN, text.lower()) is not None


def is_money(unit: str) -> bool:
    """Tell whether a unit is a currency, which people write on some cells and not on others."""
    return bool(re.fullmatch(_CURRENCY, unit) or re.fullmatch(_CURRENCY, unit + " "))


def read_number(text: str) -> Reading | None:
    """Read a number with any thousands marks, sign, currency, percent sign or unit."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("\u2019", "'")
    whole, point, fraction = text.removeprefix("-").partition(".")
    if text.isascii() and whole.isdigit() and (not point or fraction.isdigit()):
        could_group = not point or (len(fraction) == 3 and len(whole) <= 3 and whole[0] != "0")
        return Reading(float(text), float(text.replace(".", "")) if could_group else nan)
    if text.lstrip("+-").lower() in ("inf", "infinity", "∞"):
        value = float("-inf" if text[0] == "-" else "inf")
        return Reading(value, value)
    in_brackets = text.startswith("(") and text.endswith(")")  # accountants' minus sign
    match = re.fullmatch(_DECORATED, text[1:-1] if in_brackets else text)
    if match is None:
        return None
    before, currency, after, digits, exponent, behind, suffix = match.groups("")
    signs, unit = before + after + behind + "-" * in_brackets, currency.strip() + suffix
    # Ledgers write 12.50- for a negative amount, but 50- is a band of ages.
    if len(signs) > 1 or (behind and digits.isdigit()) or (unit == "%" and exponent):
        return None
    exponent = "e-2" if unit == "%" else exponent  # rounds once, so that 7% is exactly 0.07
    with_point, with_comma = re.fullmatch(_WITH_POINT, digits), re.fullmatch(_WITH_COMMA, digits)
    if not (with_point or with_comma):
        return None
    digits = digits.replace(" ", "").replace("'", "")
    return Reading(
        float(signs + digits.replace(",", "") + exponent) if with_point else nan,
        float(signs + digits.replace(".", "").replace(",", ".") + exponent) if with_comma else nan,
        _SAME_UNITS.get(unit, unit),
    )


def read_truth(text: str) -> Reading | None:
    """Read true or false, yes or no, or their initials, or 1 or 0."""
    value = TRUTHS.get(text.lower())
    if value is None and (number := read_number(text)) and not number.unit:
        value = next((reading for reading in number[:2] if reading in (0, 1)), None)
    return None if value is None else Reading(value, value)


def read_duration(text: str) -> Reading | None:
    """Read a time of day or a length of time, such as 9:30 pm or 125:00:07, as seconds."""
    match = re.fullmatch("[-+]?" + _CLOCK if ":" in text else _DOTTED_CLOCK, text.lower())
    if match is None:
        return None
    hours, minutes, seconds, half = match.groups("")
    if half and float(hours) >= (13 if half == "am" else 24):
        return None
    hour = float(hours) % 12 + 12 * (half == "pm") if half else float(hours)
    value = hour * 3600 + int(minutes) * 60 + float(seconds.replace(",", ".") or 0)
    value = -value if text[0] == "-" else value
    return Reading(value, value)


def read_iso_date(text: str) -> Reading | None:
    """Read an ISO 8601 date, with any time and offset, as seconds since 1970 UTC."""
    if text[4:5] in "-W" or text[8:9] in "T":  # Python would take 11 digits for a day and an hour
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
            return Reading(seconds, seconds)
    return None


def read_date(text: str) -> Reading | None:
    """Read a date in any spelling; one with no sure meaning, as 31/02/2024, is NaN both ways."""
    if iso := read_iso_date(text):
        return iso
    match = re.fullmatch(_MOMENT, text.lower().replace("\u202f", " "))
    if match is None or (day := _read_day(match["day"])) is None:
        return None
    clock = read_duration(match["clock"] or "0:00") or Reading(nan, nan)
    offset = int(match["hours"] or 0) * 3600 + int(match["minutes"] or 0) * 60
    time = clock.first + (offset if match["sign"] == "-" else -offset)
    return Reading(day.first + time, day.second + time)


@lru_cache(maxsize=1 << 14)
def _read_day(text: str) -> Reading | None:
    for pattern, formats in _DAY_FORMATS.items():
        if match := re.fullmatch(pattern, text):
            # Months become numbers, since strptime knows their names only in the locale's language.
            parts = [_MONTH_NUMBERS.get(part, part) for part in match.groups()]
            days = [_midnight(*parts, order=order) for order in formats] or [nan]
            return Reading(days[0], days[-1])
    return None


def _midnight(*parts: str, order: str) -> float:
    *others, last = parts
    if order.endswith("%Y") and len(last) == 2:
        if 35 < int(last) < 50:  # as likely a birth as an expiry
            return nan
        last = ("19" if int(last) >= 50 else "20") + last
    try:
        return datetime.strptime(" ".join([*others, last]), order).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return nan


# By the kind of column that they read.
READERS = {
    "number": read_number,
    "boolean": read_truth,
    "datetime": read_date,
    "duration": read_duration,
}

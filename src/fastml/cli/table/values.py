"""What one cell could mean. Where spellings clash, the file chooses between two readings."""

import re
import unicodedata
from datetime import UTC, datetime
from math import nan
from typing import NamedTuple

# These mean "no value" in any column. In a text column, only these do: "None" and "-" can be names.
MISSING_TEXT = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "<NA>", r"\N", "?"}
)
_MISSING = {mark.lower() for mark in MISSING_TEXT} | {
    *("", "none", "nil", "nat", "n.a.", "#na", "#nv", "(null)", "(blank)", "missing"),
    *("-", "--", "–", "—", ".", ".."),
}
TRUTHS = {
    **dict.fromkeys(["true", "yes", "t", "y"], 1.0),
    **dict.fromkeys(["false", "no", "f", "n"], 0.0),
}

# Patterns are compiled on first use, by the cache in `re`: a plain typed number needs none.
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|kr\.?) )"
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

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for length in (3, 4, len(name))
}
_CLOCK = r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9](?:[.,][0-9]+)?))? ?([ap]m)?"
_DURATION = _CLOCK.replace("{1,2}", "{1,4}", 1)
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(\. |[-/. ]))?"
    r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[,.] |[-/. ])([0-9]{1,4})"
    rf"(?:(?:t|,? +){_CLOCK} ?(?:z|utc|gmt)?(?:([-+])([0-9]{{2}}):?([0-9]{{2}})?)?)?"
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


def fold(name: str) -> str:
    """Return the form in which names are compared, regardless of case, spaces and underscores."""
    return " ".join(tidy(name).casefold().replace("_", " ").split())


def is_missing(text: str) -> bool:
    """Tell whether a cell that should hold a number, date or truth value holds none."""
    return text.lower() in _MISSING


def read_number(text: str) -> Reading | None:
    """Read a number with any thousands marks, sign, currency, percent sign or unit."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("\u2019", "'")
    whole, point, fraction = text.partition(".")
    if text.isascii() and whole.isdigit() and (not point or fraction.isdigit()):
        value = float(text)
        if not point:
            return Reading(value, value)
        could_group = len(fraction) == 3 and len(whole) <= 3 and whole[0] != "0"
        return Reading(value, float(whole + fraction) if could_group else nan)
    if text.lstrip("+-").lower() in ("inf", "infinity", "∞"):
        value = float("-inf" if text[0] == "-" else "inf")
        return Reading(value, value)
    in_brackets = text.startswith("(") and text.endswith(")")  # accountants' minus sign
    match = re.fullmatch(_DECORATED, text[1:-1] if in_brackets else text)
    if match is None:
        return None
    before, currency, after, digits, exponent, behind, suffix = match.groups("")
    signs = before + after + behind + "-" * in_brackets
    # Ledgers write 12.50- for a negative amount, but 50- is a band of ages.
    if len(signs) > 1 or (behind and digits.isdigit()):
        return None
    unit = currency.strip() + suffix
    if unit == "%" and not exponent:
        exponent = "e-2"  # rounds once, so that 7% is exactly 0.07
    with_point = re.fullmatch(_WITH_POINT, digits) is not None
    with_comma = re.fullmatch(_WITH_COMMA, digits) is not None
    if not (with_point or with_comma) or (unit == "%" and exponent != "e-2"):
        return None
    digits = digits.replace(" ", "").replace("'", "")
    return Reading(
        float(signs + digits.replace(",", "") + exponent) if with_point else nan,
        float(signs + digits.replace(".", "").replace(",", ".") + exponent) if with_comma else nan,
        _SAME_UNITS.get(unit, unit),
    )


def is_currency(unit: str) -> bool:
    """Tell whether a unit is money, which people write on some cells and not on others."""
    return bool(re.fullmatch(_CURRENCY, unit) or re.fullmatch(_CURRENCY, unit + " "))


def read_truth(text: str) -> Reading | None:
    """Read true or false, yes or no, or their initials, or 1 or 0."""
    value = TRUTHS.get(text.lower())
    if value is not None:
        return Reading(value, value)
    number = read_number(text)
    return number if number and not number.unit and {*number[:2]} & {0, 1} else None


def read_duration(text: str) -> Reading | None:
    """Read a time of day or a length of time, such as 9:30 pm or 125:00:07, as seconds."""
    match = re.fullmatch(_DURATION, text.lower()) if ":" in text else None
    if match is None:
        return None
    seconds = _clock_seconds(*match.groups(""))
    return Reading(seconds, seconds)


def read_date(text: str) -> Reading | None:
    """Read a date, with any time and offset, as seconds since 1970; no offset means UTC.

    Something shaped like a date that has no sure meaning, such as 31/02/2024, is NaN both ways.
    """
    if text[4:5] == "-" == text[7:8]:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            pass
        else:
            seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
            return Reading(seconds, seconds)
    match = re.fullmatch(_DATE, text.lower().replace("\u202f", " "))
    if match is None:
        return None
    first, mark, second, third, *clock, sign, hours, minutes = match.groups("")
    orders = _date_orders(first, mark, second, third, text)
    if orders is None:
        return None
    offset = int(f"{sign}1") * (int(hours or 0) * 3600 + int(minutes or 0) * 60)
    time = (_clock_seconds(*clock) if clock[0] else 0.0) - offset
    days = [_midnight(*order) + time for order in orders] or [nan]
    return Reading(days[0], days[-1], "." if mark.startswith(".") else "")


def _date_orders(
    first: str, mark: str, second: str, third: str, text: str
) -> list[tuple[str, int, int]] | None:
    """Return each (year, month, day) that the parts of a date could be, or None for no date."""
    if not first:  # a month: Jan 2024, 2024-01, 01/2024
        if second in _MONTHS and len(third) == 4:
            return [(third, _MONTHS[second], 1)]
        if re.fullmatch("(19|20)..[-/](0[1-9]|1[0-2])", text) and second.isdigit():
            return [(second, int(third), 1)]
        if re.fullmatch("(0?[1-9]|1[0-2])/(19|20)..", text):
            return [(third, int(second), 1)]
        return None
    if first in _MONTHS and second.isdigit():
        return [(third, _MONTHS[first], int(second))]
    if not first.isdigit() or not (second in _MONTHS or (second.isdigit() and len(second) <= 2)):
        return None
    month = _MONTHS.get(second) or int(second)
    if second.isdigit() and (mark == " " or month > 31):
        return None
    if len(first) == 4:
        return [(first, month, int(third))] if len(third) <= 2 and month <= 12 else None
    if int(first) > 31 or len(third) not in (2, 4):
        return None
    if second in _MONTHS:
        return [(third, month, int(first))]
    if len(third) == 2 and mark == "-":  # 24-01-15 may begin or end with its year
        return []
    if len(third) == 2 and mark == "." and len(first + second) < 4:  # a version, like 1.2.10
        return None
    return [(third, month, int(first)), (third, int(first), month)]


def _midnight(year: str, month: int, day: int) -> float:
    if len(year) <= 2 and 35 < int(year) < 50:  # as likely a birth as an expiry
        return nan
    century = 0 if len(year) > 2 else 1900 if int(year) >= 50 else 2000
    try:
        return datetime(century + int(year), month, day, tzinfo=UTC).timestamp()
    except ValueError:
        return nan


def _clock_seconds(hours: str, minutes: str, seconds: str, half: str) -> float:
    hour = int(hours) % 12 + 12 * (half == "pm") if half else int(hours)
    return hour * 3600 + int(minutes) * 60 + float(seconds.replace(",", ".") or 0)


# The types of column that are not text, under the names that a model's schema gives them.
READERS = {
    "number": read_number,
    "boolean": read_truth,
    "datetime": read_date,
    "duration": read_duration,
}

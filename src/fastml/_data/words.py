"""A column of text, read as numbers, truth values, dates or times."""

import re
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastml._data.categories import factorise
from fastml._data.spelling import READERS, Reading, is_missing, is_money, tidy
from fastml._data.vector import EXACT_INTEGER_LIMIT, Vector, as_text, from_objects

FRACTION = "±1"  # the unit of plain numbers that lay within ±1, among which 12% can be 0.12
_EXPECTED = {
    "number": "a number",
    "boolean": "yes or no",
    "datetime": "a date such as 2024-01-31",
    "duration": "a time such as 14:30:00",
}
_SPELLINGS = {"number": ("a decimal point", "a decimal comma")}
_SPELLINGS["datetime"] = ("the day first", "the month first")


class Readings(NamedTuple):
    """The distinct values of a column, read as one kind."""

    values: np.ndarray  # (2, distinct): under each spelling; NaN where that one does not apply
    units: np.ndarray  # (distinct,) of str
    shaped: np.ndarray  # (distinct,) of bool: the value looks like this kind


class Words:
    """Text as its distinct values, on which all the work is done; the last is "", for the gaps.

    `printed` are values that a program wrote from stored numbers, so they have only one reading.
    """

    def __init__(self, vector: Vector, printed: frozenset[str] = frozenset()) -> None:
        self.vector, self.printed = factorise(vector), printed
        self.codes = self.vector.data
        self.values = [*map(tidy, map(as_text, self.vector.values)), ""]
        self._readings: dict[str, Readings] = {}

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows have each value."""
        return np.roll(np.bincount(self.codes + 1, minlength=len(self.values)), -1)

    @cached_property
    def missing(self) -> np.ndarray:
        """Which values would be gaps in a column that is not text."""
        return np.array(list(map(is_missing, self.values)))

    def read(self, kind: str) -> Readings:
        """Read every value as this kind."""
        if kind not in self._readings:
            found, unread = list(map(READERS[kind], self.values)), Reading(np.nan, np.nan)
            if self.printed and kind == "number":
                for at in np.flatnonzero([value in self.printed for value in self.values]):
                    found[at] = Reading(number := float(self.values[at]), number)
            *values, units = zip(*(reading or unread for reading in found), strict=True)
            shaped = np.array([reading is not None for reading in found])
            self._readings[kind] = Readings(np.array(values), np.array(units, object), shaped)
        return self._readings[kind]

    def shown_spelling(self, kind: str) -> int | None:
        """Return the spelling, 0 or 1, that most of the values with only one reading have."""
        values, _, shaped = self.read(kind)
        votes = (~np.isnan(values) & np.isnan(values[::-1])) @ self.counts
        # A stray number among words says nothing.
        is_of_kind = 2 * self.counts[shaped].sum() >= self.counts[~self.missing].sum()
        return int(votes.argmax()) if is_of_kind and votes.any() else None

    def ambiguous(self, kind: str) -> np.ndarray:
        """Tell which values have two readings."""
        first, second = self.read(kind).values
        return (first < second) | (first > second)

    def usual_spelling(self, kind: str) -> int | None:
        """Follow custom, if there is one: 1.234 has a decimal point, and 1.2.2024 the day first."""
        examples = (self.values[at] for at in np.flatnonzero(self.ambiguous(kind)))
        return (
            0 if all("." in text[: None if kind == "number" else 3] for text in examples) else None
        )

    def convert(self, kind: str, unit: str, spelling: int | None) -> tuple[Vector, dict[int, str]]:
        """Return the rows as this kind, and what is wrong with any value, by its position."""
        if kind == "number" and {"true", "false", ""}.issuperset(map(str.lower, self.values)):
            kind = "boolean"
        readings, units, _ = self.read(kind)
        values = np.fmin(*readings) if spelling is None else readings[spelling]
        faults: dict[Any, str] = {}
        for at in np.flatnonzero(np.isnan(values) & ~self.missing):
            faults[at] = f"is not {_EXPECTED[kind]}"
            if spelling is not None and not np.isnan(readings[1 - spelling, at]):
                faults[at] = f"does not fit the rest, which have {_SPELLINGS[kind][spelling]}"
        for at in np.flatnonzero(self.ambiguous(kind) & (spelling is None)):
            faults[at] = "could be " + " or ".join(_shown(each, kind) for each in readings[:, at])
        for written in set(units[~np.isnan(values)]) if kind == "number" else ():
            # 0.12 is how a spreadsheet stores 12%.
            wrong = (units == written) & (abs(values) > (-1 if written else 1))
            if fault := fault_of_unit(written, unit):
                faults |= dict.fromkeys(np.flatnonzero(wrong), fault)
        return self._rows(values, kind), faults

    def _rows(self, values: np.ndarray, kind: str) -> Vector:
        gaps = np.isnan(values)
        if kind == "boolean":
            values = values == 1
        elif kind != "number":
            # Whole seconds apart from the rest, since float64 cannot count this era's microseconds.
            seconds, rest = np.divmod(np.nan_to_num(values).clip(-1e12, 1e12), 1)
            ticks = seconds.astype(np.int64) * 10**6 + np.rint(rest * 1e6).astype(np.int64)
            values = ticks.view("M8[us]" if kind == "datetime" else "m8[us]")
        elif (abs(values) >= EXACT_INTEGER_LIMIT).any():
            texts = ["0" if gap else text for text, gap in zip(self.values, gaps, strict=True)]
            if all(re.fullmatch("[-+]?[0-9]{1,20}", text) for text in texts):
                values = from_objects(list(map(int, texts)), "a column").data
        return Vector(values[self.codes], gaps[self.codes])


def read_text(
    vector: Vector, kind: str, unit: str = "", spelling: int | None = None
) -> tuple[Vector, str | None]:
    """Read a column that has to settle its own spelling; describe the first value at fault."""
    words = Words(vector)
    spelling = words.shown_spelling(kind) if spelling is None else spelling
    spelling = words.usual_spelling(kind) if spelling is None else spelling
    vector, faults = words.convert(kind, unit, spelling)
    return vector, f"{words.values[min(faults)]!r}, which {faults[min(faults)]}" if faults else None


def _shown(value: float, kind: str) -> str:
    return f"{value:.15g}" if kind == "number" else str(np.datetime64(int(value // 86400), "D"))


def fault_of_unit(written: str, unit: str) -> str | None:
    """Say what is wrong, if anything, with a number written in one unit among those in another."""
    if written == unit:
        return None
    if not written:
        return "lacks the % sign that this column's numbers have" if unit == "%" else None
    if unit not in ("", FRACTION):
        return f"is not in {unit}, as this column's numbers are"
    is_harmless = is_money(written) or (written, unit) == ("%", FRACTION)
    return None if is_harmless else "is not a plain number, as this column's numbers are"

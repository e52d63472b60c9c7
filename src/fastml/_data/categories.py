"""Find a column's distinct values, and match them with known levels by value."""

from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from fastml._data.vector import (
    EXACT_INTEGER_LIMIT,
    TICKS_PER_SECOND,
    Vector,
    coded_vector,
    kind_of_type,
    object_array,
)
from fastml._errors import DataError


def factorise(vector: Vector) -> Vector:
    """Return the column as codes and levels, every one of which has a row."""
    if vector.all_used:
        return vector
    if vector.levels is not None:
        used = np.zeros(len(vector.levels) + 1, bool)  # the last entry takes the gaps
        used[vector.data] = True
        kept = coded_vector(vector.data, Vector(vector.levels, ~used[:-1]))
        return vector._replace(data=kept.data, levels=kept.levels, all_used=True)
    if vector.mask is None and vector.data.dtype.kind in "iub":
        return _factorise_values(vector.data)
    gaps = vector.gaps()
    if not gaps.any():
        return _factorise_values(vector.data)
    present = _factorise_values(vector.data[~gaps])
    codes = np.full(len(gaps), -1)
    codes[~gaps] = present.data
    return present._replace(data=codes)


def _factorise_values(values: np.ndarray) -> Vector:
    """Count whole numbers in a narrow range; sort only the others."""
    dtype = values.dtype.newbyteorder("=")
    if len(values) and dtype.kind in "fiub":
        low, high = float(values.min()), float(values.max())
        if max(-low, high) < EXACT_INTEGER_LIMIT and high - low < 4 * len(values) + 256:
            whole = values.astype(np.int64, copy=False)
            if dtype.kind != "f" or (whole == values).all():
                offsets = whole - int(low) if low else whole
                used = np.zeros(int(high - low) + 1, bool)
                used[offsets] = True
                levels = (used.nonzero()[0] + int(low)).astype(dtype)
                if len(levels) < len(used):
                    offsets = (used.cumsum() - 1).take(offsets)
                return Vector(offsets, None, levels, all_used=True)
    levels, codes = np.unique(values, return_inverse=True)
    return Vector(codes, None, levels.astype(dtype), all_used=True)


def mixed_example(levels: np.ndarray) -> tuple[Any, Any] | None:
    """Return a text and a value that is not text, if the levels hold both."""
    if levels.dtype != object:
        return None
    texts: list[Any] = []
    others: list[Any] = []
    for cell_type, cell in dict(zip(map(type, levels), levels, strict=True)).items():
        (texts if kind_of_type(cell_type) in ("text", "other") else others).append(cell)
    return (texts[0], others[0]) if texts and others else None


def as_text(level: Any) -> str:
    """Return the text that stands for an object among text levels."""
    if isinstance(level, str):
        return str.__str__(level)
    if isinstance(level, bytes):
        return level.decode(errors="backslashreplace")
    if isinstance(level, float | np.floating) and float(level).is_integer():
        return str(int(level))
    return str(level)


def distinct_levels(levels: np.ndarray) -> np.ndarray:
    """Return the distinct values as they first come, in a schema's form: objects become text."""
    if levels.dtype == object:
        return object_array(list(dict.fromkeys(_keys(levels))))
    if levels.dtype.kind == "f":
        levels = levels.astype(np.float64)
        if (abs(levels) < EXACT_INTEGER_LIMIT).all() and (levels == np.floor(levels)).all():
            levels = levels.astype(np.int64)
    return levels[np.sort(np.unique(levels, return_index=True)[1])]


def sorted_levels(levels: np.ndarray) -> np.ndarray:
    """Return the distinct values, sorted."""
    levels = distinct_levels(levels)
    return object_array(sorted(levels)) if levels.dtype == object else np.sort(levels)


def is_sorted(levels: np.ndarray) -> bool:
    """Tell whether each level is greater than the one before."""
    return bool((levels[1:] > levels[:-1]).all())


def family(values: np.ndarray) -> str:
    """Name the group of types whose values can be compared with these."""
    kind = values.dtype.kind
    return {"M": "date-times", "m": "durations"}.get(kind, "text" if kind in "OSTU" else "numbers")


def _keys(levels: np.ndarray) -> list[Any]:
    """Return Python values that are equal, and hash alike, when the levels are the same."""
    if levels.dtype.kind in "Mm":
        step = 10**9 // TICKS_PER_SECOND[np.datetime_data(levels.dtype)[0]]
        return [ticks * step for ticks in levels.view(np.int64).tolist()]
    keys = levels.tolist()
    if levels.dtype == object and set(map(type, keys)) != {str}:
        return list(map(as_text, keys))
    return keys


def parse_number(text: str) -> int | float | None:
    """Return the number that a text plainly spells, or None."""
    if "_" in text:  # Python reads 1_2 as twelve
        return None
    try:
        return int(text) if text.strip().lstrip("+-").isdecimal() else float(text)
    except ValueError:
        return None


def _parse_number_or_boolean(text: str) -> int | float | None:
    return {"true": True, "false": False}.get(text.strip().lower(), parse_number(text))


def parse_levels(levels: np.ndarray, wanted: str, what: str) -> list[Any]:
    """Read text levels as the numbers or ISO 8601 date-times that training saw; None is a gap."""
    values: list[Any] = []
    for text in _keys(levels):
        value: Any = None
        if wanted == "numbers":
            value = _parse_number_or_boolean(text)
        elif wanted == "date-times":
            try:
                value = datetime.fromisoformat(text.strip())
            except ValueError:
                value = None
        if value is None and text.strip():
            raise DataError(f"{what} held {wanted} in training, but now holds the text {text!r}")
        values.append(value)
    return values


class LevelIndex:
    """Finds the codes of values among one column's known levels."""

    def __init__(self, levels: np.ndarray) -> None:
        self.family = family(levels)
        self.codes = dict(zip(_keys(levels), range(len(levels)), strict=True))
        if levels.dtype.kind == "f":
            # 0.1 is the same level whether or not it has been through float32.
            with np.errstate(over="ignore"):
                singles = levels.astype(np.float32)
            for code, (level, single) in enumerate(zip(levels, singles, strict=True)):
                twin = float(str(single)) if single == level else float(single)
                if twin % 1 > 0:
                    self.codes.setdefault(twin, code)

    def find(self, values: np.ndarray, what: str) -> list[int]:
        """Return each value's code, or −1 for a value that is not a level.

        The values are of the levels' family, or are numbers that stand for text levels.
        """
        keys = _keys(values)
        if self.codes and keys and family(values) != self.family:
            keys = [self._spelling(number, what) for number in keys]
        find = self.codes.get
        return [find(key, -1) for key in keys]

    @cached_property
    def _spellings(self) -> dict[Any, list[str]]:
        """The text levels by the number that they spell, which is None for words."""
        spellings: dict[Any, list[str]] = {}
        for text in self.codes:
            spellings.setdefault(_parse_number_or_boolean(text), []).append(text)
        return spellings

    def _spelling(self, number: Any, what: str) -> str | None:
        """Return the text level that spells a number: "01234" once a CSV reader has made 1234."""
        texts = self._spellings.get(number, [])
        if len(texts) > 1:
            raise DataError(
                f"{what} held text in training, and the number {number!r} could be "
                f"{texts[0]!r} or {texts[1]!r}; pass the column as text"
            )
        if not texts and None in self._spellings:  # more likely a code for a word than a new level
            raise DataError(
                f"{what} held text such as {self._spellings[None][0]!r} in training, "
                f"but now holds numbers such as {number!r}"
            )
        return texts[0] if texts else None

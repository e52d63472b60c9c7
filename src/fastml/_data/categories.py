"""Find a column's distinct values, and match them with known levels by value."""

from typing import Any

import numpy as np

from fastml._data.vector import (
    EXACT_INTEGER_LIMIT,
    TICKS_PER_SECOND,
    Vector,
    kind_of_type,
    object_array,
)
from fastml._errors import DataError


def factorise(vector: Vector) -> Vector:
    """Return the column as codes and levels, every one of which has a row."""
    if vector.levels is not None:
        used = np.zeros(len(vector.levels) + 1, bool)
        used[vector.data] = True
        used = used[:-1]
        if used.all():
            return vector
        return Vector(np.append(used.cumsum() - 1, -1).take(vector.data), None, vector.levels[used])
    if vector.mask is None and vector.data.dtype.kind in "iub":
        return _factorise_values(vector.data)
    gaps = vector.gaps()
    if not gaps.any():
        return _factorise_values(vector.data)
    present = _factorise_values(vector.data[~gaps])
    codes = np.full(len(gaps), -1)
    codes[~gaps] = present.data
    return Vector(codes, None, present.levels)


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
                return Vector(offsets, None, levels)
    levels, codes = np.unique(values, return_inverse=True)
    return Vector(codes, None, levels.astype(dtype))


def mixed_example(levels: np.ndarray) -> tuple[Any, Any] | None:
    """Return a text and a value that is not text, if the levels hold both."""
    if levels.dtype != object:
        return None
    examples = dict(zip(map(type, levels), levels, strict=True))
    by_kind = {kind_of_type(cell_type): cell for cell_type, cell in examples.items()}
    text = by_kind.pop("text", None) if "text" in by_kind else by_kind.pop("other", None)
    by_kind.pop("other", None)
    return None if text is None or not by_kind else (text, next(iter(by_kind.values())))


def as_text(level: Any) -> str:
    """Return the text that stands for an object among text levels."""
    if isinstance(level, str):
        return str.__str__(level)
    if isinstance(level, bytes):
        return level.decode(errors="backslashreplace")
    if isinstance(level, float | np.floating) and float(level).is_integer():
        return str(int(level))
    return str(level)


def sorted_levels(levels: np.ndarray) -> np.ndarray:
    """Return distinct values in the form that a schema keeps: sorted, with objects as text."""
    if levels.dtype == object:
        return object_array(sorted(set(_keys(levels))))
    if levels.dtype.kind == "f":
        levels = levels.astype(np.float64)
        if (abs(levels) < EXACT_INTEGER_LIMIT).all() and (levels == np.floor(levels)).all():
            levels = levels.astype(np.int64)
    return np.unique(levels)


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


def parse_levels(levels: np.ndarray, wanted: str, what: str) -> list[Any]:
    """Read text levels as the numbers or ISO 8601 date-times that training saw; None is a gap."""
    from datetime import datetime

    values: list[Any] = []
    for text in _keys(levels):
        value: Any = None
        if wanted == "numbers":
            value = parse_number(text)
            if value is None:
                value = {"true": True, "false": False}.get(text.strip().lower())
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
        self._spellings: dict[Any, list[str]] | None = None

    def find(self, values: np.ndarray, what: str) -> list[int]:
        """Return each value's code, or −1 for a value that is not a level."""
        keys = _keys(values)
        if self.codes and keys and family(values) != self.family:
            if (self.family, family(values)) != ("text", "numbers"):
                raise DataError(
                    f"{what} held {self.family} in training, but now holds {family(values)}"
                )
            keys = [self._spelling(number, what) for number in keys]
        find = self.codes.get
        return [find(key, -1) for key in keys]

    def _spelling(self, number: Any, what: str) -> str | None:
        """Return the text level that spells a number: "01234" once a CSV reader has made 1234."""
        if self._spellings is None:
            spellings: dict[Any, list[str]] = {}
            for text in self.codes:
                value = {"true": True, "false": False}.get(text.lower(), parse_number(text))
                if value is not None and value == value:
                    spellings.setdefault(value, []).append(text)
            self._spellings = spellings
        if not self._spellings:
            raise DataError(
                f"{what} held text such as {next(iter(self.codes))!r} in training, "
                f"but now holds numbers such as {number!r}"
            )
        texts = self._spellings.get(number, [])
        if len(texts) > 1:
            raise DataError(
                f"{what} held text in training, and the number {number!r} could be "
                f"{texts[0]!r} or {texts[1]!r}; pass the column as text"
            )
        return texts[0] if texts else None

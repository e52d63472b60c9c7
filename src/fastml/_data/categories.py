"""Find a column's distinct values, and match them with known levels by value."""

import re
from dataclasses import replace
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from fastml._data import spelling
from fastml._data.spelling import fold, is_missing, tidy
from fastml._data.vector import (
    EXACT_INTEGER_LIMIT,
    TICKS_PER_SECOND,
    Vector,
    as_text,
    coded_vector,
    kind_of_array,
    kind_of_type,
    object_array,
)
from fastml._dispatch import core
from fastml._errors import DataError

UNSEEN = -2  # the code of a value that is no level; that of a gap is −1
# The kinds of column whose values can be compared have one name.
FAMILIES = {"category": "text", "datetime": "date-times", "duration": "durations"}
FAMILIES |= {"number": "numbers", "boolean": "numbers"}


def factorise(vector: Vector) -> Vector:
    """Return the column as codes and levels, every one of which has a row."""
    if vector.all_used:
        return vector
    if vector.levels is not None:
        used = np.zeros(len(vector.levels) + 1, bool)  # the last entry takes the gaps
        used[vector.data] = True
        kept = coded_vector(vector.data, Vector(vector.levels, ~used[:-1]))
        return replace(vector, data=kept.data, levels=kept.levels, all_used=True)
    if vector.mask is None and vector.data.dtype.kind in "iub":
        return _factorise_values(vector.data)
    gaps = vector.gaps()
    if not gaps.any():
        return _factorise_values(vector.data)
    present = _factorise_values(vector.data[~gaps])
    codes = np.full(len(gaps), -1)
    codes[~gaps] = present.data
    return replace(present, data=codes)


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


def refuse_mixture(levels: np.ndarray, what: str, advice: str = "") -> None:
    """Refuse levels that hold both text and values that are not text."""
    examples = dict(zip(map(type, levels), levels, strict=True)) if levels.dtype == object else {}
    by_side = {kind_of_type(type(cell)) in ("text", "other"): cell for cell in examples.values()}
    if len(by_side) == 2:
        text, value = by_side[True], by_side[False]
        raise DataError(f"{what} mixes text such as {text!r} with values such as {value!r}{advice}")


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
    return FAMILIES[kind_of_array(values)]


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

    def __getstate__(self) -> dict[str, Any]:
        return {"family": self.family, "codes": self.codes}  # without what is cached

    def find(self, values: np.ndarray) -> list[int]:
        """Return each value's code, or −1 for a value that is not exactly a level."""
        find = self.codes.get
        return [find(key, -1) for key in _keys(values)]

    def match(self, values: np.ndarray, what: str) -> np.ndarray:
        """Return the codes of later values: −1 for a mark of a gap, or `UNSEEN`.

        The values are of the levels' family, or are numbers that stand for text levels.
        """
        keys = _keys(values)
        if self.codes and family(values) != self.family:
            return np.array([self._match_number(key, what) for key in keys], np.intp)
        if self.family != "text":
            return np.fromiter(map(self.codes.get, keys, repeat(UNSEEN)), np.intp, len(keys))
        codes = np.empty((len(keys), 1))
        if core.write_column(codes, [self._coder], [core.open_cells(keys)], 0):
            return np.array(list(map(self.match_text, keys)), np.intp)  # some are not Unicode
        return np.nan_to_num(codes[:, 0], nan=-1).astype(np.intp)

    def match_text(self, text: str) -> int:
        """Find the one level that is this text, or is it respelled: PARIS, 1234 for 01234."""
        if text in self.codes or (text := tidy(text)) in self.codes:
            return self.codes[text]
        if text in spelling.GAP_MARKS:
            return -1
        found = self._by_fold.get(fold(text))
        if not found and self.has_values and (meaning := self._meaning(text)):
            found = self._by_meaning.get(meaning)
        return found[0] if found and len(found) == 1 else -1 if is_missing(text) else UNSEEN

    def _match_number(self, number: Any, what: str) -> int:
        found = self._by_fold.get(fold(str(number))) if isinstance(number, bool) else None
        found = found or self._by_meaning.get(("number", number), [])
        if len(found) == 1:
            return found[0]
        texts = list(self.codes)
        if found:
            raise DataError(
                f"{what} held text in training, and the number {number!r} could be "
                f"{texts[found[0]]!r} or {texts[found[1]]!r}; pass the column as text"
            )
        if words := self._by_meaning.get(None):  # likelier a code for a word than a new level
            raise DataError(
                f"{what} held text such as {texts[words[0]]!r} in training, "
                f"but now holds numbers such as {number!r}"
            )
        return UNSEEN

    @cached_property
    def has_values(self) -> bool:
        """Whether any level spells a number, a date or a truth value."""
        return any(self._by_meaning)

    @cached_property
    def outlines(self) -> core.TextTable:
        """What lets the kernel rule out most new texts without asking `match_text`."""
        numbers = (str(int(key[1])) for key in self._by_meaning if key and 0 < key[1] < 1e15)
        return core.table_of_outlines(
            [*self.codes, *numbers, *spelling.GAP_WORDS, *spelling.TRUTHS]
        )

    @cached_property
    def _coder(self) -> core.Coder:
        return core.Coder("text", 0, self, UNSEEN)

    @cached_property
    def _by_fold(self) -> dict[Any, list[int]]:
        return _positions(map(fold, self.codes))

    @cached_property
    def _by_meaning(self) -> dict[Any, list[int]]:
        return _positions(map(self._meaning, self.codes))

    @cached_property
    def _are_truths(self) -> bool:
        return all(map(is_missing, self._by_fold.keys() - {*spelling.TRUTHS, "0", "1"}))

    def _meaning(self, text: str) -> tuple[str, Any] | None:
        """Return the number or the date that a text spells, or None for a word."""
        text = text.strip(" '")
        if text.lower() in spelling.TRUTHS and self._are_truths:
            return "number", spelling.TRUTHS[text.lower()]
        if not re.fullmatch(spelling.VALUE_PATTERN, text.lower()):
            return None
        if text.isdecimal() and len(text) < 100:
            return "number", int(text)  # exact, where a float would merge long identifiers
        number = spelling.read_number(text)
        if number and (not number.unit or spelling.is_money(number.unit)):
            return "number", number.second if np.isnan(number.first) else number.first
        date = spelling.read_date(text)
        return ("date", date.first) if date and date.first == date.second else None


def _positions(keys: Any) -> dict[Any, list[int]]:
    positions: dict[Any, list[int]] = {}
    for position, key in enumerate(keys):
        positions.setdefault(key, []).append(position)
    return positions

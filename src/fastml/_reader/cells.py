"""A block of rows as Arrow arrays, before its text has types."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._data.categories import parse_number
from fastml._data.frames import arrow_values, from_arrow
from fastml._data.spelling import GAP_PATTERN, READERS, is_missing, read_number
from fastml._data.vector import EXACT_INTEGER_LIMIT, Vector, coded_vector, kind_of_array
from fastml._data.words import Words

# Databases keep long integers as decimals, of which text loses no digit.
_READ_AS_TEXT = r"(large_)?string(_view)?|decimal\d+\((1[6-9]|[2-9]\d), 0\)"


class Cells:
    """One column of a block. `marks` are more values for a gap; see `Words` for `printed`."""

    def __init__(
        self, array: Any, marks: Sequence[str], printed: frozenset[str] = frozenset()
    ) -> None:
        is_text = bool(re.fullmatch(_READ_AS_TEXT, str(array.type)))
        self.array = array.cast(pa.string()) if is_text else array
        self.is_text, self.marks, self.printed = is_text, marks, printed

    @cached_property
    def vector(self) -> Vector:
        """The values in the type that the file stores."""
        vector = self._without_marks(from_arrow(self.array))
        # A file's dictionary is in its declared order, as pandas takes it to be.
        return vector if vector.declared is None else replace(vector, declared=vector.levels)

    @property
    def stored_kind(self) -> str | None:
        """The kind of column that the file makes this; None for text, whose values decide it."""
        if self.is_text or pa.types.is_nested(getattr(self.array, "storage", self.array).type):
            return None if self.is_text else "nested"
        is_coded = pa.types.is_dictionary(self.array.type)
        return "category" if is_coded else kind_of_array(self.vector.values)

    @cached_property
    def written(self) -> Vector:
        """The values as text, exactly."""
        if self.is_text or pa.types.is_integer(self.array.type):
            return from_arrow(self.array.cast(pa.string()))
        texts = [None if cell is None else str(cell) for cell in self.array.to_pylist()]
        return from_arrow(pa.array(texts, pa.string()))

    @cached_property
    def words(self) -> Words:
        return Words(self._without_marks(self.written), self.printed)

    @cached_property
    def head(self) -> list[str]:
        """The first few cells of text, which spare reading a column as what it is not."""
        cells = self.array.drop_null() if self.array.null_count else self.array
        return [cell.strip() for cell in cells[:16].to_pylist()]

    def starts_as(self, kind: str) -> bool:
        return self.is_text and any(map(READERS[kind], self.head))

    @cached_property
    def plain(self) -> tuple[np.ndarray, int | None] | None:
        """Bare numbers and their spelling, if they have a decimal mark; None for anything else."""
        if not self.is_text:
            return (self._floats(self.vector), None) if self.stored_kind == "number" else None
        cells = self.array
        if self.printed or not all(is_missing(cell) or read_number(cell) for cell in self.head[:1]):
            return None
        if _bytes(cells).translate(None, b"0123456789.,+-eE"):
            cells = pc.utf8_trim_whitespace(cells)
            is_gap = pc.match_substring_regex(cells, f"^({GAP_PATTERN})$", ignore_case=True)
            cells = pc.if_else(is_gap, pa.nulls(len(cells), cells.type), cells)
        spellings = [at for at, mark in enumerate(b".,") if mark in _bytes(cells)]
        cells = pc.replace_substring(cells, ",", ".") if spellings == [1] else cells
        if (vector := _parse(cells, pa.float64())) is None:
            return None
        numbers = self._floats(self._without_marks(vector))
        if not spellings and (abs(numbers) >= EXACT_INTEGER_LIMIT).any():
            return None  # which `Words` keeps exact
        return numbers, next(iter(spellings), None)

    @cached_property
    def iso_dates(self) -> Vector | None:
        """The column, if it has nothing but ISO 8601 dates."""
        times = (_parse(self.array, pa.timestamp("us", zone)) for zone in (None, "UTC"))
        return None if self.marks else next(filter(None, times), None)

    def blanks(self) -> np.ndarray:
        """Tell which cells hold nothing, or only spaces."""
        blank = self.array.is_null()
        blank = pc.or_kleene(blank, pc.utf8_is_space(self.array)) if self.is_text else blank
        return arrow_values(blank, bool)

    def rows_matching(self, pattern: str) -> np.ndarray:
        """Return the rows whose text matches, regardless of case."""
        found = pc.match_substring_regex(self.array, pattern, ignore_case=True)
        return arrow_values(pc.indices_nonzero(found), np.int64)

    def _floats(self, vector: Vector) -> np.ndarray:
        numbers = vector.data.astype(np.float64, copy=False)
        return numbers if vector.mask is None else np.where(vector.mask, np.nan, numbers)

    def _without_marks(self, vector: Vector) -> Vector:
        numbers = [number for number in map(parse_number, self.marks) if number is not None]
        if numbers and vector.levels is None and vector.data.dtype.kind in "fiu":
            return Vector(vector.data, vector.gaps() | np.isin(vector.data, numbers))
        if not self.marks or vector.levels is None:
            return vector
        texts = (str(level).strip() for level in vector.levels)
        marked = [text in self.marks or parse_number(text) in numbers for text in texts]
        levels = Vector(vector.levels, np.array(marked, bool))
        return coded_vector(vector.data, levels, declared=vector.declared, ordered=vector.ordered)


def _bytes(texts: Any) -> bytes:
    return bytes(texts.buffers()[2] or b"")


def _parse(texts: Any, arrow_type: Any) -> Vector | None:
    with suppress(pa.ArrowInvalid):
        texts[:8].cast(arrow_type)  # Arrow is slow to refuse a whole column
        return from_arrow(texts.cast(arrow_type))
    return None


class Block(NamedTuple):
    """Rows of a table."""

    columns: list[Cells]
    lines: np.ndarray  # where each row begins
    gaps: np.ndarray = np.empty(0, np.intp)  # lines that count as rows but hold no data
    is_last: bool = False

    def without(self, rows: np.ndarray) -> "Block":
        """Drop the marked rows, and keep their places as gaps."""
        if not rows.any():
            return self
        bits = pa.py_buffer(np.packbits(~rows, bitorder="little"))
        kept = pa.Array.from_buffers(pa.bool_(), len(rows), [None, bits])
        columns = [Cells(c.array.filter(kept), c.marks, c.printed) for c in self.columns]
        gaps = np.union1d(self.gaps, self.lines[rows])
        return Block(columns, self.lines[~rows], gaps, self.is_last)

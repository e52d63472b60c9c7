"""A block of rows before its columns have types."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from math import nan
from typing import NamedTuple

import numpy as np

from fastml.cli.table.values import READERS, Reading, is_missing, tidy

_UNREAD = Reading(nan, nan)


class Readings(NamedTuple):
    """The distinct values of a column, read as one type."""

    values: np.ndarray  # (2, distinct): under each spelling; NaN where that one does not apply
    units: np.ndarray  # (distinct,) of str
    shaped: np.ndarray  # (distinct,) of bool: the value looks like this type


class Text:
    """A column of text, as distinct values and each row's index into them.

    All work in Python is done on the distinct values; rows are only ever indexed.
    `sure_points` is for numbers that a program has printed, where a point never groups thousands.
    """

    def __init__(self, codes: np.ndarray, raw: list[str], *, sure_points: bool = False) -> None:
        self.codes = codes
        self.raw = raw
        self._sure_points = sure_points
        self._readings: dict[str, Readings] = {}

    @cached_property
    def values(self) -> list[str]:
        return list(map(tidy, self.raw))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.raw))

    @cached_property
    def missing(self) -> np.ndarray:
        """Which values would be missing in a column that is not text."""
        return np.array(list(map(is_missing, self.values)), dtype=bool)

    def read(self, kind: str) -> Readings:
        if kind not in self._readings:
            found = list(map(READERS[kind], self.values))
            first, second, units = zip(*(reading or _UNREAD for reading in found), strict=True)
            values = np.array([first, second])
            if self._sure_points and kind == "number":
                no_comma = ["," not in value for value in self.values]
                values[1, no_comma] = values[0, no_comma]
            self._readings[kind] = Readings(
                values,
                np.array(units, dtype=object),
                np.array([reading is not None for reading in found]),
            )
        return self._readings[kind]

    def first_row(self, marked: np.ndarray) -> int:
        """Return the first row that holds one of the marked distinct values."""
        return int(marked[self.codes].argmax())


class Plain(NamedTuple):
    """A column of nothing but bare numbers and gaps, which can be read in only one way."""

    numbers: np.ndarray
    decimal: str  # the decimal mark that they show, or "" if none does


class Block:
    """Rows of a table, or one row of typed values. Columns go by their position."""

    def __init__(self, texts: dict[int, Text], n_rows: int) -> None:
        self.n_rows = n_rows
        self.plain: dict[int, Plain] = {}
        self._texts = texts

    @classmethod
    def typed(cls, values: Sequence[str]) -> "Block":
        return cls({i: Text(np.zeros(1, np.intp), [value]) for i, value in enumerate(values)}, 1)

    @property
    def columns(self) -> list[int]:
        return sorted({*self.plain, *self._texts})

    def text(self, column: int) -> Text:
        self.load_text([column])
        return self._texts[column]

    def load_text(self, columns: Iterable[int]) -> None:
        """Prepare the text of several columns at once."""

    def place(self, row: int, name: str) -> str:
        """Name a cell in a message."""
        return name

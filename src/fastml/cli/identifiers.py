"""Recognise the columns that only name or number the rows, which training leaves out."""

import re

import numpy as np

from fastml._data import Column
from fastml._data.survey import Survey
from fastml._reader.cells import Cells

_ID_HEADER = re.compile(
    r"(?i:|#|n[or°]\.?|unnamed: ?\d+|index|idx|row[ _.]?(names?|num(ber)?|no)?|(.*[ _.-]|row)?id)"
    r"|.*[a-z]I[dD]"
)
_MAX_ROWS = 1 << 21  # past this many, a repeat is looked for only within each block


class Repeats:
    """Watches the blocks of one column for a gap, or for a value that comes twice."""

    def __init__(self) -> None:
        self._keys: list[np.ndarray] | None = []  # None once there is one
        self._n_rows = 0

    def add(self, cells: Cells) -> None:
        if self._keys is not None:
            keys = _keys(cells)
            if len(keys) < len(cells.array):
                self._keys = None
            elif self._n_rows < _MAX_ROWS:
                self._keys.append(keys)
        self._n_rows += len(cells.array)

    def as_identifier(self, column: Column, survey: Survey, header: str) -> str | None:
        """Describe the column if it is an identifier."""
        if self._keys is None or self._n_rows < 2:
            return None
        if len(np.unique(np.concatenate(self._keys))) < sum(map(len, self._keys)):
            return None
        if column.kind == "category":
            return "text that differs on every row"
        consecutive = column.kind == "number" and survey.high - survey.low + 1 == self._n_rows
        return "row numbers" if consecutive and _ID_HEADER.fullmatch(header) else None


def _keys(cells: Cells) -> np.ndarray:
    """Return a number for each distinct value; a whole number stands for itself in any block."""
    if cells.plain:
        return np.unique(cells.plain[0][cells.plain[0] == np.floor(cells.plain[0])])
    if cells.stored_kind not in (None, "category"):
        return np.empty(0)
    words = cells.words
    values = {
        value for value, is_gap in zip(words.values, words.missing, strict=True) if not is_gap
    }
    return np.array([int(v) if v.isdecimal() and len(v) < 16 else hash(v) for v in values], float)

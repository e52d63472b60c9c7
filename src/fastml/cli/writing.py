"""Write blocks of rows as CSV or JSON, formatting each distinct text once."""

import csv
import io
import re
from collections.abc import Sequence
from typing import IO

import numpy as np
import pyarrow as pa

from fastml._data.categories import factorise
from fastml._data.vector import Vector, from_array, object_array
from fastml.cli.console import to_json

Values = Vector | np.ndarray

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[-+][$€£]?[0-9.,]*[0-9](?:[eE][-+]?[0-9]+)?%? *|-")
# Semicolons too, since spreadsheets in many countries split on them.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^ | $')


class CsvWriter:
    """If `escape`, text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def __init__(self, file: IO[bytes], separator: str, *, escape: bool) -> None:
        self._file, self._separator, self._escape = file, separator, escape
        self._started = False
        self.n_escaped = 0

    def write(self, names: list[str], columns: Sequence[Values], gaps: np.ndarray) -> None:
        """Write rows, with an empty one before each position in `gaps`."""
        rows, *others = map(self._cells, columns)
        rows = list(map(self._separator.join, zip(rows, *others, strict=True))) if others else rows
        # Readers skip a line with nothing on it.
        rows = _with_gaps(rows, gaps, self._separator * len(others) or '""')
        if not self._started:
            rows.insert(0, self._separator.join(self._cells(object_array(names))))
            self._started = True
        self._file.write(("\n".join(rows) + "\n").encode())
        self._file.flush()

    def finish(self) -> None:
        """CSV has no ending."""

    def _cells(self, column: Values) -> list[str]:
        if isinstance(column, np.ndarray) and column.dtype.kind == "f":
            return _floats(column)
        codes, values = _distinct(column)
        cells, formulas = list(map(str, values)), []
        for at, cell in enumerate(cells):
            if self._escape and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
                cell = "'" + cell
                formulas.append(at)
            cells[at] = _quoted(cell) if _NEEDS_QUOTES.search(cell) else cell
        self.n_escaped += int(np.isin(codes, formulas).sum())
        return object_array([*cells, ""])[codes].tolist()


class JsonWriter:
    """Writes one array, with an object for each row on a line of its own."""

    n_escaped = 0

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._opening = "[\n"

    def write(self, names: list[str], columns: Sequence[Values], gaps: np.ndarray) -> None:
        """Write rows, with one of nulls before each position in `gaps`."""
        keys = [to_json(name).replace("%", "%%") for name in names]
        template = "{" + ", ".join(f"{key}: %s" for key in keys) + "}"
        rows = list(map(template.__mod__, zip(*map(self._cells, columns), strict=True)))
        rows = _with_gaps(rows, gaps, to_json(dict.fromkeys(names)))
        self._file.write((self._opening + ",\n".join(rows)).encode())
        self._file.flush()
        self._opening = ",\n"

    def finish(self) -> None:
        self._file.write(b"\n]\n")

    def _cells(self, column: Values) -> list[str]:
        if isinstance(column, np.ndarray) and column.dtype.kind == "f":
            return _floats(column) if np.isfinite(column).all() else list(map(to_json, column))
        codes, values = _distinct(column)
        return object_array([*map(to_json, values), '""'])[codes].tolist()


def _distinct(column: Values) -> tuple[np.ndarray, np.ndarray]:
    vector = factorise(column if isinstance(column, Vector) else from_array(column, "a class"))
    return vector.data, vector.values


def _floats(numbers: np.ndarray) -> list[str]:
    """Return what `repr` would. Arrow is quicker, and spells all but a few the same way."""
    numbers = np.ascontiguousarray(numbers, np.float64)
    array = pa.Array.from_buffers(pa.float64(), len(numbers), [None, pa.py_buffer(numbers)])
    cells = array.cast(pa.string()).to_pylist()
    is_usual = (abs(numbers) >= 1e-4) & (abs(numbers) < 1e9) & (numbers != np.floor(numbers))
    for at, number in zip(np.flatnonzero(~is_usual), numbers[~is_usual].tolist(), strict=True):
        cells[at] = repr(number)
    return cells


def _quoted(cell: str) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow([cell])
    return text.getvalue().removesuffix("\r\n")


def _with_gaps(rows: list[str], gaps: np.ndarray, empty: str) -> list[str]:
    return np.insert(object_array(rows), gaps, empty).tolist() if len(gaps) else rows

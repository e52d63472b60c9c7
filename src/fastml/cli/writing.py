"""Write blocks of rows as CSV or JSON, formatting each distinct text once."""

import re
from collections.abc import Sequence
from typing import IO

import numpy as np
import pandas as pd

from fastml.cli.console import to_json
from fastml.cli.table.cells import Text

Column = Text | np.ndarray

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[-+][$€£]?[0-9.,]*[0-9](?:[eE][-+]?[0-9]+)?%? *|-")
# Semicolons too, since spreadsheets in many countries split on them.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^ | $')


def _as_text(column: Column) -> Text:
    if isinstance(column, Text):
        return column
    codes, values = pd.factorize(column)
    return Text(codes, list(values))


def _is_float(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind == "f"


def _with_gaps(rows: list[str], gaps: np.ndarray, empty: str) -> list[str]:
    return np.insert(np.array(rows, dtype=object), gaps, empty).tolist() if len(gaps) else rows


class CsvWriter:
    """If `escape`, text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def __init__(self, file: IO[bytes], separator: str, *, escape: bool) -> None:
        self._file, self._separator, self._escape = file, separator, escape
        self._started = False
        self.n_escaped = 0

    def write(self, names: list[str], columns: Sequence[Column], gaps: np.ndarray) -> None:
        """Write rows, with an empty one before each position in `gaps`."""
        rows = list(map(self._separator.join, zip(*map(self._cells, columns), strict=True)))
        # Readers skip a line with nothing on it.
        rows = _with_gaps(rows, gaps, self._separator * (len(names) - 1) or '""')
        if not self._started:
            rows.insert(0, self._separator.join(self._cells(Text(np.arange(len(names)), names))))
            self._started = True
        self._file.write(("\n".join(rows) + "\n").encode())
        self._file.flush()

    def finish(self) -> None:
        """CSV has no ending."""

    def _cells(self, column: Column) -> list[str]:
        if isinstance(column, np.ndarray) and _is_float(column):
            return list(map(repr, column.tolist()))
        text = _as_text(column)
        cells = []
        for value, count in zip(map(str, text.raw), text.counts.tolist(), strict=True):
            if self._escape and _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
                value = "'" + value
                self.n_escaped += count
            cells.append(
                '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value
            )
        return np.array(cells, dtype=object)[text.codes].tolist()


class JsonWriter:
    """Writes one array, with an object for each row on a line of its own."""

    n_escaped = 0

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._opening = "[\n"

    def write(self, names: list[str], columns: Sequence[Column], gaps: np.ndarray) -> None:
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

    def _cells(self, column: Column) -> list[str]:
        if isinstance(column, np.ndarray) and _is_float(column):
            return list(map(repr if np.isfinite(column).all() else to_json, column.tolist()))
        text = _as_text(column)
        return np.array(list(map(to_json, text.raw)), dtype=object)[text.codes].tolist()

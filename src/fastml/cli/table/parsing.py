"""Parse whole rows with pandas' C parser: bare numbers directly, all else as distinct values."""

import io
from collections.abc import Iterable

import numpy as np
import pandas as pd

from fastml.cli.table.cells import Block, Plain, Text
from fastml.cli.table.layout import Layout
from fastml.cli.table.records import Records
from fastml.cli.table.values import MISSING_TEXT


class FileBlock(Block):
    """Rows of a file. `textual` is shared between blocks: the columns found to need their text."""

    def __init__(self, records: Records, layout: Layout, name: str, textual: set[int]) -> None:
        super().__init__({}, len(records.lines))
        self.records = records
        self._layout, self._name, self._textual = layout, name, textual
        columns = range(len(layout.names))
        as_text = textual | set(np.flatnonzero(records.padded).tolist())
        self._parse(columns, as_text)
        self.load_text(column for column in columns if column not in self.plain)

    def load_text(self, columns: Iterable[int]) -> None:
        if needed := {column for column in columns if column not in self._texts}:
            self._textual.update(needed)
            self._parse(sorted(needed), needed)

    def place(self, row: int, name: str) -> str:
        return f"{self._name} line {self.records.lines[row]}, column {name!r}"

    def _parse(self, columns: Iterable[int], as_text: set[int]) -> None:
        columns = list(columns)
        # pandas prepares each mark for each column, which is slow in a wide table.
        gaps = ["", *(mark for mark in MISSING_TEXT if mark.encode() in self.records.data)]
        frame = pd.read_csv(
            io.BytesIO(b"\n" + self.records.data),
            engine="c",
            sep=self._layout.separator,
            decimal=self._layout.decimal,
            header=None,
            names=range(self._layout.width),
            usecols=columns if len(columns) < self._layout.width else None,
            dtype={column: object for column in columns if column in as_text},
            na_values={column: gaps for column in columns if column not in as_text},
            keep_default_na=False,
            skipinitialspace=self._layout.separator != " ",
            low_memory=False,
        )
        if len(frame) != self.n_rows:
            raise AssertionError(f"{len(frame)} rows were parsed where {self.n_rows} were counted")
        for column, series in frame.items():
            if column in as_text:
                # Not dtype="category", with which pandas may turn 01234 into 1234.
                codes, values = pd.factorize(series.to_numpy())
                self._texts[column] = Text(
                    codes, values.tolist(), sure_points=self._layout.sure_points
                )
            elif series.dtype.kind in "iuf":
                self._keep_if_plain(column, series.to_numpy(np.float64))

    def _keep_if_plain(self, column: int, numbers: np.ndarray) -> None:
        if not self.records.marked[column]:
            self.plain[column] = Plain(numbers, "")
            return
        # Only from 1.000 to 999.999 can a mark before three digits be a thousands mark.
        size = np.abs(numbers)
        if (
            self.records.decisive[column]
            or ((size < 1) & (size > 0)).any()
            or ((size >= 1000) & (size != np.floor(size))).any()
        ):
            self.plain[column] = Plain(numbers, self._layout.decimal)

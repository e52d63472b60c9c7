"""A table in a file, read block by block."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tqdm import tqdm

from fastml._errors import DataError
from fastml.cli.console import note, shows_progress
from fastml.cli.table.fields import listing
from fastml.cli.table.layout import find_layout
from fastml.cli.table.parsing import FileBlock
from fastml.cli.table.records import Records, split_records, without_rows
from fastml.cli.table.source import Source
from fastml.cli.table.spelling import Spelling
from fastml.cli.table.totals import TotalsFinder


class Table(ExitStack):
    """Opens `path` as the command's reading options say; a context manager.

    `blocks()` can be called again if `rereadable`, for which a pipe is copied to a temporary file.
    """

    def __init__(self, path: str, options: Namespace, *, rereadable: bool = False) -> None:
        super().__init__()
        self._options = options
        self._noted: set[str] = set()
        self._source = source = Source(path, options.encoding, options.sheet, self._note)
        self.name = source.name
        with ExitStack() as stack:
            if source.size is None and (rereadable or not source.is_text):
                copy = Path(stack.enter_context(TemporaryDirectory())) / "table"
                with source.open() as pipe, copy.open("wb") as file:
                    shutil.copyfileobj(pipe, file)
                source.path = str(copy)
            pieces = stack.enter_context(closing(source.pieces()))
            head = next(pieces, b"")
            self._unread: Iterator[bytes] | None = chain([head], pieces)
            self._layout = find_layout(
                head,
                self.name,
                options.separator if source.is_text else ",",
                1 if source.is_parquet else options.header_line,
                self._note,
            )
            self.push(stack.pop_all())
        if not source.is_text:
            self._layout = self._layout._replace(sure_points=True)
        elif options.decimal and options.decimal != self._layout.separator:
            self._layout = self._layout._replace(decimal=options.decimal)
        self.size = source.size or 0  # on disk
        self.has_header = options.header_line != 0
        self.header = self._layout.names
        self.names = [name or f"column {i + 1}" for i, name in enumerate(self.header)]
        self.spelling = Spelling(options.decimal, options.dates, self._layout.separator)
        self._textual = set(range(len(self.names))) - self._layout.numeric

    def blocks(self, activity: str = "reading") -> Iterator[FileBlock]:
        """Yield the rows of data in order; no block is empty."""
        totals = TotalsFinder(self._layout)
        n_skipped = 0
        skipped: list[int] = []
        gaps = np.empty(0, np.intp)
        for records, is_last in self._records(activity):
            block = self._parse(records._replace(gaps=np.concatenate([gaps, records.gaps])))
            rows = [] if self._options.all_rows else totals.find(block, is_last=is_last)
            gaps = gaps[:0]
            if rows:
                n_skipped += len(rows)
                skipped += records.lines[rows][: 8 - len(skipped)].tolist()
                records = without_rows(block.records, np.array(rows), self._layout, self.name)
                if not len(records.lines):
                    gaps = records.gaps
                    continue
                # A label such as "Total" may be all that kept a column from being plain.
                self._textual.difference_update(self._layout.numeric)
                block = self._parse(records)
            yield block
        if skipped:
            more = f" and {n_skipped - len(skipped):,} more" * (n_skipped > len(skipped))
            self._note(
                f"skipped line{'s' * (n_skipped > 1)} {listing(skipped)}{more}: "
                "totals or a repeated header, not data (--all-rows keeps every row)"
            )

    def require_rows(self, n_rows: int) -> None:
        if not n_rows:
            raise DataError(f"{self.name} has a header but no rows of data")

    def _parse(self, records: Records) -> FileBlock:
        return FileBlock(records, self._layout, self.name, self._textual)

    def _records(self, activity: str) -> Iterator[tuple[Records, bool]]:
        """Yield the records that have rows, and whether they are the last."""
        pieces, self._unread = self._unread or self._source.pieces(), None
        waiting, gaps = None, np.empty(0, np.intp)
        with tqdm(
            desc=activity,
            total=self._source.size,
            unit="B",
            unit_scale=True,
            leave=False,
            delay=0.5,
            disable=not shows_progress(),
            file=sys.stderr,
        ) as bar:
            for records in split_records(pieces, self._layout, self.name, self._options.skip_lines):
                gaps = np.concatenate([gaps, records.gaps])
                if len(records.lines):
                    if waiting is not None:
                        yield waiting, False
                    waiting, gaps = records._replace(gaps=gaps), gaps[:0]
                bar.update(self._source.position - bar.n)
        if waiting is not None:
            yield waiting, True

    def _note(self, message: str) -> None:
        if message not in self._noted:  # a second pass has nothing new to say
            self._noted.add(message)
            note(f"{self.name}: {message}")

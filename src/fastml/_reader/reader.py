"""A table in a file, read block by block."""

import os
import shutil
import string
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from lzma import LZMAError
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa

from fastml._errors import DataError, ParameterError
from fastml._reader.cells import Block
from fastml._reader.formats import OPENERS, Opened, open_text
from fastml._reader.job import RAGGED, Job
from fastml._reader.names import counted, listing
from fastml._reader.parquet import open_parquet
from fastml._reader.totals import TotalsFinder

# What the libraries raise for a file that is damaged, or is of a kind that they do not read.
_DAMAGED = (OSError, EOFError, LZMAError, BadZipFile, zlib.error, pa.ArrowException)
_MALFORMED = (ValueError, LookupError, SyntaxError, NotImplementedError, StopIteration)


class Reader(ExitStack):
    """Opens `path`, or standard input for "-"; a context manager.

    `blocks()` can be called again if `rereadable`, for which a pipe is copied to a temporary file.
    """

    def __init__(self, path: str, job: Job, *, rereadable: bool = False) -> None:
        super().__init__()
        self.job, self._suffix = _checked(job), Path(path).suffix.lower()
        if self._suffix in (".xls", ".ods", ".numbers", ".json", ".jsonl", ".zst", ".tar"):
            raise job.error(f"is not read, being a {self._suffix} file; save it as CSV or xlsx")
        self._file: Any = Path(path)
        self.size = 0  # on disk; 0 for a pipe or a folder
        with ExitStack() as stack:
            if path == "-" or not os.path.isdir(path):
                source = os.dup(sys.stdin.fileno()) if path == "-" else path
                self._file = pipe = stack.enter_context(open(source, "rb", buffering=0))
                if not pipe.seekable() and (rereadable or self._suffix in OPENERS):
                    self._file = stack.enter_context(TemporaryFile(buffering=0))
                    shutil.copyfileobj(pipe, self._file)
                self.size = os.fstat(self._file.fileno()).st_size if self._file.seekable() else 0
            self.layout, blocks = self._open()
            self.push(stack.pop_all())
        self._unread: Iterator[Block] | None = blocks
        self.names = [name or f"column {at + 1}" for at, name in enumerate(self.layout.names)]

    @property
    def position(self) -> int:
        """How much of `size` has been read."""
        return self._file.tell() if self.size else 0

    def _open(self) -> Opened:
        with self._naming_damage():
            if isinstance(self._file, Path):
                return open_parquet(self._file, "", self.job)
            if self.size:
                self._file.seek(0)
            # Each pass has its own file object, since the libraries close it.
            file = open(self._file.fileno(), "rb", closefd=False)  # noqa: SIM115
            return OPENERS.get(self._suffix, open_text)(file, self._suffix, self.job)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (DataError, MemoryError):
            raise
        except _DAMAGED + _MALFORMED as error:
            kind = self._suffix[1:] or "a table"
            raise self.job.error(f"cannot be read as {kind}: {error or 'it ends early'}") from error

    def blocks(self) -> Iterator[Block]:
        """Yield the rows of data in order; no block is empty. Ragged rows join the job's faults."""
        job, totals, skipped = self.job, TotalsFinder(self.layout), list[int]()
        blocks, self._unread = self._unread or self._open()[1], None
        job.faults.clear()
        gaps, has_rows = np.empty(0, np.intp), False
        with self._naming_damage():
            for block in blocks:
                block = block._replace(gaps=np.union1d(gaps, block.gaps))
                if len(block.lines) and not job.all_rows:
                    found = totals.find(block)
                    skipped += block.lines[found].tolist()
                    block = block.without(found)
                gaps = block.gaps[: 0 if len(block.lines) else None]
                if len(block.lines):
                    has_rows = True
                    yield block
        if skipped:
            job.note(
                f"skipped line{'s' * (len(skipped) > 1)} {listing(skipped)}: totals or a repeated "
                f"header, not data ({job.say(all_rows=True)} keeps every row)"
            )
        if job.skip_ragged and (ragged := job.faults.pop(RAGGED, None)):
            lines = ragged.lines
            job.note(f"skipped {counted(len(lines), 'ragged row')}, at line {listing(lines)}")
        if not has_rows:
            job.refuse_faults()
            raise job.error("has a header but no rows of data")


def _checked(job: Job) -> Job:
    def check(is_valid: object, option: str, wanted: str) -> None:
        if not is_valid and (value := getattr(job, option)) is not None:
            raise ParameterError(f"{job.say(**{option: value})} is not {wanted}")

    mark = job.separator = {"tab": "\t", r"\t": "\t", "space": " "}.get(
        str(job.separator).lower(), job.separator
    )
    check(
        mark in [*" \t\x1f", *string.punctuation.replace('"', "")],
        "separator",
        "one punctuation mark, tab or space",
    )
    check(job.decimal in (".", ","), "decimal", ". or ,")
    check(job.dates in ("day-first", "month-first"), "dates", "day-first or month-first")
    try:
        "".encode(job.encoding or "utf-8")
    except LookupError:
        check(False, "encoding", "a known text encoding")
    return job

"""A table in a file, read block by block."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from fastml._errors import DataError
from fastml._reader.cells import Block
from fastml._reader.formats import OPENERS, Opened, open_text
from fastml._reader.job import RAGGED, Job
from fastml._reader.names import counted, listing
from fastml._reader.totals import TotalsFinder


class Reader(ExitStack):
    """Opens `path`, or standard input for "-"; a context manager.

    `blocks()` can be called again if `rereadable`, for which a pipe is copied to a temporary file.
    """

    def __init__(self, path: str, job: Job, *, rereadable: bool = False) -> None:
        super().__init__()
        is_folder = path != "-" and os.path.isdir(path)
        self.job, self._suffix = job, ".parquet" if is_folder else Path(path).suffix.lower()
        if self._suffix in (".xls", ".ods", ".numbers", ".json", ".jsonl", ".zst", ".tar"):
            raise job.error(f"is not read, being a {self._suffix} file; save it as CSV or xlsx")
        self._file: Any = Path(path)
        self.size = 0  # on disk; 0 for a pipe or a folder
        with ExitStack() as stack:
            if not is_folder:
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
            file = self._file
            if self.size:
                file.seek(0)
            if not isinstance(file, Path):  # the libraries close it, so each pass has its own
                file = open(file.fileno(), "rb", closefd=False)  # noqa: SIM115
            return OPENERS.get(self._suffix, open_text)(file, self._suffix, self.job)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (DataError, MemoryError, ImportError):
            raise
        except Exception as error:  # each library has many of its own for a damaged file
            kind, cause = self._suffix[1:] or "a table", str(error) or "it ends early"
            raise self.job.error(f"cannot be read as {kind}: {cause}") from error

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

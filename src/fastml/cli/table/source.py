"""Open a file of any supported format as pieces of delimited UTF-8 text."""

import csv
import io
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from importlib import import_module
from lzma import LZMAError
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from fastml._errors import DataError
from fastml.cli.console import need

PIECE_SIZE = 1 << 22
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the strictest first: nearly anything is valid cp1252
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_WORKBOOKS = (".xlsx", ".xlsm")
_PARQUET = (".parquet", ".pq")
_DAMAGED = (EOFError, LZMAError, OSError, zipfile.BadZipFile, zlib.error)


class Source:
    """A file, or standard input for "-". Workbooks and Parquet are rewritten as CSV."""

    def __init__(
        self, path: str, encoding: str | None, sheet: str | None, note: Callable[[str], None]
    ) -> None:
        self.name = "standard input" if path == "-" else path
        self.path = path
        self._suffix = Path(path).suffix.lower()
        self.is_parquet = self._suffix in _PARQUET
        self.is_text = not self.is_parquet and self._suffix not in _WORKBOOKS
        self.position = 0  # in the file, for a progress bar
        self._encoding, self._sheet, self._note = encoding, sheet, note
        if self._suffix in (".xls", ".ods", ".numbers", ".json", ".jsonl", ".zst", ".tar"):
            raise DataError(f"{path}: {self._suffix} files are not read; save it as CSV or xlsx")

    @property
    def size(self) -> int | None:
        """The size of the file, or None for a pipe, which can be read only once."""
        return (
            os.path.getsize(self.path) if self.path != "-" and os.path.isfile(self.path) else None
        )

    def open(self) -> IO[bytes]:
        return open(os.dup(sys.stdin.fileno()) if self.path == "-" else self.path, "rb")

    def pieces(self) -> Generator[bytes, None, None]:
        """Yield the text in pieces that may end anywhere, with every line end as a line feed."""
        read = self._text if self.is_text else self._parquet if self.is_parquet else self._workbook
        with self.open() as file:
            try:
                for piece in read(file):
                    self.position = file.tell() if file.seekable() else self.position + len(piece)
                    yield piece
            except _DAMAGED as error:
                raise DataError(f"{self.name} cannot be read: {error}") from error

    def _text(self, file: Any) -> Iterator[bytes]:
        with ExitStack() as stack:
            if self._suffix in _COMPRESSIONS:
                file = stack.enter_context(import_module(_COMPRESSIONS[self._suffix]).open(file))
            elif self._suffix == ".zip":
                file = stack.enter_context(self._only_member(zipfile.ZipFile(file)))
            file = io.BufferedReader(file, PIECE_SIZE)
            encoding = self._encoding or self._detect(file.peek(PIECE_SIZE))
            text = stack.enter_context(io.TextIOWrapper(file, encoding, errors="surrogateescape"))
            line = 1
            try:
                while piece := text.read(PIECE_SIZE):
                    data = piece.replace("\ufeff", "").encode()
                    yield data
                    line += data.count(b"\n")
            except UnicodeError as error:
                if isinstance(error, UnicodeEncodeError):  # the bad byte, kept as a surrogate
                    line += error.object.count("\n", 0, error.start)
                raise DataError(
                    f"{self.name} line {line} is not {encoding} text; "
                    "name the file's encoding, as in --encoding cp1252"
                ) from error

    def _detect(self, head: bytes) -> str:
        if len(head) >= PIECE_SIZE:
            # An even offset beside a line end splits no character in any of the encodings.
            head = head[: (max(head.rfind(b"\n"), head.rfind(b"\r")) + 1) & ~1]
        # A table is not prose, so how much it looks like a language must not count.
        matches = from_bytes(
            head, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
        )
        if not matches:
            raise DataError(
                f"{self.name} is not UTF-8, UTF-16 or Windows-1252 text; "
                "if it is a table, name its encoding with --encoding"
            )
        return min((match.encoding for match in matches), key=_ENCODINGS.index)

    def _only_member(self, archive: zipfile.ZipFile) -> IO[bytes]:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        ]
        if len(members) != 1 or members[0].flag_bits & 1:
            raise DataError(f"{self.name} must hold exactly one file, with no password")
        return archive.open(members[0])

    def _workbook(self, file: IO[bytes]) -> Iterator[bytes]:
        openpyxl = need("openpyxl", "reading xlsx")
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        except (KeyError, SyntaxError, ValueError) as error:
            raise DataError(f"{self.name} is not an xlsx workbook: {error}") from error
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        title = self._sheet or next(
            (title for title in sheets if sheets[title].sheet_state == "visible"), ""
        )
        if title not in sheets:
            raise DataError(f"{self.name} has no sheet {title!r}; it has {', '.join(sheets)}")
        if len(sheets) > 1 and not self._sheet:
            self._note(f"read the sheet {title!r} of {len(sheets)}; --sheet chooses another")
        sheets[title].reset_dimensions()  # some writers declare a size that cuts the data short
        rows = list(sheets[title].iter_rows(values_only=True))
        width = max(map(len, rows), default=0)
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [*row, *[None] * (width - len(row))] for row in rows
        )
        yield text.getvalue().encode()

    def _parquet(self, file: IO[bytes]) -> Iterator[bytes]:
        arrow = need("pyarrow", "reading Parquet")
        try:
            table = import_module("pyarrow.parquet").ParquetFile(file)
            # Widened first, or a float32 would be printed as a slightly different float64.
            schema = arrow.schema(
                field.with_type(arrow.float64()) if arrow.types.is_floating(field.type) else field
                for field in table.schema_arrow
                if not field.name.startswith("__index_level_")
            )
            writing = import_module("pyarrow.csv")
            for index, batch in enumerate(table.iter_batches(1 << 15, columns=schema.names)):
                text = io.BytesIO()
                options = writing.WriteOptions(include_header=index == 0)
                writing.write_csv(batch.cast(schema), text, options)
                yield text.getvalue()
        except arrow.ArrowException as error:
            raise DataError(f"{self.name} cannot be read as a flat table: {error}") from error

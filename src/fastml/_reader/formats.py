"""Open a file of any supported format as its layout and its blocks of rows."""

import codecs
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from importlib import import_module
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._data.spelling import tidy
from fastml._reader.cells import Block, Cells
from fastml._reader.delimited import (
    MAX_ROW_SIZE,
    Dialect,
    count_lines,
    read_blocks,
    sample_rows,
    trimmed,
)
from fastml._reader.job import Job
from fastml._reader.layout import Layout, Row, find_footer, find_layout
from fastml._reader.names import counted
from fastml._reader.parquet import open_parquet

Opened = tuple[Layout, Iterator[Block]]

PIECE_SIZE = 1 << 22
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_ATTRIBUTE = rb"""(?im)^\s*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*({.*}|\w+)"""


def open_text(file: Any, suffix: str, job: Job) -> Opened:
    pieces = _pieces(file, suffix, job)
    first = next(pieces)
    if re.match(rb"(?:[-+.,0-9]+(?: +(?:qid|[0-9]+):[-+.0-9eE]+)+ *\n){2}", first[0]):
        raise job.error("is in LIBSVM's sparse format, which is not read; save it as CSV")
    dialect, rows = sample_rows(first[0], job)
    layout = find_layout(rows, job)._replace(separator=dialect.separator)
    return layout, read_blocks(chain([first], pieces), dialect, layout, job)


def _pieces(file: Any, suffix: str, job: Job) -> Iterator[tuple[bytes, bool]]:
    """Yield UTF-8 in whole lines, and whether it is the last piece, which is never a short one."""
    if suffix in _COMPRESSIONS:
        file = import_module(_COMPRESSIONS[suffix]).open(file)
    elif suffix == ".zip":
        archive = zipfile.ZipFile(file)
        names = [name for name in archive.namelist() if not re.match("__MACOSX/|.*/$", name)]
        if len(names) != 1 or archive.getinfo(names[0]).flag_bits & 1:
            raise job.error("must hold exactly one file, with no password")
        file = archive.open(names[0])
    is_marked = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    encoding = job.encoding or ("utf-16" if is_marked else "utf-8")
    text, held, line = io.TextIOWrapper(file, encoding, errors="surrogateescape"), b"", 1
    try:
        while piece := text.read(PIECE_SIZE) + (end := text.readline(MAX_ROW_SIZE)):
            if len(end) == MAX_ROW_SIZE:
                raise job.error(f"has a line longer than {MAX_ROW_SIZE >> 20} MB")
            data = piece.replace("\ufeff", "").encode()
            if b"\0" in data:
                line += data.count(b"\n", 0, data.index(b"\0"))
                advice = f"if it is text, name its encoding, as in {job.say(encoding='utf-16-le')}"
                raise job.error(f"line {line} has a NUL character; {advice}")
            if held and end and data.lstrip(b",;|\t\n "):
                yield held, False
                held = b""
            held, line = held + data, line + count_lines(data)
    except UnicodeError as error:
        if isinstance(error, UnicodeEncodeError):  # the bad byte, kept as a surrogate
            line += error.object.count("\n", 0, error.start)
        raise job.error(
            f"line {line} is not {encoding} text. Name its encoding: cp1250 for Central Europe, "
            "cp1251 for Cyrillic, gbk for Chinese, shift_jis for Japanese, cp949 for Korean; "
            f"for Western languages add {job.say(encoding='cp1252')}"
        ) from error
    yield held if held.endswith(b"\n") else held + b"\n", True


def open_workbook(file: IO[bytes], suffix: str, job: Job) -> Opened:
    sheet = _read_sheet(file, job, data_only=False)
    formulas = [
        (at, i) for at, row in enumerate(sheet) for i, c in enumerate(row) if c.data_type == "f"
    ]
    sheet = _read_sheet(file, job, data_only=True) if formulas else sheet
    unsaved = [sheet[at][i] for at, i in formulas if not job.skips(at + 1)]
    if unsaved := [cell for cell in unsaved if cell.value is None and cell.data_type == "n"]:
        raise job.error(
            f"has {counted(len(unsaved), 'formula')} with no saved value, first in "
            f"{unsaved[0].coordinate}; open it in a spreadsheet, and save it again"
        )
    width = max(map(len, sheet), default=0)
    table = [list(map(_value, row)) + [None] * (width - len(row)) for row in sheet]
    lines = [
        line
        for line, row in enumerate(table, 1)
        if line >= (job.header_line or 0) and any(map(_spelled, row)) and not job.skips(line)
    ]
    head, tail = (
        [Row(line, line + 1, [tidy(_spelled(cell)) for cell in table[line - 1]]) for line in part]
        for part in (lines[:200], lines[-30:])
    )
    layout = find_layout(head, job)
    end = find_footer(tail, layout, job) or len(table) + 1
    rows = table[layout.first_line - 1 : end - 1]
    columns = [_sheet_column([row[at] for row in rows], job) for at in range(width)]
    block = Block(columns, np.arange(len(rows)) + layout.first_line, is_last=True)
    return layout, iter([trimmed(block, end, layout, job)])


def _read_sheet(file: IO[bytes], job: Job, *, data_only: bool) -> list[Any]:
    try:
        from openpyxl import load_workbook
    except ImportError as error:
        raise ModuleNotFoundError("reading xlsx needs openpyxl: pip install openpyxl") from error
    book = load_workbook(file, read_only=True, data_only=data_only)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    title = job.sheet or next((t for t in sheets if sheets[t].sheet_state == "visible"), "")
    if title not in sheets:
        raise job.error(f"has no sheet {title!r}; it has {', '.join(sheets)}")
    if len(sheets) > 1 and not job.sheet:
        job.note(f"read the sheet {title!r} of {len(sheets)}: {', '.join(sheets)}")
    sheets[title].reset_dimensions()  # some writers declare a size that cuts the data short
    return list(sheets[title].iter_rows())


def _value(cell: Any) -> Any:
    # Under a format such as h:mm, openpyxl takes 24 hours or more for a day in 1900.
    if isinstance(cell.value, datetime) and re.fullmatch("[hms:.0;@]+", cell.number_format):
        to_days = import_module("openpyxl.utils.datetime").to_excel
        return timedelta(seconds=round(86400 * to_days(cell.value, cell.parent.parent.epoch), 3))
    return cell.value


def _spelled(cell: Any) -> str:
    """Write a stored value so that it reads back the same."""
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
        return "-" * (cell.days < 0) + clock.removesuffix(".000000")
    return "" if cell is None else str(cell)


def _sheet_column(cells: list[Any], job: Job) -> Cells:
    types = {float if type(cell) is int else type(cell) for cell in cells if cell is not None}
    if len(types) == 1 and str not in types:
        with suppress(OverflowError, pa.ArrowInvalid):  # integers that Arrow has no room for
            return Cells(pa.array(cells), job.missing)
    texts = pa.array([_spelled(cell) or None for cell in cells], pa.string())
    return Cells(texts, job.missing, frozenset(str(cell) for cell in cells if type(cell) is float))


def open_arff(file: IO[bytes], suffix: str, job: Job) -> Opened:
    """Read the rows as CSV. SciPy's reader fails on text, accents and most quoted values."""
    pieces = (
        (re.sub(rb"(?m)^%.*", b"", data).replace(b"\\'", b"''"), last)
        for data, last in _pieces(file, "", job)
    )
    first = next(pieces)
    header, *body = re.split(rb"(?im)^[ \t]*@data\b", first[0], maxsplit=1)
    attributes = re.findall(_ATTRIBUTE, header)
    if not body or not attributes or body[0].lstrip().startswith(b"{"):
        raise job.error("is not a dense ARFF file, with @attribute lines and then @data")
    dialect = Dialect(",", "'" if first[0].count(b"'") >= first[0].count(b'"') else '"')
    names = [name.decode().strip("'\"") for name, _ in attributes]
    layout = Layout(names, len(names), header.count(b"\n") + 2)

    def typed(cells: Cells, kind: bytes) -> Cells:
        if kind.lower() in (b"string", b"date"):
            return cells
        text = pc.utf8_trim_whitespace(cells.array)
        text = pc.if_else(pc.equal(text, "?"), None, text)
        if kind.startswith(b"{"):
            levels = pa.array(dialect.rows(kind[1:-1] + b"\n", -1, job)[0].cells)
            codes = pc.index_in(text, levels)
            if undeclared := text.filter(codes.is_null()).drop_null():
                raise job.error(f"holds {undeclared[0].as_py()!r}, which its @attribute lacks")
            return Cells(pa.DictionaryArray.from_arrays(codes, levels), job.missing)
        return Cells(text.cast("f8"), job.missing)

    kinds = [kind for _, kind in attributes]
    blocks = read_blocks(chain([first], pieces), dialect, layout, job)
    return layout, (b._replace(columns=list(map(typed, b.columns, kinds))) for b in blocks)


OPENERS = {".xlsx": open_workbook, ".xlsm": open_workbook, ".arff": open_arff}
OPENERS |= {".parquet": open_parquet, ".pq": open_parquet}

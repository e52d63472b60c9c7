"""Read delimited text with Arrow's CSV parser, and give every row its line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fastml._data.frames import arrow_values
from fastml._data.spelling import tidy
from fastml._reader.cells import Block, Cells
from fastml._reader.job import RAGGED, Fault, Job
from fastml._reader.layout import Layout, Row, find_footer, is_value, is_word
from fastml._reader.names import counted

MAX_ROW_SIZE = 1 << 25
_SAMPLE = rb"(?:[\s,;|]*+[^\n]*+\n){,200}"


class Parsed(NamedTuple):
    """The whole rows at the start of some text."""

    columns: list[Any]  # of the rows that have the expected number of fields
    ragged: list[Any]  # the other rows, as Arrow describes them
    fits: np.ndarray  # for every row: it is in `columns`
    starts: np.ndarray  # for every row and for the rest: its line, counted from 0


class Dialect(NamedTuple):
    separator: str
    quote: str = '"'
    is_aligned: bool = False  # any run of spaces and tabs is one separator

    def unpadded(self, data: bytes) -> bytes:
        """Remove the spaces that align columns or stand before quotes, which Arrow would keep."""
        quote, separator = self.quote.encode(), re.escape(self.separator).encode()
        quoted = b'"(?:[^"]++|"")*+"'.replace(b'"', quote)
        if self.is_aligned:
            fields = re.compile(quoted + rb"|\S+").findall
            return b"\n".join(b" ".join(fields(line)) for line in data.split(b"\n"))
        if self.separator == " " or quote not in data:
            return data
        if not re.search(rb"%b +%b" % (separator, quote), data):
            return data
        return re.sub(rb"(?m)(^|%b) *(%b)" % (separator, quoted), rb"\1\2", data)

    def parse(self, data: bytes, width: int) -> Parsed:
        # The last row is this blank line, or the row with an open quote that swallows it.
        data += b"\n"
        names, ragged = list(map(str, range(width))), list[Any]()

        def set_aside(row: Any) -> str:
            ragged.append(row)
            return "skip"

        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=self.separator,
                quote_char=self.quote,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        columns = [column.chunk(0) for column in table.combine_chunks().columns]
        fits = np.ones(len(table) + len(ragged), bool)
        fits[[row.number - 1 for row in ragged]] = False
        heights = np.ones(len(fits), np.intp)
        if count_lines(data) > len(fits):
            heights[~fits] += np.array([row.text.count("\n") for row in ragged], np.intp)
            for column in columns:
                heights[fits] += arrow_values(pc.count_substring(column, "\n"), np.int32)
        columns = [column[:-1] for column in columns] if fits[-1] else columns
        ragged = ragged if fits[-1] else ragged[:-1]
        return Parsed(columns, ragged, fits[:-1], heights.cumsum() - heights)

    def rows(self, data: bytes, first_line: int, job: Job) -> list[Row]:
        """Return the rows of a few lines, whatever their widths, apart from blank ones."""
        columns, ragged, fits, starts = self.parse(self.unpadded(data), 1)
        cells = dict(zip(np.flatnonzero(fits), zip(columns[0].to_pylist()), strict=True))
        for width, group in groupby(sorted(ragged), lambda row: row.actual_columns):
            _, _, numbers, texts = zip(*group, strict=True)
            columns = self.parse("\n".join([*texts, ""]).encode(), width).columns
            found = zip(*(column.to_pylist() for column in columns), strict=True)
            cells |= zip(np.subtract(numbers, 1), found, strict=True)
        lines = (first_line + starts).tolist()
        rows = (
            Row(lines[at], lines[at + 1], [tidy(c or "") for c in cells[at]])
            for at in sorted(cells)
        )
        return [row for row in rows if any(row.cells) and not job.skips(row.line)]


def sample_rows(data: bytes, job: Job) -> tuple[Dialect, list[Row]]:
    """Find how the start of a file is written, and return its first rows."""
    separator, line = job.separator, job.header_line or 1
    if declared := re.match(rb'(?im)"?sep=([ -~\t])"?\1*$', data):
        separator, data = separator or declared[1].decode(), data[declared.end() :]
    data = b"".join(data.split(b"\n", line - 1)[line - 1 :])
    data = re.findall(_SAMPLE, data[: data.find(b"\n", 1 << 20) + 1 or None])[0]
    n_single = len(re.findall(rb"(?m)(?:^|[,;|\t ])'[^'\n]*'(?=[,;|\t ]|$)", data))
    quote = "'" if 2 * n_single > count_lines(data) and b'"' not in data else '"'
    best: tuple[int, Dialect, list[Row]] | None = None
    # On a tie the earlier wins: it is the less likely to be part of a value.
    for mark in separator or filter(lambda mark: mark.encode() in data, "\t;|,"):
        rows = Dialect(mark, quote).rows(data, line, job)
        count = max(Counter(len(row.cells) for row in rows if row.cells[1:]).values(), default=0)
        # A separator also parts the names; a decimal comma is found only between digits.
        named = any(row.cells[1:] and any(map(is_word, row.cells)) for row in rows[:50])
        named |= job.header_line == 0 or not all(is_value(mark.join(r.cells)) for r in rows[-1:])
        fits = count and (rows[0].cells[1:] or (named and 2 * count > len(rows)))
        if (separator or fits) and (best is None or count > best[0]):
            best = count, Dialect(mark, quote), rows
    has_runs = re.search(rb"(?m)^ |  | $|\t", data)
    is_spaced = best and best[2] and "  " in best[2][-1].cells[0]
    if (separator == " " and has_runs) or (not separator and (not best or is_spaced)):
        rows = Dialect(" ", quote, True).rows(data, line, job)
        if rows and _are_aligned(rows, is_asked=bool(separator)):
            return Dialect(" ", quote, True), rows
    if best:
        return best[1:]
    # One column, whose commas are part of its values.
    single = Dialect(next((mark for mark in ",;\t|" if mark.encode() not in data), "\x1f"), quote)
    return single, single.rows(data, line, job)


def _are_aligned(rows: list[Row], *, is_asked: bool) -> bool:
    last = rows[-1].cells
    if len({len(row.cells) for row in rows[1 if len(rows) > 3 else 0 :]}) > 1:
        return False
    is_one_value = any(is_value(" ".join(row.cells)) for row in rows)  # 1 234, or 12 km
    return is_asked or (len(rows[0].cells) > 1 and any(map(is_value, last)) and not is_one_value)


def read_blocks(
    pieces: Iterable[tuple[bytes, bool]], dialect: Dialect, layout: Layout, job: Job
) -> Iterator[Block]:
    """Yield the rows of data in pieces of whole lines, each with whether it is the last."""
    rest, line = b"", 1
    for piece, is_last in pieces:
        if line < layout.first_line:
            *above, piece = piece.split(b"\n", layout.first_line - line)
            line += len(above)
        data = dialect.unpadded(rest + piece)
        columns, ragged, fits, starts = dialect.parse(data, layout.width)
        lines, end = line + starts[:-1], line + starts[-1]
        rest = _last_lines(data, count_lines(data) - starts[-1])  # a row whose quote is open
        if starts[-1] > len(fits):
            _check_quotes(data.decode(), columns, lines[fits], dialect.quote, job)
        if rest and (is_last or len(rest) > MAX_ROW_SIZE):
            raise job.error(f"line {end} opens a quote that is never closed")
        if is_last and len(lines):
            first = lines[-30:][0]
            tail = dialect.rows(_last_lines(data, end - first), first, job)
            end = find_footer(tail, layout, job) or end
        padding = dialect.separator + dialect.quote + " \t"
        widths = {
            lines[row.number - 1]: row.actual_columns for row in ragged if row.text.strip(padding)
        }
        gaps = np.array(list(widths), np.intp)
        for at in gaps[(gaps < end) & ~job.skips(gaps)].tolist():
            _add_ragged(at, widths[at], layout, job)
        block = Block([Cells(array, job.missing) for array in columns], lines[fits], gaps, is_last)
        yield trimmed(block, end, layout, job, data, line)
        line += starts[-1]


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))  # bytes.count is slow


def _last_lines(data: bytes, count: int) -> bytes:
    return b"\n".join(data.rsplit(b"\n", count + 1)[-count - 1 :]) if count else b""


def _check_quotes(text: str, columns: list[Any], lines: np.ndarray, quote: str, job: Job) -> None:
    """Refuse a stray quote, which makes one cell of all up to the next quote, and what follows."""
    for column in columns:
        rows, at = pc.indices_nonzero(pc.match_substring(column, "\n")), 0
        for row, cell in zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True):
            at = text.find(quote + cell.rstrip(" ").replace(quote, quote * 2), at) + 1
            if not at:
                raise job.error(f"line {lines[row]} opens a quote that is never closed")


def trimmed(
    block: Block, end: int, layout: Layout, job: Job, data: bytes = b"", line: int = 0
) -> Block:
    """Drop the spare columns, and the rows that are blank, skipped or under the table."""
    blank = np.ones(len(block.lines), bool)
    for cells in block.columns:
        blank &= cells.blanks()
        if not blank.any():
            break
    dropped = job.skips(block.lines) | (block.lines >= end)
    for cells in block.columns[len(layout.names) :]:
        for at in block.lines[~dropped & ~(spare := cells.blanks())].tolist():
            _add_ragged(at, layout.width, layout, job)
        dropped |= ~spare
    block = block._replace(columns=block.columns[: len(layout.names)])
    block = block.without(blank | dropped)
    if blank.any() and layout.width > 1:  # a row of empty cells keeps its place; an empty line none
        empty = [at for at, text in enumerate(data.split(b"\n"), line) if not text]
        block = block._replace(gaps=np.setdiff1d(block.gaps, empty))
    return block


def _add_ragged(line: int, width: int, layout: Layout, job: Job) -> None:
    expected = f"the header has {len(layout.names)}"
    if width == len(layout.names) or job.header_line == 0:
        expected = f"other rows have {layout.width}"
    first = f"line {line} has {counted(width, 'field')}, but {expected}"
    fault = job.faults.setdefault(RAGGED, Fault(first, last_resort={"skip_ragged": True}))
    fault.lines.append(line)

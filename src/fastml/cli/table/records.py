"""Cut text into whole rows, number their lines and count their fields.

pandas pads a short row without a word and does not say which line a row came from, so the
positions of separators and line ends are found here first, by NumPy over the bytes.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fastml._errors import DataError
from fastml.cli.table.layout import Layout

MAX_ROW_SIZE = 1 << 25
_MAX_PADDING = 256
_LINE_FEED, _SPACE, _QUOTE, _ZERO = b'\n "0'


class Records(NamedTuple):
    """Rows that each have the right number of fields."""

    data: bytes
    lines: np.ndarray  # where each row begins
    gaps: np.ndarray  # lines that count as rows but hold no data, such as ",,,"
    padded: np.ndarray  # for each column: a whole number has leading zeros, as in a postcode
    marked: np.ndarray  # for each column: the layout's decimal mark occurs
    decisive: np.ndarray  # for each column: that mark is somewhere not followed by three digits


def split_records(
    pieces: Iterable[bytes], layout: Layout, name: str, skipped: list[range]
) -> Iterator[Records]:
    """Yield the rows of data, leaving out the header, blank rows and the `skipped` lines."""
    rest, line = b"", 1
    for piece in _ending_in_line_feed(pieces):
        rest += piece
        if (nul := rest.find(b"\0")) >= 0:
            line += rest.count(b"\n", 0, nul)
            raise DataError(
                f"{name} line {line} has a NUL character; "
                "if the file is text, name its encoding, as in --encoding utf-16-le"
            )
        while line < layout.first_line and b"\n" in rest:
            rest, line = rest[rest.index(b"\n") + 1 :], line + 1
        scan = _Scan(rest, line, layout, name)
        if scan.size:
            yield scan.records(skipped)
            rest, line = rest[scan.size :], line + scan.n_lines
        if len(rest) > MAX_ROW_SIZE:
            break
    if rest:
        raise DataError(
            f"{name} line {line} opens a quote that is never closed"
            if b"\n" in rest
            else f"{name} line {line} is longer than {MAX_ROW_SIZE >> 20} MB"
        )


def without_rows(records: Records, rows: np.ndarray, layout: Layout, name: str) -> Records:
    """Turn some rows into gaps."""
    scan = _Scan(records.data, 0, layout, name)
    kept = scan.records([range(line, line + 1) for line in scan.lines[rows]])
    gaps = np.union1d(records.gaps, records.lines[rows])
    return kept._replace(lines=np.delete(records.lines, rows), gaps=gaps)


def _ending_in_line_feed(pieces: Iterable[bytes]) -> Iterator[bytes]:
    last = b""
    for piece in filter(None, pieces):
        yield last
        last = piece
    yield last if last.endswith(b"\n") else last + b"\n"


class _Scan:
    """The fields of the complete rows at the start of `data`, whose first line is `line`."""

    def __init__(self, data: bytes, line: int, layout: Layout, name: str) -> None:
        self._data, self._layout, self._name = data, layout, name
        # A line feed before and a few after, so that looking at neighbours stays in bounds.
        self._bytes = text = np.frombuffer(b"\n" + data + b"\n" * 4, np.uint8)
        self._separator = ord(layout.separator)
        body = text[: len(data) + 1]
        ends = np.flatnonzero((body == self._separator) | (body == _LINE_FEED))
        line_feeds = ends[text[ends] == _LINE_FEED]
        if b'"' in data:
            ends = ends[np.searchsorted(self._quotes(line), ends) % 2 == 0]
        # Field i lies between ends[i] and ends[i + 1]; row j has the fields from rows[j].
        self._rows = np.flatnonzero(text[ends] == _LINE_FEED)
        self._ends = ends[: self._rows[-1] + 1]
        lines = np.searchsorted(line_feeds, self._ends[self._rows])
        self.size, self.n_lines, self.lines = int(self._ends[-1]), int(lines[-1]), line + lines[:-1]

    def _quotes(self, line: int) -> np.ndarray:
        """Return the positions of the quotes that open and close fields, in turn."""
        text, bounds = self._bytes, [self._separator, _LINE_FEED, _QUOTE]
        quotes = np.flatnonzero(text == _QUOTE)
        if np.isin(text[quotes[::2] - 1], bounds).all() and (
            np.isin(text[quotes[1::2] + 1], bounds).all()
        ):
            return quotes
        # Some quote is inside a field, as in 5" disk, where it is an ordinary character.
        bound = re.escape(self._layout.separator.encode()) + rb"\n"
        found = []
        for field in re.finditer(rb'[%b] *+(")(?:[^"]++|"")*+("?)' % bound, text.tobytes()):
            found += [field.start(1), field.start(2)]
            if field[2] and b"\n" in field[0][1:] and text[field.end()] not in [*bounds, _SPACE]:
                line += self._data.count(b"\n", 0, field.start(1) - 1)
                raise DataError(f"{self._name} line {line} opens a quote that is never closed")
        return np.array(found, dtype=np.intp)

    def records(self, skipped: list[range]) -> Records:
        starts = self._starts()
        widths = np.diff(self._rows)
        empty = starts == self._ends[1:]
        dropped = np.logical_and.reduceat(empty, self._rows[:-1])
        gaps = dropped & (widths == self._layout.width)
        for lines in skipped:
            named = (self.lines >= lines.start) & (self.lines < lines.stop)
            dropped |= named
            gaps |= named
        self._check_widths(widths, empty, dropped)
        data, ends = self._data[: self.size], self._ends[1:]
        if dropped.any():
            kept = np.repeat(~dropped, np.diff(self._ends[self._rows]))
            data = self._bytes[1 : self.size + 1][kept].tobytes()
        # Each field's column; the fields of dropped rows go to a spare one at the end.
        width = self._layout.width
        columns = np.arange(len(ends)) - np.repeat(self._rows[:-1], widths)
        columns[np.repeat(dropped, widths)] = width

        def in_columns(fields: np.ndarray) -> np.ndarray:
            return np.bincount(columns[fields], minlength=width)[:width] > 0

        zeros = np.flatnonzero(self._bytes[starts] == _ZERO)
        marks = np.flatnonzero(self._bytes[: self.size] == ord(self._layout.decimal))
        marked = np.searchsorted(ends, marks)
        grouping = ~self._is_digit(marks + 4)
        for step in (1, 2, 3):
            grouping &= self._is_digit(marks + step)
        return Records(
            data,
            self.lines[~dropped],
            self.lines[gaps],
            in_columns(zeros[self._is_digit(starts[zeros] + 1)]),
            in_columns(marked),
            in_columns(marked[~grouping & self._is_digit(marks + 1)]),
        )

    def _starts(self) -> np.ndarray:
        """Return where each field's content begins, after any spaces and quotes."""
        starts = self._ends[:-1] + 1
        is_padding = np.zeros(256, dtype=bool)
        is_padding[list(b' \t"')] = True
        is_padding[self._separator] = False
        moving = np.flatnonzero(is_padding[self._bytes[starts]])
        for _ in range(_MAX_PADDING):
            if not len(moving):
                break
            starts[moving] += 1
            moving = moving[is_padding[self._bytes[starts[moving]]]]
        return starts

    def _is_digit(self, positions: np.ndarray) -> np.ndarray:
        return self._bytes[positions] - np.uint8(_ZERO) < 10

    def _check_widths(self, widths: np.ndarray, empty: np.ndarray, dropped: np.ndarray) -> None:
        width, n_names = self._layout.width, len(self._layout.names)
        wrong = widths != width
        for extra in range(n_names, width):
            wrong |= ~empty[np.minimum(self._rows[:-1] + extra, len(empty) - 1)]
        wrong &= ~dropped
        if wrong.any():
            row = wrong.argmax()
            count = f"{widths[row]} field" + "s" * int(widths[row] != 1)
            expected = f"the header has {n_names}"
            if widths[row] == n_names:
                expected = f"other rows have {width}"
            raise DataError(
                f"{self._name} line {self.lines[row]} has {count}, but {expected}; "
                f"correct it, or leave it out with --skip-lines {self.lines[row]}"
            )

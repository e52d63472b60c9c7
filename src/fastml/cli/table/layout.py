"""Find the separator, the header and the first row of data in the first lines of a file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from fastml._errors import DataError
from fastml.cli.table.fields import shorten
from fastml.cli.table.values import is_missing, read_date, read_duration, read_number, tidy

_SEPARATORS = "\t;|,"  # on a tie the earlier wins: it is the less likely to be part of a value
_SAMPLE_ROWS = 200
_SAMPLE_SIZE = 1 << 20
_UNIT = re.compile(
    r"[(\[].*[)\]]|(?:in )?(?:[^\w#?.]{1,3}|[°µ]\w+|\w{1,5}/\w{1,5}|[kcmnµ]?[mglst][23²³]?|[kmg]?"
    r"(?:wh?|v|a|j|n|pa|hz|b|cal)|hpa|m?bar|psi|[cfkh]|deg\w*|mi(?:les?)?|ft|in|lbs?|oz|mp[gh]|kph"
    r"|rpm|hp|ppm|sq ?\w+|(?:sec|second|min|minute|hr|hour|day|week|month|yr|year|unit|euro|dollar"
    r"|met(?:er|re))s?|usd|eur|gbp|chf|jpy|pcs|count|percent|pct|[ymd]{2,4}(?:[-/.][ymd]{2,4}){2})",
    re.IGNORECASE,
)


class Layout(NamedTuple):
    separator: str
    names: list[str]  # "" where the header is blank
    width: int  # fields on each row of data; those beyond the names must be empty
    first_line: int  # of the data, counted from 1
    decimal: str  # the likelier mark: only speed depends on this guess
    numeric: frozenset[int]  # the columns likely to hold numbers: likewise
    sure_points: bool = False  # the text was made from a file that stores numbers as numbers


class _Row(NamedTuple):
    line: int
    next_line: int
    cells: list[str]


def find_layout(
    head: bytes,
    name: str,
    separator: str | None,
    header_line: int | None,
    note: Callable[[str], None],
) -> Layout:
    """Read the layout from the start of a file. A `header_line` of 0 means that there is none."""
    if len(head) > _SAMPLE_SIZE:  # end with a whole line
        head = head[: head.find(b"\n", _SAMPLE_SIZE) + 1 or head.rfind(b"\n") + 1]
        if not head:
            raise DataError(f"{name} line 1 is too long to be a header")
    text = head.decode()
    if declared := re.match(r'"?sep=(.)"?\1*$', text, re.IGNORECASE | re.MULTILINE):
        separator = separator or declared[1]
        text = text[declared.end() :]
    if header_line:
        text = "\n" * (header_line - 1) + "".join(
            text.split("\n", header_line - 1)[header_line - 1 :]
        )
    separator = separator or _find_separator(text, has_header=header_line != 0)
    rows = _split(text, separator)
    if not rows:
        raise DataError(f"{name} is empty" + (f" from line {header_line}" if header_line else ""))

    typed = _typed_columns(rows)
    if header_line == 0:
        names, body = [f"x{i}" for i in range(len(rows[0].cells))], rows
        first_line = rows[0].line
    else:
        index = 0 if header_line else _find_header(rows, typed, name)
        if index:
            title = shorten(next(filter(None, rows[0].cells)))
            note(f"the header is line {rows[index].line}; skipped what is above it ({title!r})")
        names, body = rows[index].cells, rows[index + 1 :]
        first_line = rows[index].next_line
        if len(body) > 1 and _is_units(body[0].cells, typed):
            note(f"skipped line {body[0].line}, which gives units")
            first_line = body.pop(0).next_line

    width = _data_width(names, body)
    commas, points = (len(re.findall(rf"[0-9]{mark}[0-9]", text[:20_000])) for mark in (",", r"\."))
    numeric = {i for row in body[:3] for i, cell in enumerate(row.cells) if read_number(cell)}
    return Layout(
        separator,
        [" ".join(cell.split()) for cell in names[:width]],
        width,
        first_line,
        "," if separator != "," and commas > points else ".",
        frozenset(numeric),
    )


def _split(text: str, separator: str) -> list[_Row]:
    """Return the first rows that are not blank."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != " ")
    rows: list[_Row] = []
    line = 1
    for cells in reader:
        if any(cell.strip() for cell in cells):
            rows.append(_Row(line, reader.line_num + 1, list(map(tidy, cells))))
            if len(rows) == _SAMPLE_ROWS:
                break
        line = reader.line_num + 1
    return rows


def _find_separator(text: str, *, has_header: bool) -> str:
    """Choose the separator that cuts the most rows into the same number of fields."""
    scores = {}
    for separator in filter(text.__contains__, _SEPARATORS):
        rows = [row.cells for row in _split(text, separator)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        # A separator also parts the names; a decimal comma is found only between digits.
        named = any(len(cells) > 1 and _count_words(cells) for cells in islice(rows, 50))
        if widths and (named or not has_header or len(rows[0]) > 1):
            count = max(widths.values())
            if len(rows[0]) > 1 or 2 * count > len(rows):
                scores[separator] = count
    if scores:
        return max(scores, key=scores.__getitem__)
    # One column, whose commas are part of its values.
    return next(separator for separator in ",;\t|\x1f" if separator not in text)


def _is_value(cell: str) -> bool:
    number = read_number(cell)
    if number is not None:
        return not number.unit[-1:].isalpha() or " " in cell  # "1st" and "2B" can be names
    return bool(read_date(cell) or read_duration(cell))


def _is_word(cell: str) -> bool:
    return not is_missing(cell) and not _is_value(cell)


def _count_words(cells: list[str]) -> int:
    return sum(map(_is_word, cells))


def _last_rows(rows: list[_Row]) -> list[list[str]]:
    """Return some rows that are likely to be data."""
    count = max(3, min(20, 20_000 // len(rows[-1].cells)))
    return [row.cells for row in rows[len(rows) // 2 :][-count:]]


def _typed_columns(rows: list[_Row]) -> set[int]:
    """Return the columns whose cells are mostly numbers, dates or times."""
    balance: Counter[int] = Counter()
    for cells in _last_rows(rows):
        for column, cell in enumerate(cells):
            if not is_missing(cell):
                balance[column] += 1 if _is_value(cell) else -1
    return {column for column in balance if balance[column] > 0}


def _find_header(rows: list[_Row], typed: set[int], name: str) -> int:
    """Return the index of the header, past any title, export details and group names."""
    width = Counter(len(cells) for cells in _last_rows(rows)).most_common(1)[0][0]
    used = {i for cells in _last_rows(rows) for i, cell in enumerate(cells[:width]) if cell}
    rows = rows[:50]

    def is_data(cells: list[str]) -> bool:
        among = [cells[column] for column in typed if column < len(cells)]
        return len(cells) >= width and any(map(_is_value, among)) and not _count_words(among)

    def is_full(cells: list[str]) -> bool:
        # Programs leave the header blank above their row numbers.
        needed = used - {0} if 0 in typed and len(used) > 1 else used
        return all(i < len(cells) and _is_word(cells[i]) for i in needed)

    def is_remark(index: int) -> bool:
        """Tell a line such as "Exported by:,Ann" from a header of the same width."""
        row, following = rows[index], rows[index + 1 : index + 2]
        if not typed or not following or is_data(following[0].cells):
            return False
        set_apart = following[0].line > row.next_line and not _is_units(following[0].cells, typed)
        return (
            set_apart or row.cells[0].endswith(":") or row.cells[0].startswith("# ") or width == 1
        )

    first_data = next((i for i, row in enumerate(rows) if is_data(row.cells)), len(rows))
    if not typed:  # any row could pass for the header, so take the first that is mostly filled
        return next(
            (i for i, row in enumerate(rows) if 2 * sum(map(bool, row.cells)) > len(used)), 0
        )
    # Under one column of numbers, a single bad cell would make its row look like a header.
    for index, row in enumerate(rows if len(typed) > 1 else rows[:first_data]):
        if is_full(row.cells) and not is_remark(index):
            return index
        if is_data(row.cells) and sum(map(bool, row.cells)) > 2:  # export details come in pairs
            break
    if first_data < len(rows) and _is_numbered(rows[first_data].cells, typed):
        return first_data
    if first_data:
        return max(range(first_data), key=lambda i: sum(map(bool, rows[i].cells[:width])))
    raise DataError(
        f"{name} line {rows[0].line} holds values, not column names; "
        "pass --no-header, or give the header's line with --header-line"
    )


def _is_numbered(cells: list[str], typed: set[int]) -> bool:
    """Tell a header of years, or of 0, 1, 2 as pandas writes, from a row of data."""
    names = [cells[column] for column in sorted(typed) if column < len(cells) and cells[column]]
    start = int(names[0]) if re.fullmatch("0|(19|20)[0-9]{2}", names[0]) else -1
    counted = [str(start + step) for step in range(len(names))]
    return len(names) > (1 if start else 2) and start >= 0 and names == counted


def _is_units(cells: list[str], typed: set[int]) -> bool:
    among = [cells[column] for column in typed if column < len(cells)]
    if not _count_words(cells) and not any(map(_is_value, cells)):
        return "-" in cells  # every column is marked as having no unit
    words = list(filter(_is_word, among))
    units = sum(bool(_UNIT.fullmatch(word)) for word in words)
    return not any(map(_is_value, among)) and 0 < len(words) <= 2 * units


def _data_width(names: list[str], body: list[_Row]) -> int:
    """Allow for a separator at the end of every row of data, or of the header alone."""
    widths = Counter(len(row.cells) for row in body)
    width = max(widths, key=lambda width: (widths[width], width == len(names)), default=len(names))
    extra = [cell for row in body if len(row.cells) == width for cell in row.cells[len(names) :]]
    return len(names) if any(extra) or any(names[width:]) else width

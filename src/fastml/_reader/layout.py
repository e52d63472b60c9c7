"""Find where a table starts and ends: its header, and the titles and notes around it."""

import re
from collections import Counter
from typing import NamedTuple

from fastml._data.spelling import is_missing, read_date, read_duration, read_number
from fastml._reader.job import Job
from fastml._reader.names import shorten

_UNIT = re.compile(
    r"[(\[].*[)\]]|(?:in )?(?:[^\w#?.]{1,3}|[°µ]\w+|\w{1,5}/\w{1,5}|[kcmnµ]?[mglst][23²³]?|[kmg]?"
    r"(?:wh?|v|a|j|n|pa|hz|b|cal)|hpa|m?bar|psi|[cfkh]|deg\w*|mi(?:les?)?|ft|in|lbs?|oz|mp[gh]|kph"
    r"|rpm|hp|ppm|sq ?\w+|(?:sec|second|min|minute|hr|hour|day|week|month|yr|year|unit|euro|dollar"
    r"|met(?:er|re))s?|usd|eur|gbp|chf|jpy|pcs|count|percent|pct|[ymd]{2,4}(?:[-/.][ymd]{2,4}){2})",
    re.IGNORECASE,
)
_NOTE = r"[*#†‡©(\[]|[\w ]+:( |$)|(\S+ ){3}"


class Row(NamedTuple):
    line: int
    next_line: int
    cells: list[str]


class Layout(NamedTuple):
    names: list[str]  # "" where the header is blank
    width: int  # fields on each row of data; those beyond the names must be empty
    first_line: int = 1  # of the data
    typed: frozenset[int] = frozenset()  # columns that are mostly numbers, dates or times
    recurs: bool = False  # the names recur as values, so they may be a row of data
    stored_index: frozenset[int] = frozenset()  # columns that hold a pandas index
    separator: str = ","


def is_value(cell: str) -> bool:
    if number := read_number(cell):
        return not number.unit[-1:].isalpha() or " " in cell  # "1st" and "2B" can be names
    return bool(read_date(cell) or read_duration(cell))


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)


def find_layout(rows: list[Row], job: Job) -> Layout:
    """Read the layout from the first rows that are neither blank nor skipped."""
    if not rows:
        raise job.error("is empty" + f" from line {job.header_line}" * bool(job.header_line))
    count = max(3, min(20, 20_000 // len(rows[-1].cells)))
    data = [row.cells for row in rows[len(rows) // 2 :][-count:]]  # likely to be, that is
    balance: Counter[int] = Counter()
    for cells in data:
        balance.update(
            {at: 1 if is_value(c) else -1 for at, c in enumerate(cells) if not is_missing(c)}
        )
    typed = frozenset(+balance)
    if job.header_line == 0:
        width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
        return Layout([f"x{at}" for at in range(width)], width, rows[0].line, typed)
    index = 0 if job.header_line else _find_header(rows[:50], data, typed, job)
    if index:
        title = shorten(next(filter(None, rows[0].cells)))
        job.note(f"the header is line {rows[index].line}; skipped what is above it ({title!r})")
    (_, first_line, names), *body = rows[index:]
    if len(body) > 1 and _is_units(body[0].cells, typed):
        job.note(f"skipped line {body[0].line}, which gives units")
        first_line = body.pop(0).next_line
    # A separator may end every row of data, or the header alone.
    widths = Counter(len(row.cells) for row in body)
    width = max(widths, key=lambda width: (widths[width], width == len(names)), default=len(names))
    extra = [cell for row in body if len(row.cells) == width for cell in row.cells[len(names) :]]
    if any(extra) and widths[width] > max(1, 0.9 * len(body)):
        line = next(row.line for row in body if len(row.cells) == width)
        advice = job.say(no_header=True, skip_lines=list(range(1, first_line)))
        raise job.error(
            f"line {line} has {width} fields, as most rows do, but the header has "
            f"{len(names)}. Name every column, or if that is no header, add {advice}"
        )
    width = len(names) if any(extra) or any(names[width:]) else width
    others = {
        pair for row in body if row.cells != names for pair in enumerate(row.cells) if pair[1]
    }
    recurs = not job.header_line and 2 * len(others & {*enumerate(names)}) > len(names)
    return Layout(
        [" ".join(name.split()) for name in names[:width]],
        width,
        first_line,
        typed,
        recurs and not typed,
    )


def _find_header(rows: list[Row], data: list[list[str]], typed: frozenset[int], job: Job) -> int:
    """Return the index of the header, past any title, export details and group names."""
    width = Counter(map(len, data)).most_common(1)[0][0]
    used = {at for cells in data for at, cell in enumerate(cells[:width]) if cell}
    filled = [sum(map(bool, row.cells[:width])) for row in rows]
    if not typed:  # any row could pass for the header, so take the first that is mostly filled
        return next((at for at, count in enumerate(filled) if 2 * count > len(used)), 0)
    # Programs leave the header blank above their row numbers.
    needed = used - {0} if 0 in typed and len(used) > 1 else used

    def is_data(cells: list[str]) -> bool:
        among = _among(cells, typed)
        return len(cells) >= width and any(map(is_value, among)) and not any(map(is_word, among))

    def is_remark(row: Row, following: Row | None = None) -> bool:
        """Tell a line such as "Exported by:,Ann" from a header of the same width."""
        if not following or is_data(following.cells):
            return False
        set_apart = following.line > row.next_line and not _is_units(following.cells, typed)
        return set_apart or width == 1 or bool(re.fullmatch("# .*|.*:", row.cells[0]))

    first_data = next((at for at, row in enumerate(rows) if is_data(row.cells)), len(rows))
    # Under one column of numbers, a single bad cell would make its row look like a header.
    for at, (_, _, cells) in enumerate(rows if len(typed) > 1 else rows[:first_data]):
        is_full = all(column < len(cells) and is_word(cells[column]) for column in needed)
        if is_full and not is_remark(*rows[at : at + 2]):
            return at
        if is_data(cells) and filled[at] > 2:  # export details come in pairs
            break
    if first_data < len(rows) and _is_numbered(_among(rows[first_data].cells, typed)):
        return first_data
    if first_data:
        return max(range(first_data), key=filled.__getitem__)
    advice = job.say(no_header=True)
    raise job.error(
        f"line {rows[0].line} holds values, not column names; if it has none, add {advice}"
    )


def _among(cells: list[str], columns: frozenset[int]) -> list[str]:
    return [cell for at, cell in enumerate(cells) if cell and at in columns]


def _is_numbered(names: list[str]) -> bool:
    """Tell a header of years, or of 0, 1, 2 as pandas writes, from a row of data."""
    start = int(names[0]) if re.fullmatch("0|(19|20)[0-9]{2}", names[0]) else -1
    counted = [str(start + step) for step in range(len(names))]
    return len(names) > (1 if start else 2) and start >= 0 and names == counted


def _is_units(cells: list[str], typed: frozenset[int]) -> bool:
    if all(map(is_missing, cells)):
        return "-" in cells  # every column is marked as having no unit
    words = list(filter(is_word, _among(cells, typed)))
    units = sum(bool(_UNIT.fullmatch(word)) for word in words)
    return not any(map(is_value, _among(cells, typed))) and 0 < len(words) <= 2 * units


def find_footer(rows: list[Row], layout: Layout, job: Job) -> int | None:
    """Given the last rows, return the line on which notes under the table begin, if any do."""
    start = None
    for above, (line, _, (first, *others)) in zip(rows[-2::-1], rows[::-1], strict=False):
        is_ragged, is_prose = len(others) + 1 != layout.width, bool(re.match(_NOTE, first))
        if job.all_rows or (any(others) and not (is_ragged and is_prose)):
            break
        # One sign is not enough: a row of data may be cut short, or have a name alone.
        signs = [is_prose, is_ragged or layout.width > 2, line > above.next_line, 0 in layout.typed]
        if is_word(first) and not first.endswith(("!", "?")) and sum(signs) >= 2:
            start, text = line, first
    if start:
        job.note(f"skipped the notes under the table, from line {start} ({shorten(text)!r})")
    return start

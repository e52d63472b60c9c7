"""Recognise the rows that sum up other rows, or repeat the header."""

import re
from collections import Counter

import numpy as np

from fastml._data.spelling import fold, tidy
from fastml._reader.cells import Block, Cells
from fastml._reader.layout import Layout

_SUMS = "tota(?:ls?|le|al|ux)|sum|summe|gesamt\\w*|合計|合计|итого"
_MEANS = "average|avg|mean|overall"
_TOTAL = re.compile(rf"(?i)\b(?:{_SUMS})\b")
_ALWAYS_TOTAL = re.compile(r"(?i)(?:grand |sub[- ]?)totals? ?:?")
_LABEL = re.compile(rf"(?i)\b(?:{_SUMS}|{_MEANS})\b|subtotal|^all$")
_LABEL_COLUMNS = 4  # labels are looked for in the first few columns
_LAST_ROWS = 3  # a table may end with its sum, its mean and more


class TotalsFinder:
    """Keeps running sums of the columns, over all rows and since the last subtotal."""

    def __init__(self, layout: Layout) -> None:
        self._names, self._typed = layout.names, layout.typed
        self._above = self._group = np.zeros((3, len(layout.names)))
        self._labels_of_data: set[str] = set()  # such as a category called "Average"

    def find(self, block: Block) -> np.ndarray:
        """Mark the rows of the next block that are not data."""
        numbers = [_numbers(cells, at in self._typed) for at, cells in enumerate(block.columns)]
        labels, found = self._labels(block), np.zeros(len(block.lines), bool)
        uses, start, last = Counter(labels.values()), 0, len(found) - 1
        everything = self._above + _tally(numbers) if labels else self._above
        for row, label in sorted(labels.items()):
            if label in self._labels_of_data:
                continue
            self._add(_tally(numbers, start, row))
            own = _row(numbers, row)
            at_end = block.is_last and row > last - _LAST_ROWS
            at_edge = at_end or not (row or self._above.any())
            is_lone = at_edge and uses[label] == 1 and _TOTAL.fullmatch(label.rstrip(" :"))
            if is_lone or _ALWAYS_TOTAL.fullmatch(label) or self._is_header(block, row):
                found[row] = True
            elif _TOTAL.search(label):
                tallies = self._above, self._group, everything - _tally(numbers, row, row + 1)
                found[row] = any(_is_sum(own, tally, label) for tally in tallies)
            else:
                found[row] = at_end and _share_agreeing(own, self._above) > 0.5
            if found[row]:
                self._group = self._group * 0
            elif label not in self._names:
                self._labels_of_data.add(label)
            start = row + found[row]
        is_open = block.is_last and last not in labels
        self._add(_tally(numbers, start, last if is_open else None))
        found[last] |= is_open and self._is_bare_total(block, numbers)
        return found

    def _add(self, tally: np.ndarray) -> None:
        self._above, self._group = self._above + tally, self._group + tally

    def _labels(self, block: Block) -> dict[int, str]:
        """Return the rows that have a telling word, or the column's name, with that cell."""
        labels: dict[int, str] = {}
        for name, cells in zip(self._names[:_LABEL_COLUMNS], block.columns, strict=False):
            if cells.is_text and not cells.plain:
                heading = re.sub(r"[^\w]+", ".+", name)
                rows = cells.rows_matching(rf"{_SUMS}|{_MEANS}|^\s*(all|{heading or 'all'})\s*$")
                for row in rows.tolist():
                    label = _cell(cells, row)
                    if label == name or (len(label) < 40 and _LABEL.search(label)):
                        labels.setdefault(row, label)
        return labels

    def _is_header(self, block: Block, row: int) -> bool:
        pairs = zip(self._names, block.columns, strict=True)
        return all(fold(_cell(cells, row)) == fold(name) for name, cells in pairs if name)

    def _is_bare_total(self, block: Block, numbers: list[np.ndarray]) -> bool:
        """Judge the last row when it has no label: a few small numbers can add up by chance."""
        row, nonzero = _row(numbers, -1), self._above[2]
        towering = np.abs(row) > [np.fmax.reduce(abs(each[:-1]), initial=0) for each in numbers]
        summed = nonzero[_sums(row, self._above) & towering]
        agreeing = _share_agreeing(row, self._above)
        if any(not _cell(c, -1) and c.array.null_count < len(c.array) for c in block.columns):
            return bool((summed >= 3).any() and agreeing >= 0.5)
        return bool(summed.sum() >= 10 and agreeing > 0.5)


def _cell(cells: Cells, row: int) -> str:
    cell = cells.array[row]
    return tidy(str(cell.as_py() if cells.is_text else "?")) if cell.is_valid else ""


def _numbers(cells: Cells, is_typed: bool) -> np.ndarray:
    if cells.plain:
        return cells.plain[0]
    if not (is_typed and cells.starts_as("number")):
        return np.empty(0)
    words = cells.words
    return words.read("number").values[words.shown_spelling("number") or 0][words.codes]


def _row(numbers: list[np.ndarray], row: int) -> np.ndarray:
    return np.array([column[row] if len(column) else np.nan for column in numbers])


def _tally(numbers: list[np.ndarray], start: int = 0, stop: int | None = None) -> np.ndarray:
    """Return each column's sum, its count of numbers, and its count of those that are not zero."""
    tallies = []
    for column in (column[start:stop] for column in numbers):
        with np.errstate(all="ignore"):
            if not abs(total := column.sum()) < 1e200:  # it has gaps, or would overflow
                total = (column := column[abs(column) < 1e200]).sum()
        tallies.append((total, len(column), np.count_nonzero(column != 0)))
    return np.array(tallies).T


def _sums(row: np.ndarray, tally: np.ndarray) -> np.ndarray:
    # A spreadsheet adds the exact values, and rounds each of them only to show it.
    sums = tally[0]
    is_whole = (sums == np.floor(sums)) & (row == np.floor(row))
    return (sums != 0) & (np.abs(row - sums) <= np.where(is_whole, 0, 1e-4) * np.abs(sums))


def _is_sum(row: np.ndarray, tally: np.ndarray, label: str) -> bool:
    """The fewer the rows that add up to it, the more columns must agree."""
    summed = tally[2][_sums(row, tally)]
    if not len(summed):
        return False
    if summed.max() == 1:  # "East Total", under the only row for East
        return len(summed) == np.count_nonzero(np.nan_to_num(row)) and label.endswith("Total")
    return bool(summed.max() >= 10 or _share_agreeing(row, tally) >= 0.5)


def _share_agreeing(row: np.ndarray, tally: np.ndarray) -> float:
    """Return the share of a row's numbers that are the sum or the mean of their column."""
    sums, counts, nonzero = tally
    is_mean = np.isclose(row, sums / np.maximum(counts, 1), rtol=2e-3, atol=0) & (nonzero > 1)
    return float(
        ((is_mean | _sums(row, tally)) & (nonzero > 1)).sum() / max(np.isfinite(row).sum(), 1)
    )

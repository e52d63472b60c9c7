"""Recognise the rows that sum up other rows, or repeat the header."""

import re
from collections import Counter

import numpy as np

from fastml.cli.table.cells import Block
from fastml.cli.table.layout import Layout
from fastml.cli.table.values import fold

_TOTAL = re.compile(r"\b(?:tota(?:ls?|le|al|ux)|sum|summe|gesamt\w*|合計|合计|итого)\b", re.I)
_ALWAYS_TOTAL = re.compile(r"(?:grand |sub[- ]?)totals? ?:?", re.I)
_LABEL = re.compile(rf"{_TOTAL.pattern}|subtotal|\b(?:average|avg|mean|overall)\b|^all$", re.I)
_LABEL_COLUMNS = 4  # labels are looked for in the first few columns
_LAST_ROWS = 3  # a table may end with its sum, its mean and more


class TotalsFinder:
    """Keeps running sums of the columns, over all rows and since the last subtotal."""

    def __init__(self, layout: Layout) -> None:
        self._names = layout.names
        self._reading = ".,".index(layout.decimal)
        self._numeric = set(layout.numeric)
        self._above = self._group = _tally(np.empty((len(layout.names), 0)))
        self._labels_of_data: set[str] = set()  # such as a category called "Average"
        self._is_first = True

    def find(self, block: Block, *, is_last: bool) -> list[int]:
        """Return the rows of the next block that are not data."""
        self._numeric.update(block.plain)
        numbers = np.array([self._numbers(block, column) for column in range(len(self._names))])
        labels = self._labels(block)
        uses = Counter(labels.values())
        everything = self._above + _tally(numbers) if labels else self._above
        found, start = [], 0
        for row, label in sorted(labels.items()):
            if label in self._labels_of_data:
                continue
            self._add(numbers[:, start:row])
            at_end = is_last and row >= block.n_rows - _LAST_ROWS
            at_edge = at_end or (self._is_first and row == 0)
            is_lone = at_edge and uses[label] == 1 and _TOTAL.fullmatch(label.rstrip(" :"))
            if is_lone or _ALWAYS_TOTAL.fullmatch(label) or self._is_header(block, row):
                is_total = True
            elif _TOTAL.search(label):
                others = everything - _tally(numbers[:, row : row + 1])
                tallies = (self._above, self._group, others)
                is_total = any(_is_sum(numbers[:, row], tally, label) for tally in tallies)
            else:
                is_total = at_end and _share_agreeing(numbers[:, row], self._above) > 0.5
            if is_total:
                found.append(row)
                self._group = self._group * 0
            elif label not in self._names:
                self._labels_of_data.add(label)
            start = row + is_total
        last = block.n_rows - 1
        if is_last and last not in labels:
            self._add(numbers[:, start:last])
            found += [last] * self._is_bare_total(block, numbers)
        else:
            self._add(numbers[:, start:])
        self._is_first = False
        return found

    def _add(self, numbers: np.ndarray) -> None:
        tally = _tally(numbers)
        self._above, self._group = self._above + tally, self._group + tally

    def _numbers(self, block: Block, column: int) -> np.ndarray:
        if column in block.plain:
            return block.plain[column].numbers
        if column not in self._numeric:
            return np.full(block.n_rows, np.nan)
        text = block.text(column)
        values = text.read("number").values
        likely, other = values[self._reading], values[1 - self._reading]
        return (other if np.isnan(likely).sum() > np.isnan(other).sum() else likely)[text.codes]

    def _labels(self, block: Block) -> dict[int, str]:
        """Return the rows that have a telling word, or the column's name, with that cell."""
        labels: dict[int, str] = {}
        for column, name in enumerate(self._names[:_LABEL_COLUMNS]):
            if column in block.plain:
                continue
            text = block.text(column)
            marked = np.array(
                [
                    value == name != "" or (len(value) < 40 and bool(_LABEL.search(value)))
                    for value in text.values
                ]
            )
            for row in np.flatnonzero(marked[text.codes]).tolist():
                labels.setdefault(row, text.values[text.codes[row]])
        return labels

    def _is_header(self, block: Block, row: int) -> bool:
        return all(
            column not in block.plain
            and fold(block.text(column).values[block.text(column).codes[row]]) == fold(name)
            for column, name in enumerate(self._names)
            if name
        )

    def _is_bare_total(self, block: Block, numbers: np.ndarray) -> bool:
        """Judge the last row when it has no label: a few small numbers can add up by chance."""
        row, (_, counts, nonzero) = numbers[:, -1], self._above
        towering = np.abs(row) > np.fmax.reduce(np.abs(numbers[:, :-1]), axis=1, initial=0)
        summed = nonzero[_sums(row, self._above) & towering]
        texts = [block.text(column) for column in block.columns if column not in block.plain]
        has_blank = (np.isnan(row) & (counts > 0)).any() or any(
            not text.values[text.codes[-1]] and any(text.values) for text in texts
        )
        agreeing = _share_agreeing(row, self._above)
        if has_blank:
            return bool((summed >= 3).any() and agreeing >= 0.5)
        return bool(summed.sum() >= 10 and agreeing > 0.5)


def _tally(numbers: np.ndarray) -> np.ndarray:
    """Return each column's sum, its count of numbers, and its count of those that are not zero."""
    usable = np.abs(numbers) < 1e200  # no NaN, and no overflow
    numbers = np.where(usable, numbers, 0)
    return np.array([numbers.sum(1), usable.sum(1), np.count_nonzero(numbers, axis=1)])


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

"""Settle what 1,234 and 01/02/2024 mean from the values that can mean only one thing."""

import numpy as np

from fastml._errors import DataError
from fastml.cli.table.cells import Block

# For each type with two spellings: the option that chooses, and its values in reading order.
OPTIONS = {
    "number": ("--decimal", (".", ",")),
    "datetime": ("--dates", ("day-first", "month-first")),
}


class AmbiguousError(DataError):
    """A value has two readings, and nothing seen so far chooses between them."""


class Spelling:
    """The evidence of a file so far. A column speaks for itself first, then the others for it."""

    def __init__(self, decimal: str | None, dates: str | None, separator: str = ",") -> None:
        self._given = {"number": decimal, "datetime": dates}
        self._separator = separator
        self._shown: dict[str, dict[int, int]] = {kind: {} for kind in OPTIONS}
        self._adopted: dict[tuple[str, int], int] = {}

    def observe(self, block: Block, column: int, kind: str) -> None:
        """Note which spelling a column shows, if it has not shown one before."""
        if kind not in OPTIONS or self._given[kind] or column in self._shown[kind]:
            return
        if column in block.plain:
            if kind == "number" and (mark := block.plain[column].decimal):
                self._shown[kind][column] = ".,".index(mark)
            return
        text = block.text(column)
        readings = text.read(kind)
        if 2 * text.counts[readings.shaped].sum() < text.counts[~text.missing].sum():
            return  # a stray number among words says nothing about the file
        valid = ~np.isnan(readings.values)
        votes = (valid & ~valid[::-1]) @ text.counts
        if votes.any():
            self._shown[kind][column] = int(votes.argmax())

    def observe_all(self, block: Block) -> None:
        for column in block.columns:
            for kind in OPTIONS:
                self.observe(block, column, kind)

    def own(self, column: int, kind: str) -> int | None:
        """Return the reading, 0 or 1, that has been chosen for the column, if any."""
        if kind not in OPTIONS:
            return 0
        if given := self._given[kind]:
            return OPTIONS[kind][1].index(given)
        return self._adopted.get((kind, column), self._shown[kind].get(column))

    def adopt(self, column: int, kind: str, example: str) -> int | None:
        """Choose for a column of ambiguous values, by the other columns or by custom.

        The choice is final, so that a later value against it is an error and not a change of mind.
        """
        choice = self._borrowed(kind, example)
        if choice is not None:
            self._adopted[kind, column] = choice
        return choice

    def _borrowed(self, kind: str, example: str) -> int | None:
        shown = set(self._shown[kind].values())
        if shown:
            return shown.pop() if len(shown) == 1 else None
        # Between commas, 1.234 has a decimal point; and dates with dots put the day first.
        if kind == "number":
            return 0 if self._separator == "," and "," not in example else None
        return 0 if "." in example[:3] else None

"""What training learned about one column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastml._data.categories import LevelIndex, family, sorted_levels
from fastml._data.vector import TICKS_PER_SECOND
from fastml._errors import DataError, ModelFileError

KINDS = ("number", "boolean", "category", "datetime", "duration")


@dataclass(frozen=True, eq=False)
class Column:
    """One feature of a model.

    Attributes
    ----------
    name : str
        The column's name, or "x0", "x1"… if it had none.
    kind : str
        "number", "boolean", "category", "datetime" or "duration".
    levels : ndarray or None
        A category's values, sorted; text is an array of `str` objects.
    origin : int
        What is subtracted from each value (in seconds, for times), so that neighbours too large
        for float64 stay distinct.
    blank : bool
        Whether training saw no value, and so no type. Such a column counts as a number.
    """

    name: str
    kind: str = "number"
    levels: np.ndarray | None = None
    origin: int = 0
    blank: bool = False

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Column):
            return NotImplemented
        if (self.name, self.kind, self.origin) != (other.name, other.kind, other.origin):
            return False
        if self.levels is None or other.levels is None:
            return True
        same_family = family(self.levels) == family(other.levels)
        return same_family and np.array_equal(self.levels, other.levels)

    def __hash__(self) -> int:
        return hash((self.name, self.kind, self.origin))

    @cached_property
    def index(self) -> LevelIndex:
        """The look-up from value to code."""
        assert self.levels is not None
        return LevelIndex(self.levels)

    def merged(self, other: "Column") -> "Column":
        """Return the column that holds the values of both."""
        if other.blank or self.blank:
            return self if other.blank else other
        if self.levels is not None and other.levels is not None:
            if not len(self.levels) or not len(other.levels):
                return self if len(self.levels) else other
            if family(self.levels) == family(other.levels):
                levels = sorted_levels(np.concatenate([self.levels, other.levels]))
                if len(levels) == len(self.levels):
                    return self
                return Column(self.name, "category", levels)
        elif self.origin == other.origin:
            if self.kind == other.kind:
                return self
            if {self.kind, other.kind} == {"number", "boolean"}:
                return Column(self.name, origin=self.origin)
        raise DataError(
            f"column {self.name!r} holds {self._contents()} in one part of the data "
            f"and {other._contents()} in another"
        )

    def _contents(self) -> str:
        if self.levels is not None:
            return f"categories ({family(self.levels)})"
        return f"{self.kind}s" + (f" counted from {self.origin}" if self.origin else "")

    def codes_in(self, wider: "Column") -> np.ndarray | None:
        """Return the code in `wider` of each level; None if `wider` is not a category."""
        if wider.levels is None:
            return None
        if self.levels is None:
            return np.empty(0, np.int32)
        return np.array(wider.index.find(self.levels, f"column {self.name!r}"), np.int32)

    def to_state(self) -> dict[str, Any]:
        """Return everything but the name as plain values."""
        return {key: getattr(self, key) for key in ("kind", "levels", "origin", "blank")}

    @classmethod
    def from_state(cls, name: str, state: dict[str, Any]) -> "Column":
        """Rebuild a column from `to_state`, trusting none of it."""
        kind, levels, origin, blank = (state[key] for key in ("kind", "levels", "origin", "blank"))
        valid = (
            type(kind) is str
            and kind in KINDS
            and (_are_levels(levels) if kind == "category" else levels is None)
            and type(origin) is int
            and -(2**63) <= origin < 2**64
            and type(blank) is bool
            and (kind == "number" or not blank)
        )
        if not valid:
            raise ModelFileError(f"the description of column {name!r} is not valid")
        return cls(name, kind, None if levels is None else np.asarray(levels), origin, blank)


def _are_levels(levels: Any) -> bool:
    if not isinstance(levels, np.ndarray) or levels.ndim != 1 or levels.dtype.kind not in "fiubMmO":
        return False
    if levels.dtype == object and not set(map(type, levels)) <= {str}:
        return False
    if levels.dtype.kind in "Mm" and np.datetime_data(levels.dtype)[0] not in TICKS_PER_SECOND:
        return False
    return bool((levels[1:] > levels[:-1]).all() and (levels == levels).all())

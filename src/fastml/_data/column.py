"""What training learned about one column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastml._data.categories import LevelIndex, distinct_levels, family, is_sorted, sorted_levels
from fastml._data.vector import TICKS_PER_SECOND
from fastml._errors import DataError, ModelFileError

KINDS = ("number", "boolean", "category", "datetime", "duration")
_STATE = ("kind", "levels", "origin", "blank", "ordered", "declared", "has_other")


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
        A category's values; text is an array of `str` objects. They are sorted, unless the column
        is `ordered` or has `declared` levels.
    origin : int
        What is subtracted from each value (in seconds, for times), so that neighbours too large
        for float64 stay distinct.
    blank : bool
        Whether training saw no value, and so no type. Such a column counts as a number.
    ordered : bool
        Whether the levels are ranked. They are then all that were declared, with or without rows,
        and the model treats a level's position as a number.
    declared : ndarray or None
        For a linear model, all the levels that the column's type listed, if it listed them in an
        order of its own. `levels` follows that order.
    has_other : bool
        Whether a value that is no level gets the code `len(levels)`, as in trees, which tell it
        from a gap. Otherwise it is missing.
    """

    name: str
    kind: str = "number"
    levels: np.ndarray | None = None
    origin: int = 0
    blank: bool = False
    ordered: bool = False
    declared: np.ndarray | None = None
    has_other: bool = False

    @property
    def unknown_code(self) -> float:
        """What the model sees for a value that is none of the levels."""
        return len(self.levels) if self.has_other and self.levels is not None else np.nan

    @classmethod
    def of_levels(cls, name: str, values: np.ndarray, declared: np.ndarray | None) -> "Column":
        """Return the unordered category of these values, with undeclared ones last."""
        levels = sorted_levels(values)
        if declared is None or is_sorted(declared := distinct_levels(declared)):
            return cls(name, "category", levels)
        places = np.array(LevelIndex(declared).find(levels, f"column {name!r}"), np.int64)
        places[places < 0] = len(declared)
        return cls(name, "category", levels[places.argsort(kind="stable")], declared=declared)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Column):
            return NotImplemented
        if (self.name, self.kind, self.origin) != (other.name, other.kind, other.origin):
            return False
        if self.levels is None or other.levels is None:
            return True
        same_family = family(self.levels) == family(other.levels)
        same_meaning = same_family and self.ordered == other.ordered
        return same_meaning and np.array_equal(self.levels, other.levels)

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
                return self._with_levels_of(other)
        elif self.origin == other.origin:
            if self.kind == other.kind:
                return self
            if {self.kind, other.kind} == {"number", "boolean"}:
                return Column(self.name, origin=self.origin)
        raise DataError(
            f"column {self.name!r} holds {self._contents()} in one part of the data "
            f"and {other._contents()} in another"
        )

    def _with_levels_of(self, other: "Column") -> "Column":
        assert self.levels is not None and other.levels is not None
        values = np.concatenate([self.levels, other.levels])
        if not self.ordered and not other.ordered:
            lists = [part.declared for part in (self, other) if part.declared is not None]
            wider = Column.of_levels(self.name, values, np.concatenate(lists) if lists else None)
            return self if wider == self else wider
        for whole, part in ((self, other), (other, self)):
            codes = part.codes_in(whole)
            assert codes is not None
            if whole.ordered and codes.min() >= 0 and (is_sorted(codes) or not part.ordered):
                return whole
        if self.ordered and other.ordered and is_sorted(self.levels) and is_sorted(other.levels):
            return Column(self.name, "category", sorted_levels(values), ordered=True)
        raise DataError(
            f"the parts of the data do not agree on the order of the levels of column "
            f"{self.name!r}; give them all one categorical type"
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
        return {key: getattr(self, key) for key in _STATE}

    @classmethod
    def from_state(cls, name: str, state: dict[str, Any]) -> "Column":
        """Rebuild a column from `to_state`, trusting none of it."""
        kind, levels, origin, blank = (state[key] for key in ("kind", "levels", "origin", "blank"))
        ordered, declared = state.get("ordered", False), state.get("declared")
        has_other = state.get("has_other", False)
        valid = (
            type(kind) is str
            and kind in KINDS
            and (_are_levels(levels) if kind == "category" else levels is None)
            and type(origin) is int
            and -(2**63) <= origin < 2**64
            and type(blank) is bool
            and (kind == "number" or not blank)
            and type(ordered) is bool
            and type(has_other) is bool
            and (not has_other or (kind == "category" and not ordered))
            and (kind == "category" or (not ordered and declared is None))
            and (declared is None or (_are_levels(declared) and family(declared) == family(levels)))
            and (levels is None or ordered or declared is not None or is_sorted(levels))
        )
        if not valid:
            raise ModelFileError(f"the description of column {name!r} is not valid")
        levels = None if levels is None else np.asarray(levels)
        return cls(name, kind, levels, origin, blank, ordered, declared, has_other)


def _are_levels(levels: Any) -> bool:
    if not isinstance(levels, np.ndarray) or levels.ndim != 1 or levels.dtype.kind not in "fiubMmO":
        return False
    if levels.dtype == object and not set(map(type, levels)) <= {str}:
        return False
    if levels.dtype.kind in "Mm" and np.datetime_data(levels.dtype)[0] not in TICKS_PER_SECOND:
        return False
    return bool((levels == levels).all()) and len(set(levels.tolist())) == len(levels)

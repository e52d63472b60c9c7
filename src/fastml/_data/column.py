"""What training learned about one column."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastml._data.categories import (
    FAMILIES,
    LevelIndex,
    distinct_levels,
    family,
    is_sorted,
    sorted_levels,
)
from fastml._data.vector import TICKS_PER_SECOND, kind_of_array
from fastml._errors import DataError, ModelFileError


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
    unit : str
        What a file wrote beside these numbers, such as "$", "%" or "km", or "±1" for plain numbers
        in that range. Later text is checked against it.
    """

    name: str
    kind: str = "number"
    levels: np.ndarray | None = None
    origin: int = 0
    blank: bool = False
    ordered: bool = False
    declared: np.ndarray | None = None
    has_other: bool = False
    unit: str = ""

    @property
    def value_kind(self) -> str:
        """The kind of the column, or of its levels where they are not text."""
        return self.kind if self.levels is None else kind_of_array(self.levels)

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
        places = np.array(LevelIndex(declared).find(levels), np.int64)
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

    @cached_property
    def what(self) -> str:
        """How a message names the column."""
        return f"column {self.name!r}"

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
            f"{self.what} holds {self.contents()} in one part of the data "
            f"and {other.contents()} in another; give it one type, or name it in "
            "categorical_features"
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

    def contents(self) -> str:
        """Say what the column holds, for a message."""
        if self.levels is not None:
            return f"categories ({family(self.levels)})"
        return f"{self.kind}s" + (f" counted from {self.origin}" if self.origin else "")

    def codes_in(self, wider: "Column") -> np.ndarray | None:
        """Return the code in `wider` of each level; None if `wider` is not a category."""
        if wider.levels is None:
            return None
        if self.levels is None:
            return np.empty(0, np.int32)
        return np.array(wider.index.find(self.levels), np.int32)

    def to_state(self) -> dict[str, Any]:
        """Return everything but the name as plain values."""
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    @classmethod
    def from_state(cls, name: str, state: dict[str, Any]) -> "Column":
        """Rebuild a column from `to_state`, trusting none of it. An absent key has its default."""
        column = cls(name, **state)
        kind, levels, declared = column.kind, column.levels, column.declared
        plain = (field for field in fields(cls)[1:] if field.default is not None)
        valid = (
            all(type(getattr(column, field.name)) is type(field.default) for field in plain)
            and kind in FAMILIES
            and (_are_levels(levels) if kind == "category" else levels is None)
            and -(2**63) <= column.origin < 2**64
            and (kind == "number" or not (column.blank or column.unit))
            and column.ordered + column.has_other <= (kind == "category")
            and (declared is None or (levels is not None and _are_levels(declared)))
            and (declared is None or family(declared) == family(np.asarray(levels)))
            and (levels is None or column.ordered or declared is not None or is_sorted(levels))
        )
        if not valid:
            raise ModelFileError(f"the description of column {name!r} is not valid")
        return column if levels is None else replace(column, levels=np.asarray(levels))


def _are_levels(levels: Any) -> bool:
    if not isinstance(levels, np.ndarray) or levels.ndim != 1 or levels.dtype.kind not in "fiubMmO":
        return False
    if levels.dtype == object and not set(map(type, levels)) <= {str}:
        return False
    if levels.dtype.kind in "Mm" and np.datetime_data(levels.dtype)[0] not in TICKS_PER_SECOND:
        return False
    return bool((levels == levels).all()) and len(set(levels.tolist())) == len(levels)

"""The cycles within a date, as further columns. Dates are seconds since 1970 in UTC."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastml._data import Column, Matrix, Schema

DAY = 86_400
CYCLES = ("weekday", "time of year", "time of day")


def cycle_of(name: str, seconds: Any, operators: Any = np) -> Any:
    """Return one of the CYCLES. `operators` has NumPy's arithmetic, so that export can follow."""
    add, multiply, divide = operators.add, operators.multiply, operators.divide

    def whole(values: Any, period: float) -> Any:
        return operators.floor(divide(values, period))

    def rest(values: Any, period: float) -> Any:
        return add(values, multiply(whole(values, period), -period))

    if name == "time of day":
        return rest(seconds, float(DAY))
    days = whole(seconds, float(DAY))
    if name == "weekday":
        return rest(add(days, 3.0), 7.0)  # from Monday
    # Years start on 1 March, so that a leap day moves no other. This is exact from 1901 to 2099.
    days = rest(add(days, 671.0), 1461.0)
    return add(days, multiply(operators.minimum(whole(days, 365.0), 3.0), -365.0))


@dataclass(frozen=True, eq=False)
class Calendar:
    """The columns that follow the input's own, each as a date's position and one of the CYCLES."""

    given: Schema
    derived: tuple[tuple[int, str], ...]

    @classmethod
    def learn(cls, schema: Schema, matrix: Matrix) -> "Calendar":
        """Derive every cycle that varies."""
        columns = schema.columns if isinstance(matrix, np.ndarray) else ()
        dates = [at for at, column in enumerate(columns) if column.kind == "datetime"]
        every = cls(schema, tuple((at, name) for at in dates for name in CYCLES))
        cycles = every.extend(matrix)[:, schema.n_features :].T if dates else ()
        varies = [np.fmax.reduce(cycle) > np.fmin.reduce(cycle) for cycle in cycles]
        return cls(schema, tuple(pair for pair, v in zip(every.derived, varies, strict=True) if v))

    @cached_property
    def schema(self) -> Schema:
        """The columns that the trees see. Numbers in place of names keep them distinct."""
        if not self.derived:
            return self.given
        columns = [*self.given.columns, *(Column(name) for _, name in self.derived)]
        numbered = [replace(column, name=f"x{at}") for at, column in enumerate(columns)]
        return Schema.from_columns(numbered, named=False)

    def extend(self, matrix: Matrix) -> Matrix:
        """Return the matrix with the derived columns after its own."""
        if not self.derived:
            return matrix
        n_rows, width = matrix.shape
        wider = np.empty((n_rows, width + len(self.derived)), order="F")
        wider[:, :width] = matrix
        for out, (at, name) in zip(wider.T[width:], self.derived, strict=True):
            out[:] = cycle_of(name, wider[:, at] + float(self.given.columns[at].origin))
        return wider

    def credit(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        """Add what belongs to each derived column to its date's, along an axis of columns."""
        values, width = values.swapaxes(0, axis), self.given.n_features
        for values_of_cycle, (at, _) in zip(values[width:], self.derived, strict=True):
            values[at] += values_of_cycle
        return values[:width].swapaxes(0, axis)

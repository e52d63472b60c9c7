"""What the command does differently for times to an event."""

from typing import Any

import numpy as np

from fastml._data import Column
from fastml._data.vector import Vector
from fastml._engine.trees.survival import Timeline, concordance, read_outcomes
from fastml._errors import DataError
from fastml.cli.console import Report
from fastml.cli.rows import read_target

_OUTCOME = np.dtype([("event", np.float64), ("time", np.float64)])


def check_event(column: Column) -> Column:
    """Return the column, if it can say whether an event happened."""
    if column.kind not in ("number", "boolean"):
        raise DataError(f"the event, {column.name!r}, must hold 1 and 0, or yes and no")
    return column


def join_outcomes(times: np.ndarray, known: np.ndarray, event: Vector) -> tuple[Any, np.ndarray]:
    """Return a survival forest's y, and which rows have both a time and an event."""
    y = np.empty(len(times), _OUTCOME)
    y["time"], (y["event"], has_event) = times, read_target(event)
    return y, known & has_event


class SurvivalScore:
    """Concordance compares rows with each other, so it keeps three numbers for each."""

    def __init__(self) -> None:
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []
        self.n_rows = 0

    def add(self, actual: np.ndarray, predicted: np.ndarray) -> None:
        self._parts.append((actual, predicted))
        self.n_rows += len(actual)

    def report(self) -> Report:
        y, risks = map(np.concatenate, zip(*self._parts, strict=True))
        times, events = read_outcomes(y, len(y))
        found = np.nan
        if events.any():
            found = concordance(Timeline.of(times, events).targets(times, events), risks)
        return {
            "rows": self.n_rows,
            "events": int(events.sum()),
            "concordance": None if np.isnan(found) else found,
        }

"""Right-censored times: reading them, their curves, and Harrell's concordance.

Trees need only the order of the times. A row's *place* is one more than the number of distinct
event times after its own time, and its target is 2 × place + event. So a row is comparable with an
event exactly when its target is lower, and an event's hazard counts `place` times in the risk.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastml import _costs
from fastml._data import Matrix, read_targets
from fastml._dispatch import core
from fastml._engine.blocks import by_row
from fastml._engine.trees.ensemble import Ensemble
from fastml._engine.trees.leaf_index import find_leaves_by_tree
from fastml._errors import DataError, ModelFileError
from fastml._model_file import checked_array
from fastml._threads import even_blocks, run_tasks

_CELLS_PER_TASK = 1 << 20


def read_outcomes(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's time, and whether it ended in the event."""
    if y is None:
        raise DataError("a survival forest requires y to be passed, but the target y is None")
    fields = y.dtype.names if isinstance(y, np.ndarray) else None
    names = ("event", "time")
    if fields and len(fields) == 2 and y.dtype[0].kind == "b":
        names = fields
    try:
        columns = [y[name] for name in names]
    except Exception as error:  # each library of tables has its own
        raise DataError(
            "y must be a table with the columns 'time' and 'event', or a structured array whose "
            "first field says whether the event happened and whose second is the time"
        ) from error
    events, times = (read_targets(column, n_rows, multi_output=False) for column in columns)
    if (is_wrong := (events != 0) & (events != 1)).any():
        raise DataError(
            "the event must be true or 1 where it happened, and false or 0 where the time is "
            f"censored, not {events[is_wrong][0]:g}"
        )
    if times.min() < 0:
        raise DataError(f"a time cannot be negative, as {times.min():g} is")
    return times, events == 1


@dataclass(frozen=True, eq=False)
class Timeline:
    """The distinct times of some rows."""

    times: np.ndarray
    is_event: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray, events: np.ndarray) -> "Timeline":
        if not events.any():
            raise DataError("y has no event: every time is censored")
        distinct = np.unique(times)
        return cls(distinct, np.isin(distinct, times[events]))

    @cached_property
    def event_times(self) -> np.ndarray:
        return self.times[self.is_event]

    def targets(self, times: np.ndarray, events: np.ndarray) -> np.ndarray:
        """Return a column of targets."""
        places = 1 + len(self.event_times) - self.event_times.searchsorted(times, "right")
        return (2.0 * places + events)[:, None]

    def to_state(self) -> dict[str, Any]:
        return {"times": self.times, "is_event": self.is_event}

    @classmethod
    def from_state(cls, state: dict[str, Any], ensemble: Ensemble) -> "Timeline":
        times = checked_array(state["times"], "times", np.float64, (None,))
        timeline = cls(times, checked_array(state["is_event"], "is_event", np.bool_, times.shape))
        if ensemble.outputs.width != 1 or not (times[1:] > times[:-1]).all():
            raise ModelFileError("the survival times are not valid")
        for tree in ensemble.trees:
            _, places, hazards = tree.values.reshape(-1, 3).T
            is_valid = (places >= 1) & (places <= len(timeline.event_times))
            if not (is_valid & (hazards > 0) & (hazards <= 1)).all():
                raise ModelFileError("the leaves' hazards are not valid")
        return timeline


def average_curves(
    ensemble: Ensemble,
    timeline: Timeline,
    matrix: Matrix,
    times: np.ndarray,
    n_jobs: int | None,
    *,
    is_survival: bool,
) -> np.ndarray:
    """Return rows × ascending `times` means of Kaplan-Meier's or of Nelson-Aalen's curves."""
    trees, n_rows = ensemble.trees, matrix.shape[0]
    matrix = by_row(matrix)
    column_of_place = np.append(0, times.searchsorted(timeline.event_times[::-1])).astype(np.int64)
    curves = np.zeros((n_rows, len(times)))

    def fill(block: tuple[int, int], cancel: bytearray) -> None:
        rows, sums = matrix[slice(*block)], curves[slice(*block)]
        leaves = find_leaves_by_tree(ensemble.full_walker, len(trees), rows, 1)
        for tree, own in zip(trees, leaves, strict=True):
            core.add_steps(tree.values.reshape(-1, 3), own, column_of_place, is_survival, sums)
        np.cumsum(sums, axis=1, out=sums)
        sums /= len(trees)
        if is_survival:
            np.maximum(1 - sums, 0, out=sums)

    cells = len(times) + len(trees)
    blocks = even_blocks(n_rows, 1 + _CELLS_PER_TASK // cells, n_jobs)
    run_tasks(fill, blocks, n_jobs, seconds=n_rows * cells * _costs.WALK)
    return curves


def log_rank_scores(targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return a column of each row's event less the cumulative hazard of all rows at its time."""
    places, events = np.divmod(targets.ravel().astype(np.int64), 2)
    weights = np.ones(len(places)) if weights is None else weights
    at_risk, ended = np.bincount(places, weights).cumsum(), np.bincount(places, weights * events)
    hazards = np.divide(ended, at_risk, out=np.zeros(len(ended)), where=at_risk > 0)
    return (events - hazards[::-1].cumsum()[::-1][places])[:, None]


def concordance(targets: np.ndarray, risks: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return Harrell's C, or NaN if no pair is comparable. A pair weighs its rows' product."""
    codes = targets.ravel().astype(np.int64)
    order, ranks = codes.argsort(kind="stable"), np.unique(risks, return_inverse=True)[1] + 1
    weights = np.ones(len(codes)) if weights is None else weights / weights.max()
    right, total = core.count_concordant(
        codes[order], ranks[order].astype(np.int64), weights[order]
    )
    return right / total if total else np.nan

"""Score trees on the training rows that their samples lack."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml import _costs
from fastml._dispatch import core
from fastml._engine.trees.averaging import view_rows
from fastml._engine.trees.bagging import in_bag_bits
from fastml._engine.trees.ensemble import Ensemble
from fastml._engine.trees.training_set import TrainingSet
from fastml._errors import DataError
from fastml._model_file import checked_array
from fastml._scores import r_squared
from fastml._threads import row_blocks, run_tasks


@dataclass(frozen=True, eq=False)
class OutOfBagResult:
    values: np.ndarray  # rows × width means; NaN for a row that is in every sample
    curve: np.ndarray  # the error after each tree
    score: float

    def to_state(self) -> dict[str, Any]:
        return {"values": self.values, "curve": self.curve, "score": self.score}

    @classmethod
    def from_state(cls, state: dict[str, Any], ensemble: Ensemble) -> "OutOfBagResult":
        return cls(
            checked_array(state["values"], "values", np.float64, (None, ensemble.outputs.width)),
            checked_array(state["curve"], "curve", np.float64, (len(ensemble.trees),)),
            float(state["score"]),
        )


class OutOfBag:
    """Walks a forest's own training set."""

    def __init__(self, ensemble: Ensemble, data: TrainingSet, n_jobs: int | None) -> None:
        first, *later = ensemble.baggings
        if not all(map(first.same_rows_as, later)):
            raise DataError("out-of-bag scores need every tree to be trained on the same rows")
        self.ensemble, self.data, self.n_jobs = ensemble, data, n_jobs
        self.scale = data.target_scale()
        self.kernel = core.OutOfBag(
            ensemble.full_walker,
            view_rows(data.matrix),
            in_bag_bits(ensemble.baggings, n_jobs),
            first.units,
            core.Targets(data.targets, data.outputs.class_ends, 1 / self.scale),
        )

    def add_up(self, function: Callable[[int, int, bytearray], np.ndarray]) -> np.ndarray:
        """Sum `function(start, stop, cancel)` over blocks that do not depend on the threads."""
        n_rows = self.data.n_rows
        parts = run_tasks(
            lambda block, cancel: function(*block, cancel),
            row_blocks(n_rows, min(max(n_rows // 16, 1024), 1 << 16)),
            self.n_jobs,
            seconds=n_rows * len(self.ensemble.trees) * _costs.WALK,
        )
        return np.sum(parts, axis=0)

    def score(self, scorer: Callable[[np.ndarray, np.ndarray], float] | None) -> OutOfBagResult:
        data, outputs = self.data, self.data.outputs
        values, counts = np.zeros((data.n_rows, outputs.width)), np.zeros(data.n_rows)
        changes = self.add_up(
            lambda start, stop, cancel: self.kernel.average(start, stop, values, counts, cancel)
        )
        errors, n_scored = np.cumsum(changes, axis=0).T
        with np.errstate(invalid="ignore", over="ignore"):
            values /= counts[:, None]
            curve = np.maximum(errors, 0) / n_scored * self.scale * self.scale

        scored = (counts > 0) & (True if data.weights is None else data.weights > 0)
        targets, means = data.targets[scored], values[scored]
        if not len(targets):
            score = np.nan
        elif scorer is not None:
            score = scorer(_as_given(data, targets), outputs.predictions(means))
        elif outputs.classes is None:
            score = r_squared(targets, means, None)
        else:
            score = (np.stack(outputs.class_indices(means), axis=1) == targets).all(axis=1).mean()
        return OutOfBagResult(values, curve, float(score))

    def select(self) -> tuple[np.ndarray, np.ndarray]:
        """Return how many rows each tree predicts best, and the order that breaks ties."""

        def compare(order: np.ndarray) -> np.ndarray:
            return self.add_up(
                lambda start, stop, cancel: self.kernel.compare_trees(start, stop, order, cancel)
            ).T

        # The first walk finds the trees' mean errors, which the second needs for its ties.
        errors, n_rows, _ = compare(np.arange(len(self.ensemble.trees)))
        mean_errors = np.divide(errors, n_rows, out=np.full(len(errors), np.inf), where=n_rows > 0)
        order = mean_errors.argsort(kind="stable")
        return compare(order)[2].astype(np.int64), order


def _as_given(data: TrainingSet, targets: np.ndarray) -> np.ndarray:
    if data.outputs.classes is not None:
        columns = map(np.take, data.outputs.classes, targets.T.astype(np.int64))
        targets = np.stack(list(columns), axis=1)
    return targets.ravel() if data.outputs.n_outputs == 1 else targets

"""The criteria by which splits are chosen."""

import math
from typing import ClassVar

import numpy as np

from fastml._engine.trees.training_set import TrainingSet
from fastml._errors import DataError

MEAN, MEDIAN, HAZARD = range(3)  # as in _kernels/forest/workspace.pxi


class Criterion:
    """What a tree minimises: the sum over its leaves of weight × impurity.

    A criterion says five things.
    - `kernel`: which gain in _kernels/forest/criteria.pxi scores its cuts. That file has the
      contract of a gain, and says what `is_quadratic` allows.
    - `estimate`: what a leaf holds. For anything but a mean, each node first replaces its rows'
      targets by scores, as _kernels/forest/medians.pxi and hazards.pxi do.
    - `check`: which targets it refuses.
    - `gain_unit`: how the kernel's gains convert to its usual units.
    - `impurity`: its definition, for one output of all the rows.
    """

    kernel: ClassVar[int]
    is_quadratic: ClassVar[bool] = False
    estimate: ClassVar[int] = MEAN

    def check(self, data: TrainingSet) -> None:
        """Refuse targets outside its range."""

    def gain_unit(self, target_scale: float) -> float:
        """The kernel sees targets divided by `target_scale`."""
        return target_scale * target_scale if self.is_quadratic else target_scale

    def impurity(self, targets: np.ndarray, weights: np.ndarray | None) -> float:
        raise NotImplementedError


class SquaredError(Criterion):
    kernel, is_quadratic = 0, True

    def impurity(self, targets: np.ndarray, weights: np.ndarray | None) -> float:
        return np.average((targets - np.average(targets, weights=weights)) ** 2, weights=weights)


class Poisson(Criterion):
    kernel = 2

    def check(self, data: TrainingSet) -> None:
        if data.targets.min() < 0 or not data.targets.any():
            raise DataError("criterion='poisson' needs y that is never negative and not all zero")

    def impurity(self, targets: np.ndarray, weights: np.ndarray | None) -> float:
        from scipy.special import kl_div

        return np.average(kl_div(targets, np.average(targets, weights=weights)), weights=weights)


class AbsoluteError(Criterion):
    kernel, estimate = -1, MEDIAN  # its gain is no function of sums, and is in medians.pxi

    def check(self, data: TrainingSet) -> None:
        if data.outputs.n_outputs > 1:
            raise DataError("criterion='absolute_error' needs one output; train a model for each")

    def impurity(self, targets: np.ndarray, weights: np.ndarray | None) -> float:
        order = targets.argsort()
        below = np.cumsum(np.ones(len(order)) if weights is None else weights[order])
        median = targets[order[below.searchsorted(below[-1] / 2)]]
        return np.average(np.abs(targets - median), weights=weights)


class LogRank(Criterion):
    """The variance of each node's own log-rank scores, for the targets of survival.py."""

    kernel, is_quadratic, estimate = 0, True, HAZARD


class Gini(Criterion):
    kernel, is_quadratic = 0, True

    def impurity(self, targets: np.ndarray, weights: np.ndarray | None) -> float:
        shares = _class_shares(targets, weights)
        return shares @ (1 - shares)


class Entropy(Criterion):
    kernel = 1

    def gain_unit(self, target_scale: float) -> float:
        return 1 / math.log(2)

    def impurity(self, targets: np.ndarray, weights: np.ndarray | None) -> float:
        shares = _class_shares(targets, weights)
        return -shares @ np.log2(shares)


def _class_shares(codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    totals = np.bincount(codes.astype(np.int64), weights)
    return totals[totals > 0] / totals.sum()


CLASS_CRITERIA = {"gini": Gini(), "entropy": Entropy(), "log_loss": Entropy()}
NUMBER_CRITERIA = {
    "squared_error": SquaredError(),
    "friedman_mse": SquaredError(),  # Friedman's improvement is the fall in squared error
    "absolute_error": AbsoluteError(),
    "poisson": Poisson(),
}

"""The targets that a quantile forest keeps, and their calibration on out-of-bag rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml import _costs
from fastml._data import Matrix
from fastml._dispatch import core
from fastml._engine.trees.bagging import Bagging, cap_heaviest, in_bag_bits
from fastml._engine.trees.ensemble import Ensemble
from fastml._engine.trees.leaf_index import find_leaves_by_tree, index_leaves
from fastml._errors import ModelFileError
from fastml._model_file import checked_array
from fastml._threads import row_blocks, run_tasks

COVERAGE_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
_N_KNOTS = 1001
_FEW_HEAVY_ROWS = 50
# A share that reaches a quantile exactly must count, however its sum has been rounded.
_SLACK = 1e-11
_LEAST_SHARE = 1e-300
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class _Distribution:
    """One output's training targets, sorted, and the leaves that hold them."""

    def __init__(
        self,
        ensemble: Ensemble,
        leaves: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None,
        n_jobs: int | None,
    ) -> None:
        self.order = targets.argsort(kind="stable").astype(np.int32)
        self.targets = targets[self.order]
        self.weights = np.ones(len(targets)) if weights is None else weights[self.order]
        self.index = index_leaves(
            ensemble.full_walker, ensemble.trees, leaves, self.order, weights, n_jobs
        )

    def standings(
        self, bagging: Bagging, in_bag: np.ndarray, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Place each row that is ever out of bag in the distribution predicted for it there.

        Return the shares below its target and up to it, and its weight.
        """
        units = (
            self.order if bagging.units is None else bagging.units[bagging.units >= 0][self.order]
        )
        sums = np.zeros((len(units), 3))
        run_tasks(
            lambda block, cancel: core.sum_standings(
                self.index, *block, self.targets, units, in_bag, cancel
            ),
            row_blocks(len(in_bag), 10 + 20_000 // len(units)),
            n_jobs,
            seconds=len(in_bag) * len(units) * _costs.WALK,
            on_result=sums.__iadd__,
        )
        is_judged = sums[:, 2] > 0
        below, through = (sums[is_judged, :2] / sums[is_judged, 2:]).clip(0, 1).T
        # A few heavy rows would make the calibration, and the coverage reported, a matter of luck.
        return below, through, cap_heaviest(self.weights, _FEW_HEAVY_ROWS)[is_judged]


def _learn_knots(below: np.ndarray, through: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For evenly spaced quantiles, find the share under which that many targets really fell."""
    # A tied target may stand anywhere among its equals, so spread those evenly.
    shares = below + (through - below) * (np.arange(1, len(below) + 1) * _GOLDEN_RATIO % 1)
    order = shares.argsort(kind="stable")
    # As in conformal prediction, room is left for one new row, of typical weight. So a few heavy
    # rows make intervals wider, rather than drawing every quantile to themselves.
    weights = weights[order] / weights.sum()
    room = (weights**2).sum()
    reached = (weights.cumsum() + (room - weights) / 2) / (1 + room)
    knots = np.interp(np.linspace(0, 1, _N_KNOTS), np.r_[0, reached, 1], np.r_[0, shares[order], 1])
    return np.maximum.accumulate(knots.clip(0, 1))


def calibrated(quantiles: np.ndarray, knots: np.ndarray | None) -> np.ndarray:
    """Return the share of the leaves that must lie up to each quantile."""
    if knots is not None:
        quantiles = np.interp(quantiles, np.linspace(0, 1, len(knots)), knots)
    return np.maximum(quantiles * (1 - _SLACK), _LEAST_SHARE)


def interval_quantiles(level: float) -> np.ndarray:
    return np.array([1 - level, 1 + level]) / 2


def _measure_coverage(
    below: np.ndarray, through: np.ndarray, weights: np.ndarray, knots: np.ndarray | None
) -> list[float]:
    goals = [calibrated(interval_quantiles(level), knots) for level in COVERAGE_LEVELS]
    total = weights.sum() or np.nan
    return [weights[(through >= low) & (below < high)].sum() / total for low, high in goals]


@dataclass(frozen=True, eq=False)
class Quantiles:
    """All that a quantile forest keeps beyond its trees. Only rows with weight are here."""

    targets: np.ndarray  # rows × outputs
    weights: np.ndarray | None
    distributions: list[_Distribution]
    knots: np.ndarray | None  # outputs × evenly spaced quantiles; None if not calibrated
    coverage: dict[float, float]

    @classmethod
    def learn(
        cls,
        ensemble: Ensemble,
        matrix: Matrix,
        targets: np.ndarray,
        weights: np.ndarray | None,
        n_jobs: int | None,
        *,
        calibrates: bool,
    ) -> "Quantiles":
        leaves = find_leaves_by_tree(ensemble.full_walker, len(ensemble.trees), matrix, n_jobs)
        in_bag = in_bag_bits(ensemble.baggings, n_jobs)
        distributions = [_Distribution(ensemble, leaves, y, weights, n_jobs) for y in targets.T]
        knots, shares = [], []
        for distribution in distributions:
            standings = distribution.standings(ensemble.baggings[0], in_bag, n_jobs)
            knots.append(_learn_knots(*standings) if calibrates else None)
            shares.append(_measure_coverage(*standings, knots[-1]))
        coverage = dict(zip(COVERAGE_LEVELS, np.mean(shares, axis=0).tolist(), strict=True))
        stacked = np.array(knots) if calibrates else None
        return cls(targets.copy(), weights, distributions, stacked, coverage)

    def to_state(self) -> dict[str, Any]:
        first = self.distributions[0]
        return {
            "targets": self.targets,
            "weights": self.weights,
            "leaves": first.index.recover_leaves(first.order),
            "knots": self.knots,
            "coverage": np.array(list(self.coverage.items())),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], ensemble: Ensemble) -> "Quantiles":
        n_outputs, weights, knots = ensemble.outputs.n_outputs, state["weights"], state["knots"]
        targets = checked_array(state["targets"], "targets", np.float64, (None, n_outputs))
        shape = (len(ensemble.trees), len(targets))
        leaves = np.ascontiguousarray(checked_array(state["leaves"], "leaves", np.int32, shape))
        coverage = checked_array(state["coverage"], "coverage", np.float64, (None, 2))
        if not len(targets) or not np.isfinite(targets).all():
            raise ModelFileError("the training targets are not valid")
        if weights is not None:
            weights = checked_array(weights, "weights", np.float64, (len(targets),))
            if not ((weights > 0) & (weights <= 1)).all():
                raise ModelFileError("the training weights are not valid")
        if knots is not None:
            knots = checked_array(knots, "knots", np.float64, (n_outputs, None))
            if knots.shape[1] < 2 or not (np.diff(knots, prepend=0, append=1) >= 0).all():
                raise ModelFileError("the calibration of the quantiles is not valid")
        for tree, nodes in zip(ensemble.trees, leaves, strict=True):
            if not (nodes.min() >= 0 and nodes.max() < tree.node_count) or not np.array_equal(
                np.bincount(nodes, minlength=tree.node_count) > 0, tree.is_leaf
            ):
                raise ModelFileError("the training rows do not match the trees' leaves")
        distributions = [_Distribution(ensemble, leaves, y, weights, None) for y in targets.T]
        return cls(targets, weights, distributions, knots, dict(coverage.tolist()))

"""Meinshausen's quantile regression forests, calibrated on their out-of-bag rows."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastml._data import Matrix
from fastml._dispatch import core
from fastml._errors import ModelFileError, ParameterError
from fastml._model_file import checked_array
from fastml._parameters import check_flag, check_real
from fastml._threads import count_threads, progress_bar, row_blocks, run_tasks
from fastml.forest._bagging import Bagging, in_bag_bits
from fastml.forest._ensemble import SECONDS_PER_WALK, Ensemble, view_rows
from fastml.forest._forest import Forest
from fastml.forest._model import TreeRegressor
from fastml.forest._out_of_bag import Judge, OutOfBagResult
from fastml.forest._tree import Tree
from fastml.forest.random_forest import _out_of_bag_attributes

COVERAGE_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
_N_KNOTS = 1001
# A share that reaches a quantile exactly must count, however its sum has been rounded.
_SLACK = 1e-11
_LEAST_SHARE = 1e-300
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def find_leaves_by_tree(
    walker: core.Walker, n_trees: int, matrix: Matrix, n_jobs: int | None
) -> np.ndarray:
    """Return trees × rows node indices."""
    view, n_rows = view_rows(matrix), matrix.shape[0]
    leaves = np.empty((n_trees, n_rows), np.int32)
    run_tasks(
        lambda block, cancel: core.find_leaves_by_tree(walker, view, *block, leaves, cancel),
        even_blocks(n_rows, 1 << 14, n_jobs),
        n_jobs,
        seconds=leaves.size * SECONDS_PER_WALK,
    )
    return leaves


def index_leaves(
    walker: core.Walker,
    trees: list[Tree],
    leaves: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray | None,
    n_jobs: int | None,
) -> core.LeafIndex:
    """List each leaf's rows, as their positions in `order`."""
    weights = None if weights is None else weights[order]
    index = core.LeafIndex(walker, [tree.node_count for tree in trees], len(order), weights)

    def fill(block: tuple[int, int], cancel: bytearray) -> None:
        for tree in range(*block):
            index.fill(tree, leaves[tree], order)

    blocks = row_blocks(len(trees), 1 + 100_000 // len(order))
    run_tasks(fill, blocks, n_jobs, seconds=leaves.size * 4e-9)
    return index


def even_blocks(n_rows: int, most: int, n_jobs: int | None) -> list[tuple[int, int]]:
    """Cut rows into blocks of at most `most`, the same number for each thread."""
    n_threads = count_threads(n_jobs)
    n_blocks = n_threads * math.ceil(n_rows / (n_threads * max(most, 1)))
    return row_blocks(n_rows, math.ceil(n_rows / n_blocks))


def query_blocks(n_rows: int, n_trees: int, n_jobs: int | None) -> list[tuple[int, int]]:
    """Cut rows into tasks for a leaf index, which needs scratch for each row and tree."""
    return even_blocks(n_rows, min((1 << 19) // n_trees, 1 << 13), n_jobs)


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
            seconds=len(in_bag) * len(units) * 1e-8,
            on_result=sums.__iadd__,
        )
        is_judged = sums[:, 2] > 0
        below, through = (sums[is_judged, :2] / sums[is_judged, 2:]).clip(0, 1).T
        return below, through, self.weights[is_judged]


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


def _goals(quantiles: np.ndarray, knots: np.ndarray | None) -> np.ndarray:
    """Return the share of the leaves that must lie up to each quantile."""
    if knots is not None:
        quantiles = np.interp(quantiles, np.linspace(0, 1, len(knots)), knots)
    return np.maximum(quantiles * (1 - _SLACK), _LEAST_SHARE)


def _bounds(level: float) -> np.ndarray:
    return np.array([1 - level, 1 + level]) / 2


def _measure_coverage(
    below: np.ndarray, through: np.ndarray, weights: np.ndarray, knots: np.ndarray | None
) -> list[float]:
    goals = [_goals(_bounds(level), knots) for level in COVERAGE_LEVELS]
    total = weights.sum() or np.nan
    return [weights[(through >= low) & (below < high)].sum() / total for low, high in goals]


@dataclass(frozen=True, eq=False)
class _Quantiles:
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
    ) -> "_Quantiles":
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
    def from_state(cls, state: dict[str, Any], ensemble: Ensemble) -> "_Quantiles":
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


@dataclass(eq=False, repr=False, kw_only=True)
class QuantileForestRegressor(Forest, TreeRegressor):
    """A random forest that also predicts quantiles and intervals. `predict` gives the mean.

    `oob_coverage_` maps the levels 0.5, 0.8, 0.9, 0.95 and 0.99 to the share of the training rows
    that fall inside their out-of-bag intervals.

    Parameters
    ----------
    calibrate : bool
        Shift each quantile so that the right share of the out-of-bag targets falls below it.
        Without this, the quantiles are exactly Meinshausen's.
    oob_score : bool or callable
        Set `oob_score_`, `oob_curve_` and `oob_prediction_`, as a random forest does.
    """

    min_samples_leaf: int | float = 5
    max_features: int | float | str | None = 1.0
    calibrate: bool = True
    oob_score: Any = False

    def train(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the forest, and return the estimator. The arguments are those of a random forest."""
        calibrates = check_flag("calibrate", self.calibrate)
        scorer = self.oob_score if callable(self.oob_score) else None
        is_scored = scorer is not None or check_flag("oob_score", self.oob_score)
        data = self._read_training_set(X, y, sample_weight)
        trees, bagging = self._grow_forest(data, groups)
        ensemble = Ensemble(trees, np.ones(len(trees)), [bagging])
        kept = data.rows(data.has_weight)
        quantiles = _Quantiles.learn(
            ensemble, kept.matrix, kept.targets, kept.weights, self.n_jobs, calibrates=calibrates
        )
        result = Judge(ensemble, data, self.n_jobs).score(scorer) if is_scored else None
        self._set_ensemble(ensemble, **_attributes(ensemble, quantiles, result))
        return self

    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        """Return quantiles of each row's target. Each is one of the training targets.

        Parameters
        ----------
        X : table
            The features.
        quantiles : float or sequence of floats
            Numbers from 0 to 1, in any order.

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles), or (n_rows, n_outputs, n_quantiles)
        """
        matrix = self._read(X)
        given = np.atleast_1d(np.asarray(quantiles, object))
        wanted = np.array([check_real("each quantile", each, 0, 1) for each in given])
        if not len(wanted):
            raise ParameterError("quantiles is empty; give numbers from 0 to 1")
        learned: _Quantiles = vars(self)["_quantiles"]
        view, n_rows, n_trees = view_rows(matrix), matrix.shape[0], len(self.ensemble.trees)
        order = wanted.argsort()
        places = order.argsort()
        n_outputs = len(learned.distributions)
        all_knots = [None] * n_outputs if learned.knots is None else learned.knots
        goals = [n_trees * _goals(wanted[order], knots) for knots in all_knots]
        predicted = np.empty((n_rows, n_outputs, len(wanted)))

        def predict(block: tuple[int, int], cancel: bytearray) -> int:
            for output, distribution in enumerate(learned.distributions):
                positions = core.find_quantiles(
                    distribution.index, view, *block, goals[output], cancel
                )
                predicted[slice(*block), output] = distribution.targets[positions[:, places]]
            return block[1] - block[0]

        seconds = n_rows * n_outputs * n_trees * 5 * SECONDS_PER_WALK
        blocks = query_blocks(n_rows, n_trees, self.n_jobs)
        with progress_bar(n_rows, "row", shown=seconds > 1 and bool(self.verbose)) as advance:
            run_tasks(predict, blocks, self.n_jobs, seconds=seconds, on_result=advance)
        return predicted[:, 0] if n_outputs == 1 else predicted

    def predict_interval(self, X: Any, level: float = 0.95) -> np.ndarray:
        """Return bounds that should hold each row's target, with an equal chance beyond each.

        Parameters
        ----------
        X : table
            The features.
        level : float, default 0.95
            The chance that a target falls within its bounds.

        Returns
        -------
        ndarray of shape (n_rows, 2), or (n_rows, n_outputs, 2)
            The lower and upper bounds.
        """
        if check_real("level", level, 0, 1, exclusive=True) == 1:
            raise ParameterError("level must be below 1, such as 0.95")
        return self.predict_quantiles(X, _bounds(float(level)))

    def _fitted_state(self) -> dict[str, Any]:
        result = vars(self)["_out_of_bag"]
        return super()._fitted_state() | {
            "quantiles": vars(self)["_quantiles"].to_state(),
            "out_of_bag": result and result.to_state(),
        }

    def _restore_attributes(self, ensemble: Ensemble, state: dict[str, Any]) -> dict[str, Any]:
        stored = state["out_of_bag"]
        result = None if stored is None else OutOfBagResult.from_state(stored, ensemble)
        return _attributes(ensemble, _Quantiles.from_state(state["quantiles"], ensemble), result)


def _attributes(
    ensemble: Ensemble, quantiles: _Quantiles, result: OutOfBagResult | None
) -> dict[str, Any]:
    own = {"_quantiles": quantiles, "oob_coverage_": dict(quantiles.coverage)}
    return own | _out_of_bag_attributes(ensemble, result)

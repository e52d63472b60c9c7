"""Meinshausen's quantile regression forests, calibrated on their out-of-bag rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastml import _costs
from fastml._dispatch import core
from fastml._engine.trees import Ensemble, Executor, grow
from fastml._engine.trees.averaging import view_rows
from fastml._engine.trees.leaf_index import query_blocks
from fastml._engine.trees.quantiles import Quantiles, calibrated, interval_quantiles
from fastml._errors import ParameterError
from fastml._estimator import read_rows, snapshot
from fastml._parameters import check_flag, check_level, check_real
from fastml._threads import progress_bar, run_tasks
from fastml.forest._forest import Forest
from fastml.forest._model import read_training_table
from fastml.forest._recipe import make_recipe


@dataclass(eq=False, repr=False, kw_only=True)
class QuantileForestRegressor(Forest):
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

    def _train(self, executor: Executor, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        calibrates = check_flag("calibrate", self.calibrate)
        if self.monotonic_cst is not None:
            raise ParameterError(
                "monotonic_cst orders the leaves' means, which does not order their quantiles; "
                "a quantile forest cannot take it"
            )
        data = read_training_table(self, X, y, sample_weight)
        ensemble = grow(data, make_recipe(self, data, groups, bootstrap=True), executor)
        kept = data.rows(data.has_weight)
        quantiles = Quantiles.learn(
            ensemble, kept.matrix, kept.targets, kept.weights, self.n_jobs, calibrates=calibrates
        )
        return self._set_scored(ensemble, data, **_attributes(quantiles))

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
        model = snapshot(self)
        matrix = read_rows(model, X)
        given = np.atleast_1d(np.asarray(quantiles, object))
        wanted = np.array([check_real("each quantile", each, 0, 1) for each in given])
        if not len(wanted):
            raise ParameterError("quantiles is empty; give numbers from 0 to 1")
        learned: Quantiles = vars(model)["_quantiles"]
        view, n_rows, n_trees = view_rows(matrix), matrix.shape[0], len(model.ensemble.trees)
        order = wanted.argsort()
        places = order.argsort()
        n_outputs = len(learned.distributions)
        all_knots = [None] * n_outputs if learned.knots is None else learned.knots
        goals = [n_trees * calibrated(wanted[order], knots) for knots in all_knots]
        predicted = np.empty((n_rows, n_outputs, len(wanted)))

        def predict(block: tuple[int, int], cancel: bytearray) -> int:
            for output, distribution in enumerate(learned.distributions):
                positions = core.find_quantiles(
                    distribution.index, view, *block, goals[output], cancel
                )
                predicted[slice(*block), output] = distribution.targets[positions[:, places]]
            return block[1] - block[0]

        seconds = n_rows * n_outputs * n_trees * 5 * _costs.WALK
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
        return self.predict_quantiles(X, interval_quantiles(check_level(level)))

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"quantiles": vars(self)["_quantiles"].to_state()}

    def _restore_attributes(self, ensemble: Ensemble, state: dict[str, Any]) -> dict[str, Any]:
        quantiles = Quantiles.from_state(state["quantiles"], ensemble)
        return super()._restore_attributes(ensemble, state) | _attributes(quantiles)


def _attributes(quantiles: Quantiles) -> dict[str, Any]:
    return {"_quantiles": quantiles, "oob_coverage_": dict(quantiles.coverage)}

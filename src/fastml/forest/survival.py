"""Ishwaran, Kogalur, Blackstone and Lauer's random survival forests."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from fastml._data import read_weights
from fastml._engine.trees import Ensemble, Executor, TrainingSet
from fastml._engine.trees.criteria import Criterion, LogRank
from fastml._engine.trees.out_of_bag import OutOfBag
from fastml._engine.trees.survival import Timeline, average_curves, concordance, read_outcomes
from fastml._engine.trees.training_set import read_training_set
from fastml._errors import DataError, ParameterError
from fastml._estimator import read_rows, snapshot
from fastml._model_file import checked_array
from fastml._parameters import check_flag, check_real
from fastml.forest._model import read_features
from fastml.forest.random_forest import RandomForest


@dataclass(eq=False, repr=False, kw_only=True)
class RandomSurvivalForest(RandomForest):
    """A random forest for times to an event, some of which are censored.

    y is a table with the columns `time` and `event`, or scikit-survival's structured array.
    `predict` gives a risk: the cumulative hazard, summed over the event times of training.
    `unique_times_` holds the distinct times of training, and `is_event_time_` marks the events'.

    Parameters
    ----------
    oob_score : bool
        Set `oob_prediction_`, each training row's risk by the trees that did not draw it, and
        `oob_score_`, their concordance.
    low_memory : bool
        Keep only the leaves' risks, and so predict no curves.
    """

    min_samples_split: int | float = 6
    min_samples_leaf: int | float = 3
    max_features: int | float | str | None = "sqrt"
    low_memory: bool = False
    # Not parameters here.
    criterion: str = field(default="log_rank", init=False)
    min_impurity_decrease: float = field(default=0.0, init=False)
    ccp_alpha: float = field(default=0.0, init=False)
    monotonic_cst: Any = field(default=None, init=False)

    _criteria: ClassVar[dict[str, Criterion]] = {"log_rank": LogRank()}
    _estimator_type: ClassVar[str | None] = None
    _multi_output = False

    def _train(self, executor: Executor, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        is_scored = check_flag("oob_score", self.oob_score)
        low_memory, earlier = check_flag("low_memory", self.low_memory), self._earlier_trees()
        schema, matrix = read_features(self, X, earlier.schema if earlier else None)
        times, events = read_outcomes(y, matrix.shape[0])
        data = read_training_set(schema, matrix, events, sample_weight, has_classes=False)
        kept = slice(None) if data.has_weight is None else data.has_weight
        timeline = Timeline.of(times[kept], events[kept])
        if earlier and not np.array_equal(timeline.event_times, self.timeline.event_times):
            raise DataError("warm_start needs the same event times as the first y")
        if earlier and low_memory == vars(self)["_has_curves"]:
            raise ParameterError("warm_start cannot change low_memory")
        data = replace(data, targets=timeline.targets(times, events))
        ensemble = self._add_trees(earlier, data, groups, executor)
        trees = [tree.unmeasured() for tree in ensemble.trees]  # hazards have no impurity
        if low_memory:
            trees = [replace(tree, values=np.empty(0)) for tree in trees]
        ensemble = replace(ensemble, trees=tuple(trees))
        scores = _score_out_of_bag(ensemble, data, self.n_jobs) if is_scored else {}
        return self._set_ensemble(ensemble, **_attributes(timeline, not low_memory), **scores)

    @property
    def timeline(self) -> Timeline:
        """The times of training, as the trees know them."""
        self._check_fitted()
        return vars(self)["_timeline"]

    def predict_survival_function(self, X: Any, *, times: Any = None) -> np.ndarray:
        """Return each row's chance of lasting beyond each time, as rows × times.

        Parameters
        ----------
        X : table
            The features.
        times : float or sequence of floats, optional
            In any order; by default, `unique_times_`.
        """
        return _curves(snapshot(self), X, times, is_survival=True)

    def predict_cumulative_hazard_function(self, X: Any, *, times: Any = None) -> np.ndarray:
        """Return each row's cumulative hazard, as `predict_survival_function` does its survival."""
        return _curves(snapshot(self), X, times, is_survival=False)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return Harrell's C: the share of comparable pairs in which the higher risk ends first.

        Equal risks count for half, and a pair weighs the product of its rows' `sample_weight`.
        """
        risks = self.predict(X)
        outcomes, weights = read_outcomes(y, len(risks)), read_weights(sample_weight, len(risks))
        return concordance(Timeline.of(*outcomes).targets(*outcomes), risks, weights)

    def _fitted_state(self) -> dict[str, Any]:
        return {
            "ensemble": self.ensemble.to_state(),
            "timeline": self.timeline.to_state(),
            "has_curves": vars(self)["_has_curves"],
            "oob_prediction": vars(self).get("oob_prediction_"),
            "oob_score": vars(self).get("oob_score_"),
        }

    def _restore_attributes(self, ensemble: Ensemble, state: dict[str, Any]) -> dict[str, Any]:
        timeline = Timeline.from_state(state["timeline"], ensemble)
        attributes = _attributes(timeline, bool(state["has_curves"]))
        if state["oob_prediction"] is None:
            return attributes
        risks = checked_array(state["oob_prediction"], "oob_prediction", np.float64, (None,))
        return attributes | {"oob_prediction_": risks, "oob_score_": float(state["oob_score"])}


def _attributes(timeline: Timeline, has_curves: bool) -> dict[str, Any]:
    return {
        "_timeline": timeline,
        "_has_curves": has_curves,
        "unique_times_": timeline.times.copy(),
        "is_event_time_": timeline.is_event.copy(),
    }


def _score_out_of_bag(ensemble: Ensemble, data: TrainingSet, n_jobs: int | None) -> dict[str, Any]:
    result = OutOfBag(ensemble, data, n_jobs).score(concordance)
    return {"oob_prediction_": result.values.ravel(), "oob_score_": result.score}


def _curves(model: RandomSurvivalForest, X: Any, times: Any, *, is_survival: bool) -> np.ndarray:
    if not vars(model)["_has_curves"]:
        raise ParameterError("a forest trained with low_memory=True has no curves")
    wanted = model.timeline.times
    places: slice | np.ndarray = slice(None)
    if times is not None:
        given = [check_real("each time", each, 0) for each in np.asarray(times, object).ravel()]
        wanted, places = np.unique(given, return_inverse=True)
    matrix = read_rows(model, X)
    return average_curves(
        model.ensemble, model.timeline, matrix, wanted, model.n_jobs, is_survival=is_survival
    )[:, places]

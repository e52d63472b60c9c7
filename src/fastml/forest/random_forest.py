"""Breiman's random forests."""

from dataclasses import dataclass
from typing import Any, Self

from fastml._engine.trees import Ensemble, Executor, TrainingSet, grow
from fastml._errors import DataError, ParameterError
from fastml._parameters import check_flag
from fastml.forest._forest import Forest, wants_out_of_bag_score
from fastml.forest._model import ClassifierMixin, read_training_table
from fastml.forest._recipe import make_recipe


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForest(Forest):
    """The mean of many trees.

    Parameters
    ----------
    bootstrap : bool
        Draw each tree's rows with replacement; otherwise every tree has them all.
    oob_score : bool or callable
        Predict each training row with the trees that did not draw it, and set `oob_score_`
        (accuracy or R², or `oob_score(y, predicted)`), `oob_curve_` (the share misclassified or
        the mean squared error, after each tree), and `oob_decision_function_` or `oob_prediction_`.
    warm_start : bool
        Keep the trees already grown, and add more up to `n_estimators`.
    """

    bootstrap: bool = True
    oob_score: Any = False
    warm_start: bool = False

    def _train(self, executor: Executor, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        earlier = self._earlier_trees()
        data = read_training_table(self, X, y, sample_weight, earlier.schema if earlier else None)
        return self._set_scored(self._add_trees(earlier, data, groups, executor), data)

    def _earlier_trees(self) -> Ensemble | None:
        """Return the trees that `warm_start` keeps."""
        if not (check_flag("warm_start", self.warm_start) and self._fitted_names):
            return None
        earlier = self.ensemble
        if not earlier.baggings:
            raise ParameterError("warm_start cannot add to a forest from partitioned data")
        return earlier

    def _add_trees(
        self, earlier: Ensemble | None, data: TrainingSet, groups: Any, executor: Executor
    ) -> Ensemble:
        bootstrap = check_flag("bootstrap", self.bootstrap)
        if wants_out_of_bag_score(self) and not bootstrap:
            raise ParameterError("oob_score needs bootstrap=True, or no row is ever out of bag")
        if earlier is None:
            return grow(data, make_recipe(self, data, groups, bootstrap=bootstrap), executor)
        if not data.outputs.matches(earlier.outputs):
            raise DataError("warm_start needs the same classes and outputs as the first y")
        recipe = make_recipe(self, data, groups, bootstrap=bootstrap, n_grown=len(earlier.trees))
        added = grow(data, recipe, executor)
        if not added.trees and not added.baggings[0].draws_like(earlier.baggings[-1]):
            raise ParameterError(
                "warm_start was given new data but asked for no tree: the forest has "
                f"{len(earlier.trees)} already. Raise n_estimators, or set warm_start=False"
            )
        return earlier + added


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestClassifier(ClassifierMixin, RandomForest):
    """A random forest that predicts classes, by the mean of its trees' probabilities."""

    max_features: int | float | str | None = "sqrt"


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestRegressor(RandomForest):
    """A random forest that predicts numbers."""

    max_features: int | float | str | None = 1.0

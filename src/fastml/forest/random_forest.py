"""Breiman's random forests."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastml._errors import DataError, ParameterError
from fastml._parameters import check_flag
from fastml.forest._ensemble import Ensemble
from fastml.forest._forest import Forest
from fastml.forest._model import TreeClassifier, TreeRegressor
from fastml.forest._out_of_bag import Judge, OutOfBagResult, out_of_bag_attributes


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

    def train(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the forest, and return the estimator. `fit` is the same method.

        Parameters
        ----------
        X : table
            An array, data frame or sparse matrix. Text, dates and gaps need no preparation.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The targets.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts. A row of weight zero has no effect.
        groups : array-like of shape (n_rows,), optional
            Rows of one group, such as repeated measurements of a subject, are drawn together.
        """
        bootstrap = check_flag("bootstrap", self.bootstrap)
        scorer = self.oob_score if callable(self.oob_score) else None
        is_scored = scorer is not None or check_flag("oob_score", self.oob_score)
        if is_scored and not bootstrap:
            raise ParameterError("oob_score needs bootstrap=True, or no row is ever out of bag")

        if check_flag("warm_start", self.warm_start) and self._fitted_names:
            trees, baggings = self.ensemble.trees, self.ensemble.baggings
            if not baggings:
                raise ParameterError("warm_start cannot add to a forest from partitioned data")
            data = self._read_training_set(X, y, sample_weight, self.schema_)
            if not data.outputs.matches(self.ensemble.outputs):
                raise DataError("warm_start needs the same classes and outputs as the first y")
        else:
            trees, baggings = [], []
            data = self._read_training_set(X, y, sample_weight)
        grown, bagging = self._grow_forest(data, groups, bootstrap=bootstrap, n_grown=len(trees))
        if not grown and not bagging.draws_like(baggings[-1]):
            raise ParameterError(
                f"warm_start was given new data but asked for no tree: the forest has "
                f"{len(trees)} already. Raise n_estimators, or set warm_start=False"
            )
        ensemble = Ensemble(trees + grown, np.ones(len(trees) + len(grown)), [*baggings, bagging])
        result = Judge(ensemble, data, self.n_jobs).score(scorer) if is_scored else None
        return self._set_forest(ensemble, result)

    def _set_forest(self, ensemble: Ensemble, result: OutOfBagResult | None = None) -> Self:
        self._set_ensemble(ensemble, **out_of_bag_attributes(ensemble, result))
        return self

    def _fitted_state(self) -> dict[str, Any]:
        result = vars(self)["_out_of_bag"]
        return super()._fitted_state() | {"out_of_bag": result and result.to_state()}

    def _restore_attributes(self, ensemble: Ensemble, state: dict[str, Any]) -> dict[str, Any]:
        stored = state["out_of_bag"]
        result = None if stored is None else OutOfBagResult.from_state(stored, ensemble)
        return out_of_bag_attributes(ensemble, result)


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestClassifier(RandomForest, TreeClassifier):
    """A random forest that predicts classes, by the mean of its trees' probabilities."""

    criterion: str = "gini"
    max_features: int | float | str | None = "sqrt"


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestRegressor(RandomForest, TreeRegressor):
    """A random forest that predicts numbers."""

    max_features: int | float | str | None = 1.0

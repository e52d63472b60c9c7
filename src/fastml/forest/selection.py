"""Selection forests, which keep the trees that predict out-of-bag rows best."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastml._dispatch import core
from fastml._model_file import checked_array
from fastml.forest._ensemble import Ensemble
from fastml.forest._forest import Forest
from fastml.forest._model import TreeClassifier, TreeRegressor
from fastml.forest._out_of_bag import Judge
from fastml.forest.trees import DecisionTree


@dataclass(eq=False, repr=False, kw_only=True)
class SelectionForest(Forest):
    """Each tree draws `max_features` features once, and each row votes for its best tree.

    A row's best tree has the lowest error on it among those that did not draw it.
    `selection_counts_` holds each tree's votes.
    """

    max_features: int | float | str | None = "sqrt"

    _features_per_tree = True

    def train(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the trees and select among them. The arguments are those of a random forest."""
        data = self._read_training_set(X, y, sample_weight)
        trees, bagging = self._grow_forest(data, groups)
        ensemble = Ensemble(trees, np.ones(len(trees)), [bagging])
        counts, order = Judge(ensemble, data, self.n_jobs).select()
        votes = counts.astype(np.float64)
        if self._has_classes or not counts.any():
            votes[:] = 0
            votes[order[counts[order].argmax()]] = 1
        self._set_ensemble(replace(ensemble, votes=votes), selection_counts_=counts)
        return self

    @property
    def estimators_features_(self) -> list[np.ndarray]:
        """The positions of the features that each tree may use."""
        return [
            core.tree_features(seed, self.n_features_in_, bagging.n_tree_features)
            for bagging in self.ensemble.baggings
            for seed in bagging.seeds.tolist()
        ]

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"selection_counts": vars(self)["selection_counts_"]}

    def _restore_attributes(self, ensemble: Ensemble, state: dict[str, Any]) -> dict[str, Any]:
        shape = (len(ensemble.trees),)
        counts = checked_array(state["selection_counts"], "selection_counts", np.int64, shape)
        return {"selection_counts_": counts}


@dataclass(eq=False, repr=False, kw_only=True)
class SelectionForestClassifier(SelectionForest, TreeClassifier):
    """The one tree with the most votes: less accurate than a random forest, but readable."""

    criterion: str = "gini"
    max_features: int | float | str | None = "sqrt"

    @property
    def selected_tree_(self) -> DecisionTree:
        """The tree that makes every prediction."""
        return self.estimators_[self.ensemble.votes.argmax()]

    def rules(self, max_depth: int | None = None) -> str:
        """Return the selected tree as nested rules, to at most `max_depth` levels."""
        return self.selected_tree_.rules(max_depth)


@dataclass(eq=False, repr=False, kw_only=True)
class SelectionForestRegressor(SelectionForest, TreeRegressor):
    """The mean of the trees, each weighted by its votes."""

    max_features: int | float | str | None = "sqrt"

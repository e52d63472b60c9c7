"""Selection forests, which keep the trees that predict out-of-bag rows best."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastml._dispatch import core
from fastml._engine.trees import Ensemble, Executor, grow
from fastml._engine.trees.out_of_bag import OutOfBag
from fastml._estimator import snapshot
from fastml._model_file import checked_array
from fastml.forest._forest import Forest
from fastml.forest._model import ClassifierMixin, read_training_table
from fastml.forest._recipe import make_recipe
from fastml.forest.trees import DecisionTree


@dataclass(eq=False, repr=False, kw_only=True)
class SelectionForest(Forest):
    """Each tree draws `max_features` features once, and each row votes for its best tree.

    A row's best tree has the lowest error on it among those that did not draw it.
    `selection_counts_` holds each tree's votes.
    """

    max_features: int | float | str | None = "sqrt"

    def _train(self, executor: Executor, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        data = read_training_table(self, X, y, sample_weight)
        recipe = make_recipe(self, data, groups, bootstrap=True)
        sampler = replace(recipe.sampler, n_tree_features=recipe.splitter.max_features)
        ensemble = grow(data, replace(recipe, sampler=sampler), executor)
        counts, order = OutOfBag(ensemble, data, self.n_jobs).select()
        votes = counts.astype(np.float64)
        if data.outputs.classes is not None or not counts.any():
            votes[:] = 0
            votes[order[counts[order].argmax()]] = 1
        return self._set_ensemble(replace(ensemble, votes=votes), selection_counts_=counts)

    @property
    def estimators_features_(self) -> list[np.ndarray]:
        """The positions of the features that each tree may use."""
        ensemble = self.ensemble
        return [
            core.tree_features(seed, ensemble.schema.n_features, bagging.n_tree_features)
            for bagging in ensemble.baggings
            for seed in bagging.seeds.tolist()
        ]

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"selection_counts": vars(self)["selection_counts_"]}

    def _restore_attributes(self, ensemble: Ensemble, state: dict[str, Any]) -> dict[str, Any]:
        shape = (len(ensemble.trees),)
        counts = checked_array(state["selection_counts"], "selection_counts", np.int64, shape)
        return {"selection_counts_": counts}


@dataclass(eq=False, repr=False, kw_only=True)
class SelectionForestClassifier(ClassifierMixin, SelectionForest):
    """The one tree with the most votes: less accurate than a random forest, but readable."""

    @property
    def selected_tree_(self) -> DecisionTree:
        """The tree that makes every prediction."""
        model = snapshot(self)
        return model.estimators_[model.ensemble.votes.argmax()]

    def rules(self, max_depth: int | None = None) -> str:
        """Return the selected tree as nested rules, to at most `max_depth` levels."""
        return self.selected_tree_.rules(max_depth)


@dataclass(eq=False, repr=False, kw_only=True)
class SelectionForestRegressor(SelectionForest):
    """The mean of the trees, each weighted by its votes."""

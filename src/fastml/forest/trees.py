"""Single decision trees."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Self

import numpy as np

from fastml._engine.trees import Ensemble, Executor, Threads, Tree, grow
from fastml._engine.trees.pruning import pruning_path
from fastml._engine.trees.rules import format_rules
from fastml._errors import ModelFileError
from fastml._estimator import parameter_defaults, snapshot
from fastml._parameters import check_integer
from fastml.forest._model import ClassifierMixin, TreeModel, read_training_table
from fastml.forest._recipe import count_features, make_recipe, random_state_of


@dataclass(frozen=True, eq=False)
class PruningPath:
    """The values of `ccp_alpha` at which a tree loses a branch, and its leaves' impurity then."""

    ccp_alphas: np.ndarray
    impurities: np.ndarray

    def __getitem__(self, name: str) -> np.ndarray:
        return vars(self)[name]


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTree(TreeModel):
    """One tree on all the rows.

    Parameters
    ----------
    splitter : "best" or "random"
        "random" tries one cut in each feature, uniform between the node's lowest and highest value.
    """

    split_search: str = "exact"
    splitter: str = "best"

    def train(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree, and return the estimator. `fit` is the same method.

        Parameters
        ----------
        X : table
            An array, data frame or sparse matrix. Text, dates and gaps need no preparation.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The targets.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts. A row of weight zero has no effect.
        """
        return self._train(Threads(self.n_jobs), X, y, sample_weight, None)

    def _train(self, executor: Executor, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        data = read_training_table(self, X, y, sample_weight)
        grown = grow(data, make_recipe(self, data, groups, bootstrap=False), executor)
        return self._set_ensemble(replace(grown, baggings=()))

    def _restore_attributes(self, ensemble: Ensemble, state: dict[str, Any]) -> dict[str, Any]:
        if len(ensemble.trees) != 1:
            raise ModelFileError("a decision tree's file must hold one tree")
        return {}

    @property
    def tree_(self) -> Tree:
        """The nodes, as arrays with scikit-learn's names."""
        return self.ensemble.trees[0]

    @property
    def max_features_(self) -> int:
        """The number of features that `max_features` stands for."""
        return count_features(self.max_features, self.ensemble.schema.n_features)

    def apply(self, X: Any) -> np.ndarray:
        """Return the index of the leaf that each row reaches."""
        return super().apply(X).ravel()

    def decision_path(self, X: Any) -> Any:
        """Return a sparse rows × nodes matrix with a 1 for every node that a row passes."""
        model = snapshot(self)
        return model.tree_.paths_to(model.apply(X))

    def get_depth(self) -> int:
        """Return the most splits on any path."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self.tree_.n_leaves

    def rules(self, max_depth: int | None = None) -> str:
        """Return the tree as nested rules, with column and category names.

        Parameters
        ----------
        max_depth : int, optional
            Show only this many levels; "..." marks a branch that goes on.
        """
        depth = None if max_depth is None else check_integer("max_depth", max_depth, 0)
        return format_rules(self.tree_, depth)

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> PruningPath:
        """Grow an unpruned tree with these parameters, and return the steps of pruning it."""
        data = read_training_table(self, X, y, sample_weight)
        recipe = make_recipe(replace(self, ccp_alpha=0.0), data, None, bootstrap=False)
        alphas, gains = pruning_path(grow(data, recipe, Threads(self.n_jobs)).trees[0])
        impurity = np.mean([recipe.criterion.impurity(y, data.weights) for y in data.targets.T])
        return PruningPath(alphas, np.maximum(impurity - gains, 0))


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeClassifier(ClassifierMixin, DecisionTree):
    """A decision tree that predicts classes."""


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeRegressor(DecisionTree):
    """A decision tree that predicts numbers."""


def tree_of(forest: TreeModel) -> DecisionTree:
    """Return an untrained tree with a forest's parameters."""
    cls = DecisionTreeClassifier if forest.is_classifier else DecisionTreeRegressor
    names = parameter_defaults(cls).keys() - {"class_weight"}
    return cls(**{name: getattr(forest, name) for name in names if hasattr(forest, name)})


def as_estimators(forest: TreeModel, ensemble: Ensemble) -> tuple[DecisionTree, ...]:
    """Wrap each tree of a forest in an estimator of its own."""
    # A forest from partitioned data keeps no seeds.
    seeds = [random_state_of(seed) for each in ensemble.baggings for seed in each.seeds.tolist()]
    untrained = tree_of(forest)
    return tuple(
        replace(untrained, random_state=seed)._set_ensemble(Ensemble((tree,), np.ones(1)))
        for tree, seed in zip_longest(ensemble.trees, seeds)
    )

"""Single decision trees."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastml._engine.trees import Ensemble, Executor, Threads, Tree, grow
from fastml._engine.trees.pruning import pruning_path
from fastml._engine.trees.rules import format_rules
from fastml._errors import ModelFileError
from fastml._estimator import parameter_defaults, snapshot
from fastml._parameters import check_integer
from fastml.forest._model import ClassifierMixin, TreeModel, read_training_table
from fastml.forest._recipe import make_recipe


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

    def apply(self, X: Any) -> np.ndarray:
        """Return the index of the leaf that each row reaches."""
        return super().apply(X).ravel()

    def decision_path(self, X: Any) -> Any:
        """Return a sparse rows × nodes matrix with a 1 for every node that a row passes."""
        from scipy.sparse import csr_matrix

        model = snapshot(self)
        nodes, left_children = model.apply(X), model.tree_.children_left
        splits = np.flatnonzero(left_children >= 0)
        parents = np.full(len(left_children), -1)
        parents[left_children[splits]] = parents[left_children[splits] + 1] = splits
        shape, rows, steps = (len(nodes), len(parents)), np.arange(len(nodes)), []
        while len(rows):
            steps.append((rows, nodes))
            rows, nodes = rows[nodes > 0], parents[nodes[nodes > 0]]
        cells = np.concatenate(steps, axis=1)
        return csr_matrix((np.ones(cells.shape[1], np.int64), tuple(cells)), shape=shape)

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


def as_estimators(forest: TreeModel, ensemble: Ensemble) -> tuple[DecisionTree, ...]:
    """Wrap each tree of a forest in an estimator of its own."""
    cls = DecisionTreeClassifier if ensemble.outputs.classes else DecisionTreeRegressor
    names = parameter_defaults(cls).keys() & parameter_defaults(type(forest)).keys()
    parameters = {name: getattr(forest, name) for name in names - {"class_weight"}}
    parameters["splitter"] = getattr(forest, "splitter", "best")
    return tuple(
        cls(**parameters)._set_ensemble(Ensemble((tree,), np.ones(1))) for tree in ensemble.trees
    )

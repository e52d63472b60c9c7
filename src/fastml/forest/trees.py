"""Single decision trees."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastml._errors import ModelFileError
from fastml._estimator import parameter_defaults
from fastml._parameters import check_choice, check_integer
from fastml.forest._ensemble import Ensemble
from fastml.forest._model import TreeClassifier, TreeModel, TreeRegressor
from fastml.forest._parameters import plan_samples
from fastml.forest._pruning import pruning_path
from fastml.forest._rules import format_rules
from fastml.forest._tree import Tree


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
    splitter : "best"
        The only choice; scikit-learn's "random" is not offered.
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
        check_choice("splitter", self.splitter, ("best",))
        data = self._read_training_set(X, y, sample_weight)
        is_balanced = self._class_weight_is("balanced_bootstrap")
        samples = plan_samples(data, None, None, bootstrap=False, is_balanced=is_balanced)
        trees, _ = self._grow(data, samples, range(1))
        return self._set_tree(trees[0])

    def _set_tree(self, tree: Tree) -> Self:
        self._set_ensemble(Ensemble([tree], np.ones(1), []))
        return self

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

        nodes, left_children = self.apply(X), self.tree_.children_left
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
        unpruned = replace(self, ccp_alpha=0.0).train(X, y, sample_weight)
        alphas, gains = pruning_path(unpruned.tree_)
        data = self._read_training_set(X, y, sample_weight)
        return PruningPath(alphas, np.maximum(data.impurity(self.criterion) - gains, 0))


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeClassifier(DecisionTree, TreeClassifier):
    """A decision tree that predicts classes."""

    criterion: str = "gini"
    split_search: str = "exact"


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeRegressor(DecisionTree, TreeRegressor):
    """A decision tree that predicts numbers."""


def as_estimators(forest: TreeModel) -> tuple[DecisionTree, ...]:
    """Wrap each tree of a forest in an estimator of its own."""
    cls = DecisionTreeClassifier if isinstance(forest, TreeClassifier) else DecisionTreeRegressor
    names = parameter_defaults(cls).keys() & parameter_defaults(type(forest)).keys()
    parameters = {name: getattr(forest, name) for name in names - {"class_weight"}}
    return tuple(cls(**parameters)._set_tree(tree) for tree in forest.ensemble.trees)

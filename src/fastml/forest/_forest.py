"""What forests share: many trees, each on its own sample of the rows."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fastml._parameters import check_integer
from fastml.forest._bagging import Bagging
from fastml.forest._model import TreeModel
from fastml.forest._parameters import plan_samples
from fastml.forest._training_set import TrainingSet
from fastml.forest._tree import Tree
from fastml.forest.trees import DecisionTree, as_estimators

MAX_TREES = 1_000_000

# What grows a forest's trees. `fastml.dask` puts a cluster here for the length of one `train`.
tree_grower: ContextVar[Callable[..., tuple[list[Tree], Bagging]]] = ContextVar(
    "tree_grower", default=TreeModel._grow
)


@dataclass(eq=False, repr=False, kw_only=True)
class Forest(TreeModel):
    """The base of every forest.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_samples : int or float, optional
        How many rows (or groups) each tree draws; a float is a share. By default, as many as
        there are.
    verbose : bool
        Show a progress bar on standard error.
    """

    n_estimators: int = field(default=100, kw_only=False)
    max_samples: int | float | None = None
    verbose: int = 0

    def _count_trees(self, n_grown: int = 0) -> int:
        return check_integer("n_estimators", self.n_estimators, max(n_grown, 1), MAX_TREES)

    def _grow_forest(
        self, data: TrainingSet, groups: Any, *, bootstrap: bool = True, n_grown: int = 0
    ) -> tuple[list[Tree], Bagging]:
        """Grow the trees that follow the first `n_grown`."""
        numbers = range(n_grown, self._count_trees(n_grown))
        samples = plan_samples(
            data,
            groups,
            self.max_samples,
            bootstrap=bootstrap,
            is_balanced=self._class_weight_is("balanced_bootstrap"),
        )
        return tree_grower.get()(self, data, samples, numbers, verbose=bool(self.verbose))

    @cached_property
    def estimators_(self) -> tuple[DecisionTree, ...]:
        """The trees, each an estimator that predicts from full-width rows."""
        return as_estimators(self)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each tree drew, in ascending order and with repeats."""
        if not self.ensemble.baggings:
            raise AttributeError("a forest trained on partitioned data has no estimators_samples_")
        return [
            np.repeat(np.arange(bagging.n_rows), bagging.row_counts(seed))
            for bagging in self.ensemble.baggings
            for seed in bagging.seeds.tolist()
        ]

    def decision_path(self, X: Any) -> tuple[Any, np.ndarray]:
        """Return a sparse rows × nodes matrix of the nodes passed, and where each tree's start."""
        from scipy.sparse import hstack

        paths = [tree.decision_path(X) for tree in self.estimators_]
        return hstack(paths).tocsr(), np.cumsum([0, *(path.shape[1] for path in paths)])

"""What forests share: many trees, each on its own sample of the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastml._engine.trees import Ensemble, Threads, TrainingSet
from fastml._engine.trees.out_of_bag import OutOfBag, OutOfBagResult
from fastml._parameters import check_flag
from fastml.forest._model import TreeModel
from fastml.forest.trees import DecisionTree, as_estimators, tree_of


@dataclass(eq=False, repr=False, kw_only=True)
class Forest(TreeModel):
    """The base of every forest.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_samples : int or float, optional
        How many rows (or groups) each tree draws; a float is a share. By default, as many as
        there are. Very unequal weights lower it.
    verbose : bool
        Show a progress bar on standard error.
    """

    n_estimators: int = field(default=100, kw_only=False)
    max_samples: int | float | None = None
    verbose: int = 0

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
        return self._train(Threads(self.n_jobs, bool(self.verbose)), X, y, sample_weight, groups)

    def _set_scored(self, ensemble: Ensemble, data: TrainingSet, **attributes: Any) -> Self:
        """Keep the trees, with the out-of-bag score that `oob_score` asks for."""
        if wants_out_of_bag_score(self):
            scorer = vars(self)["oob_score"]
            walk = OutOfBag(ensemble, data, self.n_jobs)
            attributes |= _out_of_bag(ensemble, walk.score(scorer if callable(scorer) else None))
        return self._set_ensemble(ensemble, **attributes)

    def _fitted_state(self) -> dict[str, Any]:
        result = vars(self).get("_out_of_bag")
        return super()._fitted_state() | {"out_of_bag": result and result.to_state()}

    def _restore_attributes(self, ensemble: Ensemble, state: dict[str, Any]) -> dict[str, Any]:
        if state["out_of_bag"] is None:
            return {}
        return _out_of_bag(ensemble, OutOfBagResult.from_state(state["out_of_bag"], ensemble))

    @cached_property
    def estimators_(self) -> tuple[DecisionTree, ...]:
        """The trees, each an estimator that predicts from full-width rows."""
        return as_estimators(self, self.ensemble)

    @property
    def estimator(self) -> DecisionTree:
        """An untrained tree with the forest's parameters."""
        return tree_of(self)

    @property
    def estimator_(self) -> DecisionTree:
        """The same as `estimator`, once the forest is trained."""
        self._check_fitted()
        return tree_of(self)

    def __len__(self) -> int:
        return len(self.ensemble.trees)

    def __iter__(self) -> Iterator[DecisionTree]:
        return iter(self.estimators_)

    def __getitem__(self, index: int | slice) -> Any:
        return self.estimators_[index]

    def __bool__(self) -> bool:
        return True  # or `if forest:` would ask an untrained one for its length

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each tree drew, in ascending order and with repeats."""
        if not (baggings := self.ensemble.baggings):
            raise AttributeError("a forest trained on partitioned data has no estimators_samples_")
        return [rows.astype(np.int32) for bagging in baggings for rows in bagging.samples()]

    def decision_path(self, X: Any) -> tuple[Any, np.ndarray]:
        """Return a sparse rows × nodes matrix of the nodes passed, and where each tree's start."""
        from scipy.sparse import hstack

        paths = [tree.decision_path(X) for tree in self.estimators_]
        return hstack(paths).tocsr(), np.cumsum([0, *(path.shape[1] for path in paths)])


def wants_out_of_bag_score(forest: Forest) -> bool:
    choice = getattr(forest, "oob_score", False)
    return callable(choice) or check_flag("oob_score", choice)


def _out_of_bag(ensemble: Ensemble, result: OutOfBagResult) -> dict[str, Any]:
    """Return the fitted attributes of a forest that has this result."""
    attributes = {"_out_of_bag": result, "oob_score_": result.score, "oob_curve_": result.curve}
    outputs = ensemble.outputs
    if outputs.classes is None:
        return attributes | {"oob_prediction_": outputs.predictions(result.values)}
    shares = outputs.padded_probabilities(result.values).transpose(0, 2, 1)
    shares = shares if outputs.n_outputs > 1 else shares[..., 0]
    return attributes | {"oob_decision_function_": shares}

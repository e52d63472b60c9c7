"""What trees and forests share: parameters, reading the training set, predicting and saving."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from fastml._data import Matrix, Schema, learn_schema
from fastml._engine.trees import Ensemble, Executor, TrainingSet, read_training_set
from fastml._estimator import Estimator


def refuse_learned(model: Any, name: str, value: Any) -> None:
    """Set an attribute, unless it follows from the trees and so could not take effect."""
    is_attribute = name[-1] == "_" and name[0] != "_"
    if is_attribute and (name in model._fitted_names or hasattr(type(model), name)):
        raise AttributeError(f"{name} follows from the trained trees, and cannot be set")
    object.__setattr__(model, name, value)


def read_features(model: Any, X: Any, schema: Schema | None) -> tuple[Schema, Matrix]:
    """Read a training table, learning its columns unless `schema` gives them."""
    if schema is not None:
        return schema, schema.read(X, type(model).__name__)
    schema, matrix = learn_schema(
        X, model.categorical_features, exact_integers=True, n_jobs=model.n_jobs
    )
    return schema.with_other_levels(), matrix


def read_training_table(
    model: Any, X: Any, y: Any, sample_weight: Any, schema: Schema | None = None
) -> TrainingSet:
    """Read the arguments of `train`."""
    return read_training_set(
        *read_features(model, X, schema),
        y,
        sample_weight,
        has_classes=model.is_classifier,
        class_weight=getattr(model, "class_weight", None),
        multi_output=model._multi_output,
    )


@dataclass(eq=False, repr=False, kw_only=True)
class TreeModel(Estimator):
    """The base of every estimator made of trees.

    Parameters
    ----------
    criterion : str
        "gini", "entropy" or "log_loss" for classes; "squared_error" (or "friedman_mse", which is
        the same), "absolute_error" or "poisson" for numbers.
    max_depth : int, optional
        The most splits on any path.
    min_samples_split : int or float
        The fewest rows in a node that is split. A float is a share of the training rows.
    min_samples_leaf : int or float
        The fewest rows in a leaf. A row that is drawn twice counts once.
    min_weight_fraction_leaf : float
        The least share of a tree's weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None
        How many features a split chooses from. A float is a share; None is all.
    max_leaf_nodes : int, optional
        Grow the splits with the highest gain first, and stop at this many leaves.
    min_impurity_decrease : float
        The least decrease in the whole tree's weighted impurity that a split must bring.
    ccp_alpha : float
        Prune every branch that decreases impurity by less than this for each leaf it adds.
    monotonic_cst : sequence or dict, optional
        1 for a feature with which the prediction may only rise, -1 for only fall, and 0 for
        neither. A dict goes by column name. With two classes it is the second's probability.
    split_search : "histogram" or "exact"
        "exact" tries every cut. "histogram" tries up to 256 over the node's own range, and then
        every cut near the best.
    categorical_features : sequence of names, positions or flags, optional
        Columns of numbers to treat as categories. Text and categorical columns always are.
    n_jobs : int, optional
        Threads to use; by default, every core that the process may use.
    random_state : int, RandomState or Generator, optional
        The same value gives the same model, at any `n_jobs` and on any CPU.
    """

    criterion: str = "squared_error"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    split_search: str = "histogram"
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: Any = None

    _estimator_type: ClassVar[str | None] = "regressor"
    _allows_missing = True
    _multi_output = True

    __setattr__ = refuse_learned

    @property
    def ensemble(self) -> Ensemble:
        """The trained trees."""
        self._check_fitted()
        return self.__dict__["_ensemble"]

    def _train(self, executor: Executor, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        raise NotImplementedError

    def _set_ensemble(self, ensemble: Ensemble, **attributes: Any) -> Self:
        outputs = ensemble.outputs
        if outputs.classes is not None:
            counts = [len(labels) for labels in outputs.classes]
            is_single = outputs.n_outputs == 1
            attributes["classes_"] = outputs.classes[0] if is_single else outputs.classes
            attributes["n_classes_"] = counts[0] if is_single else counts
        self._set_fitted(
            ensemble.schema, _ensemble=ensemble, n_outputs_=outputs.n_outputs, **attributes
        )
        return self

    def _fitted_state(self) -> dict[str, Any]:
        return {"ensemble": self.ensemble.to_state()}

    def _restore(self, schema: Schema, state: dict[str, Any]) -> None:
        ensemble = Ensemble.from_state(state["ensemble"], schema, has_classes=self.is_classifier)
        self._set_ensemble(ensemble, **self._restore_attributes(ensemble, state))

    def _restore_attributes(self, ensemble: Ensemble, state: dict[str, Any]) -> dict[str, Any]:
        """Check what a subclass added to `_fitted_state`, and return it as fitted attributes."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """Return a number or class for each row, or rows × outputs of them.

        Parameters
        ----------
        X : table
            The features. Named columns may come in any order.
        """
        ensemble, n_jobs = self.ensemble, self.n_jobs
        return ensemble.predict(ensemble.schema.read(X, type(self).__name__, n_jobs), n_jobs)

    def apply(self, X: Any) -> np.ndarray:
        """Return the index of the leaf that each row reaches in each tree, as rows × trees."""
        ensemble, n_jobs = self.ensemble, self.n_jobs
        return ensemble.find_leaves(ensemble.schema.read(X, type(self).__name__, n_jobs), n_jobs)

    @cached_property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the decrease in impurity, which favours those of many values."""
        trees, votes = self.ensemble.voters
        total = np.zeros(trees[0].schema.n_features)
        for tree, vote in zip(trees, votes, strict=True):
            total += vote * tree.compute_feature_importances()
        return total / (total.sum() or 1.0)


@dataclass(eq=False, repr=False, kw_only=True)
class ClassifierMixin:
    """Makes a `TreeModel`, which it must precede, predict classes.

    Parameters
    ----------
    class_weight : dict, list of dicts or str, optional
        A weight for each class. "balanced" gives every class the same total weight, and
        "balanced_subsample" does so in each tree's sample. "balanced_bootstrap" draws as many rows
        from each class as the smallest has.
    """

    criterion: str = "gini"
    class_weight: Any = None

    _estimator_type: ClassVar[str | None] = "classifier"

    def predict_proba(self: Any, X: Any) -> Any:
        """Return rows × classes probabilities, ordered as `classes_`; or a list, by output."""
        ensemble, n_jobs = self.ensemble, self.n_jobs
        matrix = ensemble.schema.read(X, type(self).__name__, n_jobs)
        shares = ensemble.outputs.probabilities(ensemble.average(matrix, n_jobs))
        return shares[0] if len(shares) == 1 else shares

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, shares)) if isinstance(shares, list) else np.log(shares)


def train_with(
    executor: Executor, model: TreeModel, X: Any, y: Any, sample_weight: Any, groups: Any
) -> None:
    """Do as the model's own `train` does, but grow the trees on this executor."""
    model._train(executor, X, y, sample_weight, groups)


def adopt(model: TreeModel, ensemble: Ensemble) -> None:
    """Make trees that were grown elsewhere the model's own."""
    model._set_ensemble(ensemble)

"""Auto forests, which choose their own size, smoothing and stages from out-of-bag rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from fastml._data import Schema
from fastml._engine.auto import StagedForest, boost
from fastml._engine.trees import Threads
from fastml._engine.trees.bagging import Bagging
from fastml._estimator import Estimator
from fastml._parameters import seed_from
from fastml._text import printable
from fastml.forest._model import read_training_table, refuse_learned
from fastml.forest._recipe import number_units


@dataclass(eq=False, repr=False, kw_only=True)
class AutoForest(Estimator):
    """The base of the auto forests.

    Parameters
    ----------
    categorical_features : sequence of names, positions or flags, optional
        Columns of numbers to treat as categories. Text and categorical columns always are.
    n_jobs : int, optional
        Threads to use; by default, every core that the process may use.
    random_state : int, RandomState or Generator, optional
        The same value gives the same model, at any `n_jobs`.
    verbose : bool
        Show a progress bar on standard error.
    """

    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    _allows_missing = True

    __setattr__ = refuse_learned

    @property
    def staged_forest(self) -> StagedForest:
        """The trained trees, and how they were chosen."""
        self._check_fitted()
        return self.__dict__["_staged_forest"]

    def train(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the model, set `validation_score_`, and return it. `fit` is the same method.

        Parameters
        ----------
        X : table
            An array, data frame or sparse matrix. Text, dates and gaps need no preparation.
        y : array-like of shape (n_rows,), or (n_rows, n_outputs) for a regressor
            The targets.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts. A row of weight zero has no effect.
        groups : array-like of shape (n_rows,), optional
            Rows of one group, such as repeated measurements of a subject, are held out together,
            so that every choice and `validation_score_` hold for new groups.
        """
        data = read_training_table(self, X, y, sample_weight)
        seeds = np.array([seed_from(self.random_state)], np.uint64)
        rows = Bagging(seeds, 1, data.n_rows, number_units(data, groups)[0])
        return self._keep(boost(data, rows, Threads(self.n_jobs, bool(self.verbose))))

    def _keep(self, forest: StagedForest) -> Self:
        classes = forest.outputs.classes
        self._set_fitted(
            forest.schema,
            _staged_forest=forest,
            validation_score_=forest.validation_score,
            n_outputs_=forest.outputs.n_outputs,
            **({} if classes is None else {"classes_": classes[0]}),
        )
        return self

    def _fitted_state(self) -> dict[str, Any]:
        return self.staged_forest.to_state()

    def _restore(self, schema: Schema, state: dict[str, Any]) -> None:
        self._keep(StagedForest.from_state(state, schema, self.is_classifier))

    def predict(self, X: Any) -> np.ndarray:
        """Return a number or class for each row, or rows × outputs numbers.

        Parameters
        ----------
        X : table
            The features. Named columns may come in any order.
        """
        forest, n_jobs = self.staged_forest, self.n_jobs
        return forest.predict(forest.schema.read(X, type(self).__name__, n_jobs), n_jobs)

    @cached_property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the variation that the trees' splits bring."""
        return self.staged_forest.importances()

    def describe(self) -> str:
        """Say in a few lines what training chose."""
        forest, lines = self.staged_forest, []
        for at in dict(forest.calendar.derived):
            cycles = [name for source, name in forest.calendar.derived if source == at]
            lines.append(f"From {printable(forest.schema.names[at])}: {', '.join(cycles)}")
        n_stages = 0
        for n_trees, weight, shrinkage, bagging in forest.terms:
            n_stages += bagging is not None
            name, parts = (f"Stage {n_stages}", "tree") if bagging else ("Additive start", "column")
            lines.append(
                f"{name}: {n_trees} {parts}{'s' * (n_trees > 1)}, shrinkage {shrinkage:g}, "
                f"weight {weight:.2f}"
                if weight
                else "Nothing predicted better than chance, so every row gets the same answer"
            )
        measure = "accuracy" if self.is_classifier else "R²"
        lines.append(f"Estimated {measure} on new rows: {forest.validation_score:.3f}")
        return "\n".join(lines)


@dataclass(eq=False, repr=False, kw_only=True)
class AutoForestClassifier(AutoForest):
    """A classifier with nothing to tune, whose probabilities are calibrated.

    `validation_score_` estimates its accuracy on new rows.
    """

    _estimator_type: ClassVar[str | None] = "classifier"

    def decision_function(self, X: Any) -> np.ndarray:
        """Return rows × classes logits; for two classes, the log-odds of the second."""
        forest, n_jobs = self.staged_forest, self.n_jobs
        scores = forest.scores(forest.schema.read(X, type(self).__name__, n_jobs), n_jobs)
        return scores.ravel() if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return rows × classes probabilities, ordered as `classes_`. None is exactly 0 or 1."""
        forest, n_jobs = self.staged_forest, self.n_jobs
        return forest.probabilities(forest.schema.read(X, type(self).__name__, n_jobs), n_jobs)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))


@dataclass(eq=False, repr=False, kw_only=True)
class AutoForestRegressor(AutoForest):
    """A regressor with nothing to tune. `validation_score_` estimates its R² on new rows."""

    _estimator_type: ClassVar[str | None] = "regressor"
    _multi_output = True

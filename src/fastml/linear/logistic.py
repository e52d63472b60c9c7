"""Logistic regression."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fastml._data import class_weights, learn_schema, read_labels, read_weights
from fastml._engine.linear.design import open_training_rows
from fastml._engine.linear.fit import Fit
from fastml._engine.linear.losses import LogLoss, Loss, class_scores, probabilities
from fastml._engine.linear.passes import Passes, Weighting
from fastml._engine.linear.problem import Penalty, Settings
from fastml._errors import DataError, ParameterError
from fastml._estimator import Classifier
from fastml._parameters import check_choice, check_real
from fastml.linear._model import DescentParameters, LinearModel, fitted

_SOLVERS = ("auto", "gd", "sgd")
# All of these reach the same optimum.
_SCIKIT_LEARN_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
SOLVERS = _SOLVERS + _SCIKIT_LEARN_SOLVERS
_PENALTIES = ("auto", "l2", "l1", "elasticnet", None)


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticModel(LinearModel, Classifier):
    """A classifier with linear log odds, however it is trained.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        How much each class's rows count.
    """

    class_weight: Any = None

    classes_ = fitted(lambda fit: fit.classes, "classes")
    coef_ = fitted(lambda fit: fit.coefficients, "coefficients")
    intercept_ = fitted(lambda fit: fit.intercepts, "intercepts")
    n_iter_ = fitted(lambda fit: np.array([fit.n_iter]))

    def _read_classes(
        self, y: Any, sample_weight: Any, n_rows: int
    ) -> tuple[np.ndarray, LogLoss, np.ndarray, np.ndarray | None]:
        """Return the classes, their loss, each row's code as (rows, 1), and its whole weight."""
        classes, codes = read_labels(y, n_rows, multi_output=False)
        weights = read_weights(sample_weight, n_rows)
        weights = class_weights(self.class_weight, classes, codes, weights)
        loss = LogLoss(np.bincount(codes.ravel(), weights, len(classes[0])).tolist())
        return classes[0], loss, codes.astype(np.float64), weights

    def _read_y(
        self, fit: Fit, y: Any, sample_weight: Any, n_rows: int
    ) -> tuple[Loss, np.ndarray, np.ndarray | None]:
        classes, loss, codes, weights = self._read_classes(y, sample_weight, n_rows)
        if fit.classes is None or not np.array_equal(classes, fit.classes):
            raise DataError("y must be the classes that the model was trained on")
        return loss, codes, weights

    def _check_classes(self, classes: np.ndarray, loss: LogLoss) -> None:
        if len(classes) - loss.class_totals.count(0) < 2:
            only = classes.tolist()[int(np.argmax(loss.class_totals))]
            raise DataError(
                f"logistic regression needs at least 2 classes, but y has only one class: {only!r}"
            )

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log odds of the second class, or with more classes a score for each.

        Parameters
        ----------
        X : table
            The features.
        """
        scores = self._scores(self.fit_, X)
        return scores.ravel() if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class.

        Parameters
        ----------
        X : table
            The features.
        """
        fit = self.fit_
        codes = fit.class_codes(X, self._matrix(fit, X), self.n_jobs)
        return np.asarray(fit.classes).take(codes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probability of each class in `classes_`.

        Parameters
        ----------
        X : table
            The features.
        """
        return probabilities(self._scores(self.fit_, X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of `predict_proba`, which stay finite where it gives 0.

        Parameters
        ----------
        X : table
            The features.
        """
        scores = class_scores(self._scores(self.fit_, X))
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(DescentParameters, LogisticModel):
    """Logistic regression, multinomial for more than two classes.

    It minimises C × the summed log loss + l1_ratio ‖w‖₁ + (1 − l1_ratio) ‖w‖² / 2.

    Parameters
    ----------
    penalty : {"auto", "l2", "l1", "elasticnet", None}
        "auto" and "elasticnet" follow `C` and `l1_ratio`. The others stand for an `l1_ratio` of 0
        or 1, or an infinite `C`, and refuse a value that says otherwise.
    C : float
        The inverse strength of the penalty, on the coefficients in the units of X. Infinity
        removes it, which `summary` needs.
    l1_ratio : float
        The share of the penalty that is L1.
    solver : {"auto", "gd", "sgd"}
        "auto" takes the fastest way to the optimum, and scikit-learn's names mean the same. "gd"
        is batch gradient descent, and "sgd" uses shuffled mini-batches.
    warm_start : bool
        Whether to start from the last fit, if it had the same columns and classes.
    dual, intercept_scaling, verbose
        Accepted as in scikit-learn, and without effect.

    Attributes
    ----------
    classes_ : ndarray
    coef_ : ndarray of shape (1, n_coefficients) or (n_classes, n_coefficients)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    n_iter_ : ndarray of shape (1,)
    coef_names_, design_means_, encoding_, loss_history_
        As in `LinearRegression`.
    """

    penalty: str | None = field(default="auto", kw_only=False)
    C: float = 1.0
    l1_ratio: float = 0.0
    solver: str = "auto"
    warm_start: bool = False
    dual: bool = False
    intercept_scaling: float = 1
    verbose: int = 0

    def plan(self) -> tuple[Penalty, Settings]:
        solver = check_choice("solver", self.solver, SOLVERS)
        penalty = check_choice("penalty", self.penalty, _PENALTIES)
        strength = (penalty is not None) / check_real("C", self.C, 0, math.inf, exclusive=True)
        if penalty in ("auto", "elasticnet"):
            l1_ratio = check_real("l1_ratio", self.l1_ratio, 0, 1)
        else:
            l1_ratio = float(penalty == "l1")
            implied = {
                "l1_ratio": (None, 0, l1_ratio),
                "C": (self.C,) if penalty else (1, math.inf),
            }
            for name, allowed in implied.items():
                if (value := getattr(self, name)) not in allowed:
                    raise ParameterError(
                        f"penalty={penalty!r} conflicts with {name}={value!r}; leave one out"
                    )
        settings = self._with_descent(self._settings(solver if solver in _SOLVERS else "auto"))
        return Penalty(strength * l1_ratio, strength * (1 - l1_ratio), is_summed=True), settings

    def train(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model, and return it. `fit` is the same method.

        Parameters
        ----------
        X : table
            The features: an array, data frame or sparse matrix.
        y : array-like of shape (n_rows,)
            The classes, of any type.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.
        """
        penalty, settings = self.plan()
        schema, matrix = learn_schema(X, self.categorical_features, n_jobs=self.n_jobs)
        classes, loss, codes, weights = self._read_classes(y, sample_weight, matrix.shape[0])
        design = open_training_rows(schema, matrix, codes, weights, settings.impute, self.n_jobs)
        return self.train_on(design, penalty, settings, classes, loss)

    def train_on(
        self,
        passes: Passes,
        penalty: Penalty,
        settings: Settings,
        classes: np.ndarray,
        loss: LogLoss,
    ) -> Self:
        self._check_classes(classes, loss)
        start = self._last_fit(self.warm_start, passes.encoding)
        if start is not None and not np.array_equal(np.asarray(start.classes), classes):
            start = None
        fit = self._solve(passes, loss, penalty, start, settings)
        inference = fit.inference
        if inference is not None and self.class_weight is not None:
            inference = inference._replace(weighting=Weighting.BY_CLASS)
        return self._adopt(fit._replace(classes=classes, inference=inference))

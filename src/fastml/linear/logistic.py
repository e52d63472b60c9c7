"""Logistic regression."""

import math
from typing import Any, Self

import numpy as np

from fastml._data import Schema, class_weights, learn_schema, read_labels, read_weights
from fastml._dispatch import core
from fastml._errors import DataError, ModelFileError, ParameterError
from fastml._estimator import Classifier, snapshot
from fastml._model_file import checked_array
from fastml._parameters import check_choice, check_flag, check_real
from fastml.linear.design import Design
from fastml.linear.encoding import Encoding
from fastml.linear.model import LinearModel
from fastml.linear.passes import Passes, Weighting
from fastml.linear.solvers.general import fit_logistic
from fastml.linear.solvers.problem import Settings
from fastml.linear.solvers.rounding import fit_at_input_precision

_SOLVERS = ("auto", "gd", "sgd")
# All of these reach the same optimum.
_SCIKIT_LEARN_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
_PENALTIES = ("auto", "l2", "l1", "elasticnet", None)


class LogisticRegression(LinearModel, Classifier):
    """Logistic regression, multinomial for more than two classes.

    It minimises C × the summed log loss + l1_ratio ‖w‖₁ + (1 − l1_ratio) ‖w‖² / 2.

    Parameters
    ----------
    penalty : {"auto", "l2", "l1", "elasticnet", None}, default "auto"
        "auto" and "elasticnet" follow `C` and `l1_ratio`. The others stand for an `l1_ratio` of 0
        or 1, or an infinite `C`, and refuse a value that says otherwise.
    C : float, default 1.0
        The inverse strength of the penalty, on the coefficients in the units of X. Infinity
        removes it, which `summary` needs.
    l1_ratio : float, default 0.0
        The share of the penalty that is L1.
    class_weight : dict or "balanced", optional
        How much each class's rows count.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is never penalised.
    solver : {"auto", "gd", "sgd"}, default "auto"
        "auto" takes the fastest way to the optimum, and scikit-learn's names mean the same. "gd"
        is batch gradient descent, and "sgd" uses shuffled mini-batches.
    tol : float, optional
        The estimated relative error of the coefficients at which to stop; each solver has its own
        default. With 0, descent takes exactly `max_iter` steps.
    max_iter : int, optional
        The most steps, or epochs of "sgd"; by default, enough to converge.
    warm_start : bool, default False
        Whether to start from the last fit, if it had the same columns and classes.
    learning_rate : float or "auto", default "auto"
        The step of "gd" and "sgd". "auto" derives a safe one from the data.
    momentum : float, default 0.0
        The share of each step of descent that is carried into the next; below 1.
    standardize : bool, default True
        Whether descent works on centred and scaled columns. The optimum is the same either way.
    batch_size : int, optional
        The rows in each step of "sgd"; by default 32, or more for very sparse data.
    random_state : int, RandomState or Generator, optional
        Seeds the shuffling of "sgd".
    missing : {"error", "impute"}, default "error"
        "impute" fills a missing number with its column's training mean, and makes a missing
        category a level of its own.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as categories. Text columns always are.
    n_jobs : int, optional
        The number of threads; by default, every core allowed. It does not change the result.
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

    classes_: np.ndarray

    def __init__(
        self,
        penalty: str | None = "auto",
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        class_weight: Any = None,
        fit_intercept: bool = True,
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        warm_start: bool = False,
        learning_rate: float | str = "auto",
        momentum: float = 0.0,
        standardize: bool = True,
        batch_size: int | None = None,
        random_state: Any = None,
        missing: str = "error",
        categorical_features: Any = None,
        n_jobs: int | None = None,
        dual: bool = False,
        intercept_scaling: float = 1,
        verbose: int = 0,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.standardize = standardize
        self.batch_size = batch_size
        self.random_state = random_state
        self.missing = missing
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.verbose = verbose

    def _read_settings(self) -> Settings:
        solver = check_choice("solver", self.solver, _SOLVERS + _SCIKIT_LEARN_SOLVERS)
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
        solver = solver if solver in _SOLVERS else "auto"
        settings = self._settings(
            strength * l1_ratio, strength * (1 - l1_ratio), True, False, solver
        )
        self._add_descent_settings(settings)
        return settings

    def _read_classes(
        self, y: Any, sample_weight: Any, n_rows: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Return the classes, each row's code as (rows, 1), and each row's whole weight."""
        classes, codes = read_labels(y, n_rows, multi_output=False)
        weights = read_weights(sample_weight, n_rows)
        return classes[0], codes, class_weights(self.class_weight, classes, codes, weights)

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
        settings = self._read_settings()
        schema, matrix = learn_schema(X, self.categorical_features, n_jobs=self.n_jobs)
        classes, codes, weights = self._read_classes(y, sample_weight, matrix.shape[0])
        totals = np.bincount(codes.ravel(), weights, len(classes)).tolist()
        encoding, design = self._open_training_rows(
            schema, matrix, codes.astype(np.float64), weights, settings
        )
        return self._train_on(design, encoding, settings, classes, totals)

    def _train_on(
        self,
        passes: Passes,
        encoding: Encoding,
        settings: Settings,
        classes: np.ndarray,
        class_totals: list[float],
    ) -> Self:
        """Train on rows anywhere, given the weight of each class."""
        if len(classes) - class_totals.count(0) < 2:
            only = classes.tolist()[int(np.argmax(class_totals))]
            raise DataError(
                f"logistic regression needs at least 2 classes, but y has only one class: {only!r}"
            )
        layout, start = passes.layout, None
        if check_flag("warm_start", self.warm_start) and self._fitted_names:
            last = snapshot(self)
            if last._has_shape(encoding, classes):
                start = last._thetas()[:, np.append(layout.coefficient_indices(), -1)]
        solution = fit_at_input_precision(
            lambda settings: fit_logistic(passes, encoding, settings, class_totals, start),
            settings,
            passes.rounded_columns,
        )
        weighting = passes.weighting if self.class_weight is None else lambda: Weighting.BY_CLASS
        weight = sum(class_totals)
        entropy = sum(total * math.log(weight / total) for total in class_totals if total) / weight
        self._set_fitted(
            encoding.schema,
            classes_=classes,
            coef_=np.ascontiguousarray(layout.to_coefficients(solution.thetas[:, :-1])),
            intercept_=solution.thetas[:, -1].copy(),
            n_iter_=np.array([solution.n_iter]),
            **self._shared_attributes(
                solution, encoding, layout, passes.n_rows, [entropy], True, weighting
            ),
        )
        return self

    def _has_shape(self, encoding: Encoding, classes: np.ndarray) -> bool:
        return (self.schema_, self.encoding_.gap_columns) == (
            encoding.schema,
            encoding.gap_columns,
        ) and np.array_equal(self.classes_, classes)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log odds of the second class, or with more classes a score for each.

        Parameters
        ----------
        X : table
            The features.
        """
        scores = snapshot(self)._scores(X)
        return scores.ravel() if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class.

        Parameters
        ----------
        X : table
            The features.
        """
        model = snapshot(self)
        scores = model._scores(X)
        return model.classes_.take(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(1))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probability of each class in `classes_`.

        Parameters
        ----------
        X : table
            The features.
        """
        return probabilities_from_scores(snapshot(self)._scores(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of `predict_proba`, which stay finite where it gives 0.

        Parameters
        ----------
        X : table
            The features.
        """
        scores = _for_every_class(snapshot(self)._scores(X))
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)

    def _derivatives(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Design, np.ndarray, np.ndarray]:
        matrix = self._read(X)
        classes, codes, weights = self._read_classes(y, sample_weight, matrix.shape[0])
        design = self._open_rows(matrix, weights)
        shares = self._check_training_rows(design)
        slopes = probabilities_from_scores(self._scores(X, design))
        own = np.arange(len(codes)), codes.ravel()
        if not np.array_equal(classes, self.classes_) or not math.isclose(
            -shares @ np.log(np.maximum(slopes[own], 1e-300)),
            self._require_inference().losses[0],
            rel_tol=1e-6,
            abs_tol=1e-9,
        ):
            raise DataError("y must be the classes that the model was trained on")
        curvatures = shares * slopes[:, :-1].sum(axis=1) * slopes[:, -1]
        slopes[own] -= 1
        return design, slopes[:, -len(self.coef_) :] * shares[:, None], curvatures

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"classes": self.classes_}

    def _restore(self, schema: Schema, state: dict[str, Any]) -> None:
        classes = checked_array(state["classes"], "classes", None, (None,))
        if len(classes) < 2:
            raise ModelFileError("a classifier needs at least 2 classes")
        n_outputs = len(classes) if len(classes) > 2 else 1
        thetas, attributes = self._restored_attributes(schema, state, n_outputs)
        self._set_fitted(
            schema,
            classes_=classes,
            coef_=thetas[:, :-1].copy(),
            intercept_=thetas[:, -1].copy(),
            n_iter_=np.array([state["n_iter"]]),
            **attributes,
        )


def _for_every_class(scores: np.ndarray) -> np.ndarray:
    """Give the first of two classes its score of zero."""
    if scores.shape[1] > 1:
        return scores
    both = np.zeros((len(scores), 2))
    both[:, 1:] = scores
    return both


def probabilities_from_scores(scores: np.ndarray) -> np.ndarray:
    scores = _for_every_class(scores)
    core.softmax_in_place(scores)
    return scores

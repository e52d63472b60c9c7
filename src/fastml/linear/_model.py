"""What the linear estimators share: parameters, fitted attributes and the summary."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastml._data import Matrix, Schema, learn_schema, read_targets, read_weights
from fastml._data.targets import read_numbers
from fastml._engine.linear.design import Design, open_training_rows
from fastml._engine.linear.encoding import Encoding
from fastml._engine.linear.fit import Fit
from fastml._engine.linear.losses import Loss
from fastml._engine.linear.passes import Passes
from fastml._engine.linear.problem import Penalty, Settings
from fastml._engine.linear.solving import solve
from fastml._errors import DataError, ParameterError
from fastml._estimator import Estimator
from fastml._parameters import check_choice, check_flag, check_integer, check_real, seed_from
from fastml._threads import count_threads
from fastml.linear._penalty_factor import with_factors

if TYPE_CHECKING:
    from fastml.linear.summary import Summary


def fitted(read: Callable[[Fit], Any], field: str | None = None) -> Any:
    """Return an attribute that shows part of the fit; assigning to it replaces any `field`."""

    def write(model: "LinearModel", value: Any) -> None:
        fit = model.fit_
        old = getattr(fit, str(field))
        new: Any = np.array(value, None if field == "classes" else np.float64)
        new = np.full(old.shape, new) if new.ndim == 0 else new.reshape(old.shape)
        vars(model)["_fit"] = fit._replace(**{str(field): new})

    return property(lambda model: read(model.fit_), write if field else None)


def open_regression(
    model: "LinearModel",
    X: Any,
    y: Any,
    sample_weight: Any,
    categories: Any,
    settings: Settings,
    *,
    multi_output: bool,
) -> tuple[Design, bool]:
    """Return a regression's training rows, and whether y has one dimension."""
    schema, matrix = learn_schema(X, categories, n_jobs=model.n_jobs)
    n_rows = matrix.shape[0]
    targets = read_targets(y, n_rows, multi_output=multi_output)
    table, weights = targets.reshape(n_rows, -1), read_weights(sample_weight, n_rows)
    design = open_training_rows(schema, matrix, table, weights, settings.impute, model.n_jobs)
    return design, targets.ndim == 1


def read_offsets(offset: Any, n_rows: int) -> np.ndarray | None:
    """Return a finite float64 offset for each row, or None. One number stands for every row."""
    if offset is None:
        return None
    offsets = read_numbers(
        np.full(n_rows, offset) if np.isscalar(offset) else offset, n_rows, "offset"
    )
    if offsets.size != n_rows:
        raise DataError(f"offset must be one column, but has shape {offsets.shape}")
    return offsets.reshape(n_rows)


@dataclass(eq=False, repr=False, kw_only=True)
class LinearModel(Estimator):
    """The base of the linear estimators.

    Parameters
    ----------
    fit_intercept : bool
        Whether to fit an intercept, which is never penalised.
    penalty_factor : list, dict or "std", optional
        What each column's penalty is multiplied by: 0 leaves it unpenalised, and a dict's default
        is 1. "std" penalises as if columns were standardised, so that their units do not matter.
    tol : float, optional
        The estimated relative error of the coefficients at which an iterative solver stops; each
        has its own default. With 0, descent takes exactly `max_iter` steps.
    max_iter : int, optional
        The most steps or sweeps, or epochs of "sgd"; by default, enough to converge.
    random_state : int, RandomState or Generator, optional
        Seeds the shuffling of "sgd".
    missing : {"error", "impute"}
        "impute" fills a missing number with its column's training mean, and makes a missing
        category a level of its own.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as categories. Text columns always are.
    n_jobs : int, optional
        The number of threads; by default, every core allowed. It does not change the result.
    """

    fit_intercept: bool = True
    penalty_factor: Any = None
    tol: float | None = None
    max_iter: int | None = None
    random_state: Any = None
    missing: str = "error"
    categorical_features: Any = None
    n_jobs: int | None = None

    coef_names_ = fitted(lambda fit: fit.encoding.names)
    design_means_ = fitted(lambda fit: fit.means)
    encoding_ = fitted(lambda fit: fit.encoding)
    loss_history_ = fitted(lambda fit: fit.history)

    @property
    def fit_(self) -> Fit:
        # A call reads this once, since another thread may be training the model.
        self._check_fitted()
        return vars(self)["_fit"]

    @property
    def _allows_missing(self) -> bool:
        return self.missing == "impute"

    def plan(self) -> tuple[Penalty, Settings]:
        # Checks every parameter. With `train_on`, it trains a model on rows held anywhere.
        raise NotImplementedError

    def _read_y(
        self, fit: Fit, y: Any, sample_weight: Any, n_rows: int
    ) -> tuple[Loss, np.ndarray, np.ndarray | None]:
        """Return the loss, the targets as (rows, targets), and the weights that training had."""
        raise NotImplementedError

    def _settings(self, solver: str = "auto") -> Settings:
        if self.n_jobs is not None:
            count_threads(self.n_jobs)
        return Settings(
            check_flag("fit_intercept", self.fit_intercept),
            check_choice("missing", self.missing, ("error", "impute")) == "impute",
            None if self.tol is None else check_real("tol", self.tol, 0),
            None if self.max_iter is None else check_integer("max_iter", self.max_iter, 1),
            solver,
            seed=seed_from(self.random_state) if solver == "sgd" else 0,
        )

    def _solve(
        self, passes: Passes, loss: Loss, penalty: Penalty, start: Fit | None, settings: Settings
    ) -> Fit:
        penalty = with_factors(penalty, self.penalty_factor, passes.encoding)
        return solve(passes, loss, penalty, start, settings)

    def _last_fit(self, warm_start: Any, new: Encoding) -> Fit | None:
        """Return the fit to start from, if that is asked and it has the same coefficients."""
        if not (check_flag("warm_start", warm_start) and self._fitted_names):
            return None
        last = self.fit_
        is_alike = (last.schema, last.encoding.gap_columns) == (new.schema, new.gap_columns)
        return last if is_alike else None

    def _adopt(self, fit: Fit) -> Self:
        self._set_fitted(fit.encoding.schema, _fit=fit)
        return self

    def _matrix(self, fit: Fit, X: Any) -> Matrix:
        return fit.encoding.schema.read(X, type(self).__name__, self.n_jobs)

    def _scores(self, fit: Fit, X: Any) -> np.ndarray:
        return fit.scores(X, self._matrix(fit, X), self.n_jobs)

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        errors: str | None = None,
        groups: Any = None,
        weight_type: str | None = None,
        level: float = 0.95,
        offset: Any = None,
    ) -> "Summary":
        """Return the estimates of an unpenalised fit with their standard errors and intervals.

        Parameters
        ----------
        X, y, sample_weight, offset : optional
            The training data again, for robust or clustered errors.
        errors : {"classical", "scaled", "HC0", "HC1", "HC2", "HC3", "cluster"}, optional
            The default is "classical" without the data, and "cluster" with `groups`. Otherwise it
            is robust to unequal variances: "HC1" for least squares and "HC0" for the others.
            With a log link, "scaled" stands for "classical": it allows for overdispersion.
        groups : array-like of shape (n_rows,) or (n_rows, 2), optional
            The cluster of each row, in one way or two.
        weight_type : {"counts", "sampling", "precisions"}, optional
            What `sample_weight` means. By default, robust errors take sampling weights; classical
            errors take precisions in a regression, and counts in a classifier.
        level : float, default 0.95
            The coverage of the confidence intervals.
        """
        from fastml.linear import _summarise, _training_rows

        fit, rows = self.fit_.completed(), None
        errors = _summarise.choose_errors(fit, errors, X is not None, groups is not None)
        weight_type = _summarise.choose_weight_type(fit, weight_type, errors)
        if errors not in _summarise.FROM_THE_MODEL:
            matrix = self._matrix(fit, X)
            loss, targets, weights = self._read_y(fit, y, sample_weight, matrix.shape[0])
            design = fit.open(matrix, self.n_jobs, weights)
            design = design.changed(targets=targets, offsets=read_offsets(offset, design.length))
            counts = sample_weight if weight_type == "counts" else None
            rows = _training_rows.read_training_rows(fit, design, loss, counts, groups)
        return _summarise.summarise(fit, rows, errors, weight_type, level)

    def _fitted_state(self) -> dict[str, Any]:
        return self.fit_.to_state()

    def _restore(self, schema: Schema, state: dict[str, Any]) -> None:
        self._adopt(Fit.from_state(schema, state, self._estimator_type == "classifier"))


@dataclass(eq=False, repr=False, kw_only=True)
class DescentParameters:
    """The parameters of the estimators whose descent can be steered.

    Parameters
    ----------
    learning_rate : float or "auto"
        The step of "gd" and "sgd". "auto" derives a safe one from the data.
    momentum : float
        The share of each step of descent that is carried into the next; below 1.
    standardize : bool
        Whether descent works on centred and scaled columns. The optimum is the same either way.
    batch_size : int, optional
        The rows in each step of "sgd"; by default 32, or more for very sparse data.
    """

    learning_rate: float | str = "auto"
    momentum: float = 0.0
    standardize: bool = True
    batch_size: int | None = None

    def _with_descent(self, settings: Settings) -> Settings:
        rate, solver = self.learning_rate, settings.solver
        if isinstance(rate, str):
            check_choice("learning_rate", rate, ("auto",))
        else:
            settings.learning_rate = check_real("learning_rate", rate, 0, exclusive=True)
        settings.momentum = check_real("momentum", self.momentum, 0, math.nextafter(1, 0))
        standardize = check_flag("standardize", self.standardize)
        if self.batch_size is not None:
            settings.batch_size = check_integer("batch_size", self.batch_size, 1)
            if solver != "sgd":
                raise ParameterError(f'batch_size needs solver="sgd", not solver={solver!r}')
        if settings.is_descent:
            settings.standardize = standardize
        elif settings.learning_rate or settings.momentum:
            name = "learning_rate" if settings.learning_rate else "momentum"
            raise ParameterError(f'{name} needs solver="gd" or "sgd", not solver={solver!r}')
        return settings

"""The regressors. They differ only in how they name the penalties."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fastml._data import learn_schema, read_targets, read_weights
from fastml._data.learn import declared_positions
from fastml._data.sparse import is_sparse
from fastml._data.table import open_table
from fastml._engine.linear.absorbing import solve_absorbing
from fastml._engine.linear.design import open_training_rows
from fastml._engine.linear.fit import Fit
from fastml._engine.linear.losses import HuberLoss, Loss, SquaredLoss
from fastml._engine.linear.passes import Passes
from fastml._engine.linear.problem import Penalty, Settings
from fastml._engine.linear.solving import solve_chunk
from fastml._errors import DataError, ParameterError
from fastml._estimator import Regressor
from fastml._parameters import check_choice, check_flag, check_real
from fastml.linear._model import DescentParameters, LinearModel, fitted, open_regression
from fastml.linear._penalty_factor import with_factors

_SOLVERS = ("auto", "direct", "gd", "sgd")
# All of these reach the same optimum.
_SCIKIT_LEARN_SOLVERS = ("svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


def _scale(fit: Fit) -> Any:
    if fit.scales is None:
        raise AttributeError('only a model trained with loss="huber" has scale_')
    return fit.scales[0] if fit.is_flat else fit.scales


def dual_gap(fit: Fit) -> Any:
    """Return the duality gap of one target, or an array of them."""
    if fit.gaps is None:
        raise AttributeError("this model was saved without dual_gap_; train it again")
    return fit.gaps[0] if len(fit.gaps) == 1 else np.array(fit.gaps)


def _with_absorbed(X: Any, categories: Any, absorb: Any) -> tuple[list[int], list[int]]:
    """Return the positions of all declared categories, and of those that are absorbed."""
    if is_sparse(X):
        raise DataError("a sparse X cannot have columns to absorb; pass it as a dense table")
    table = open_table(X)
    columns = table.shape[1], None if table.is_numbered() else table.names()
    absorbed = declared_positions(absorb, *columns, parameter="absorb")
    return sorted(absorbed | declared_positions(categories, *columns)), sorted(absorbed)


@dataclass(eq=False, repr=False, kw_only=True)
class LeastSquaresModel(LinearModel, Regressor):
    """A regressor that predicts its linear scores, however it is trained."""

    coef_ = fitted(lambda fit: fit.shaped(fit.coefficients.T).T, "coefficients")
    intercept_ = fitted(
        lambda fit: fit.intercepts[0] if fit.is_flat else fit.intercepts, "intercepts"
    )
    n_iter_ = fitted(lambda fit: fit.n_iter)
    training_score_ = fitted(lambda fit: fit.training_score)

    _multi_output = True
    # As in scikit-learn, a y of one column gives a flat `coef_` and flat predictions.
    _flattens_one_column = True

    def _adopt_shaped(self, fit: Fit, is_flat: bool) -> Self:
        is_column = not is_flat and len(fit.intercepts) == 1 and self._flattens_one_column
        return self._adopt(fit._replace(is_flat=is_flat, is_column=is_column))

    def predict(self, X: Any) -> np.ndarray:
        """Return the prediction for each row, with a column for each row of a 2-D `coef_`.

        Parameters
        ----------
        X : table
            The features.
        """
        fit = self.fit_
        return fit.shaped(self._scores(fit, X))

    def _read_y(
        self, fit: Fit, y: Any, sample_weight: Any, n_rows: int
    ) -> tuple[Loss, np.ndarray, np.ndarray | None]:
        targets = read_targets(y, n_rows).reshape(n_rows, -1)
        return SquaredLoss(), targets, read_weights(sample_weight, n_rows)


@dataclass(eq=False, repr=False, kw_only=True)
class _Regressor(LeastSquaresModel):
    """A regressor whose subclasses differ only in how their parameters make the plan.

    Parameters
    ----------
    positive : bool
        Whether to keep the coefficients from being negative.
    copy_X : bool
        Accepted as in scikit-learn. X is neither copied nor changed.
    """

    positive: bool = False
    copy_X: bool = True

    scale_ = fitted(_scale)

    def _loss(self) -> Loss:
        return SquaredLoss()

    def _penalty(self, alpha: Any, l1_ratio: Any, *, is_summed: bool = False) -> Penalty:
        alpha, l1_ratio = check_real("alpha", alpha, 0), check_real("l1_ratio", l1_ratio, 0, 1)
        positive = check_flag("positive", self.positive)
        return Penalty(alpha * l1_ratio, alpha * (1 - l1_ratio), positive, is_summed)

    def train(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model, and return it. `fit` is the same method.

        Parameters
        ----------
        X : table
            The features: an array, data frame or sparse matrix.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            The targets.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.
        """
        penalty, settings = self.plan()
        categories = self.categorical_features
        absorbed: list[int] = []
        if (absorb := getattr(self, "absorb", None)) is not None:
            categories, absorbed = _with_absorbed(X, categories, absorb)
        design, is_flat = open_regression(
            self, X, y, sample_weight, categories, settings, multi_output=True
        )
        if not absorbed:
            return self.train_on(design, penalty, settings, is_flat)
        penalty = with_factors(penalty, self.penalty_factor, design.encoding)
        return self._adopt_shaped(solve_absorbing(design, absorbed, penalty, settings), is_flat)

    def train_on(self, passes: Passes, penalty: Penalty, settings: Settings, is_flat: bool) -> Self:
        start = self._last_fit(getattr(self, "warm_start", False), passes.encoding)
        if start is not None and len(start.intercepts) != passes.n_targets:
            start = None
        fit = self._solve(passes, self._loss(), penalty, start, settings)
        return self._adopt_shaped(fit, is_flat)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a chunk of rows, and return the model that `train` would give on all rows so far.

        Memory does not grow with the rows. Later chunks may bring new levels and gaps.

        Parameters
        ----------
        X : table
            The features of this chunk.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            Its targets.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.
        """
        penalty, settings = self.plan()
        if not isinstance(self._loss(), SquaredLoss):
            raise ParameterError('partial_fit needs loss="squared_error", not loss="huber"')
        if getattr(self, "absorb", None) is not None:
            raise ParameterError("partial_fit cannot absorb columns; use train")
        last = self.fit_ if self._fitted_names else None
        gaps: tuple[int, ...] = ()
        code_maps: list[np.ndarray | None] = []
        if last is None:
            schema, matrix = learn_schema(X, self.categorical_features, n_jobs=self.n_jobs)
        else:
            schema, code_maps, matrix = last.schema.extended(X, type(self).__name__, self.n_jobs)
            # All the earlier rows were gaps in a blank column that now turns out to be a category.
            was_blank = (schema.level_counts > 0) & (last.schema.level_counts == 0)
            gaps = tuple(sorted([*last.encoding.gap_columns, *np.flatnonzero(was_blank).tolist()]))
        n_rows = matrix.shape[0]
        targets = read_targets(y, n_rows)
        table = targets.reshape(n_rows, -1)
        if last is not None and table.shape[1] != (n_before := len(last.intercepts)):
            raise DataError(f"y has {table.shape[1]} target(s), but had {n_before} before")
        if last is not None and np.array_equal(sample_weight, np.zeros(n_rows)):
            return self
        weights = read_weights(sample_weight, n_rows)
        design = open_training_rows(
            schema, matrix, table, weights, settings.impute, self.n_jobs, gaps
        )
        penalty = with_factors(penalty, self.penalty_factor, design.encoding)
        fit = solve_chunk(last, design, code_maps, penalty, settings)
        return self._adopt_shaped(fit, targets.ndim == 1 if last is None else last.is_flat)

    def predict_interval(self, X: Any, level: float = 0.95, *, of: str = "target") -> np.ndarray:
        """Return bounds that should hold each row's target, for an unpenalised fit.

        They assume normal noise of equal variance, and a new row of weight 1.

        Parameters
        ----------
        X : table
            The features.
        level : float, default 0.95
            The chance that a target falls within its bounds.
        of : {"target", "mean"}
            "mean" bounds the row's expected target instead, which leaves out the noise.

        Returns
        -------
        ndarray of shape (n_rows, 2), or (n_rows, n_targets, 2)
            The lower and upper bounds.
        """
        from fastml.linear._summarise import prediction_bounds

        fit, of_mean = self.fit_, check_choice("of", of, ("target", "mean")) == "mean"
        matrix = self._matrix(fit, X)
        return fit.shaped(prediction_bounds(fit, X, matrix, level, of_mean, self.n_jobs))


def _check_direct(solver: str, penalty: Penalty, loss: Loss) -> None:
    if solver == "direct" and (not penalty.is_smooth or isinstance(loss, HuberLoss)):
        asked = "l1_ratio above 0" if penalty.l1 else "positive=True"
        asked = 'loss="huber"' if isinstance(loss, HuberLoss) else asked
        raise ParameterError(f'solver="direct" cannot do {asked}; use solver="auto"')


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegression(DescentParameters, _Regressor):
    """Least squares, with optional penalties, bounds or Huber's loss.

    It minimises mean((Xw + b − y)²) / 2 + alpha × (l1_ratio ‖w‖₁ + (1 − l1_ratio) ‖w‖² / 2).

    Parameters
    ----------
    solver : {"auto", "direct", "gd", "sgd"}
        "auto" takes the fastest way to the optimum. "direct" solves the normal equations, "gd" is
        batch gradient descent, and "sgd" uses shuffled mini-batches.
    alpha : float
        The strength of the penalty, on the coefficients in the units of X.
    l1_ratio : float
        The share of the penalty that is L1.
    loss : {"squared_error", "huber"}
        "huber" limits the pull of outliers, and estimates the scale of the other residuals.
    epsilon : float
        The number of scales past which Huber's loss is linear; above 1.
    absorb : list of names or positions, optional
        Columns whose levels, of which there may be millions, are fixed effects. They are fitted
        without a penalty and used by `predict`, but `summary` leaves them out.

    Attributes
    ----------
    coef_ : ndarray of shape (n_coefficients,) or (n_targets, n_coefficients)
    intercept_ : float or ndarray of shape (n_targets,)
    coef_names_ : list of str
    design_means_ : ndarray of shape (n_coefficients,)
        The training mean of each coefficient's column; for a level, its share of the rows.
    encoding_ : Encoding
        Which coefficients belong to which input column.
    training_score_ : float
        R² on the training rows.
    n_iter_ : int
    loss_history_ : ndarray or None
        If descent ran, the objective at the start and after each step or epoch.
    scale_ : float or ndarray
        With Huber's loss, the scale of the residuals.
    """

    solver: str = "auto"
    alpha: float = 0.0
    l1_ratio: float = 0.0
    loss: str = "squared_error"
    epsilon: float = 1.35
    absorb: Any = None

    _flattens_one_column = False

    def _loss(self) -> Loss:
        if check_choice("loss", self.loss, ("squared_error", "huber")) == "huber":
            return HuberLoss(check_real("epsilon", self.epsilon, 1, exclusive=True))
        if self.epsilon != LinearRegression.epsilon:
            raise ParameterError(f'epsilon needs loss="huber", not loss={self.loss!r}')
        return SquaredLoss()

    def plan(self) -> tuple[Penalty, Settings]:
        solver = check_choice("solver", self.solver, _SOLVERS)
        penalty = self._penalty(self.alpha, self.l1_ratio)
        _check_direct(solver, penalty, self._loss())
        if self.absorb is not None and self.loss == "huber":
            raise ParameterError('absorb needs loss="squared_error", not loss="huber"')
        return penalty, self._with_descent(self._settings(solver))


@dataclass(eq=False, repr=False, kw_only=True)
class Ridge(_Regressor):
    """Least squares with an L2 penalty: it minimises ‖Xw + b − y‖² + alpha ‖w‖².

    Its attributes are those of `LinearRegression`.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,)
        The strength of the penalty, beside the summed loss; or one for each target.
    solver : {"auto", "direct", "gd", "sgd"}
        As in `LinearRegression`. scikit-learn's names mean "auto".
    """

    alpha: Any = field(default=1.0, kw_only=False)
    solver: str = "auto"

    @property
    def solver_(self) -> str:
        """The `solver` that was asked for, for programs that log it; not the method that ran."""
        self._check_fitted()
        return self.solver

    def plan(self) -> tuple[Penalty, Settings]:
        solver = check_choice("solver", self.solver, _SOLVERS + _SCIKIT_LEARN_SOLVERS)
        given = [self.alpha] if np.isscalar(self.alpha) else np.ravel(self.alpha).tolist()
        alphas = [check_real("alpha", alpha, 0) for alpha in given]
        penalty = self._penalty(alphas[0] if len(alphas) == 1 else 1.0, 0.0, is_summed=True)
        if len(alphas) != 1:
            penalty = penalty._replace(by_target=np.array(alphas))
        _check_direct(solver, penalty, self._loss())
        return penalty, self._settings(solver if solver in _SOLVERS else "auto")


@dataclass(eq=False, repr=False, kw_only=True)
class _L1Regressor(_Regressor):
    """What `Lasso` and `ElasticNet` share. By default their optimum is exact to rounding.

    Parameters
    ----------
    alpha : float
        The strength of the penalty, beside half the mean squared residual.
    warm_start : bool
        Whether to start from the last fit, if it had the same columns and number of targets.
    precompute, selection
        Accepted as in scikit-learn. They cannot change the optimum, and have no effect.
    """

    alpha: float = field(default=1.0, kw_only=False)
    precompute: Any = False
    warm_start: bool = False
    selection: str = "cyclic"

    dual_gap_ = fitted(dual_gap)

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix, with a row for each target."""
        from scipy.sparse import csr_matrix

        return csr_matrix(self.fit_.coefficients)

    def train(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Train as `LinearRegression` does. The input is checked whatever `check_input` says."""
        return super().train(X, y, sample_weight)

    def _settings(self, solver: str = "auto") -> Settings:
        settings = super()._settings(solver)
        settings.finds_gaps = True
        return settings


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNet(_L1Regressor):
    """Least squares with L1 and L2 penalties.

    Its objective is that of `LinearRegression`.

    Parameters
    ----------
    l1_ratio : float
        The share of the penalty that is L1.

    Attributes
    ----------
    dual_gap_ : float or ndarray of shape (n_targets,)
        The duality gap: the objective is at most this far above its minimum. The other attributes
        are those of `LinearRegression`.
    """

    l1_ratio: float = 0.5

    def plan(self) -> tuple[Penalty, Settings]:
        return self._penalty(self.alpha, self.l1_ratio), self._settings()


@dataclass(eq=False, repr=False, kw_only=True)
class Lasso(_L1Regressor):
    """Least squares with an L1 penalty: it minimises mean((Xw + b − y)²) / 2 + alpha ‖w‖₁.

    Its attributes are those of `ElasticNet`.
    """

    def plan(self) -> tuple[Penalty, Settings]:
        return self._penalty(self.alpha, 1.0), self._settings()

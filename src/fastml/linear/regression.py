"""The regressors. They differ only in how they name the penalties."""

from typing import Any

from fastml._errors import ParameterError
from fastml._parameters import check_choice, check_real
from fastml.linear.regressor import LinearRegressor
from fastml.linear.solvers.problem import Settings

_SOLVERS = ("auto", "direct", "gd", "sgd")
# All of these reach the same optimum.
_SCIKIT_LEARN_SOLVERS = ("svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


def _split_penalty(alpha: Any, l1_ratio: Any) -> tuple[float, float]:
    alpha, l1_ratio = check_real("alpha", alpha, 0), check_real("l1_ratio", l1_ratio, 0, 1)
    return alpha * l1_ratio, alpha * (1 - l1_ratio)


def _check_direct(settings: Settings) -> Settings:
    if settings.solver == "direct" and (not settings.is_smooth or settings.huber_epsilon):
        asked = "l1_ratio above 0" if settings.l1 else "positive=True"
        asked = 'loss="huber"' if settings.huber_epsilon else asked
        raise ParameterError(f'solver="direct" cannot do {asked}; use solver="auto"')
    return settings


class LinearRegression(LinearRegressor):
    """Least squares, with optional penalties, bounds or Huber's loss.

    It minimises mean((Xw + b − y)²) / 2 + alpha × (l1_ratio ‖w‖₁ + (1 − l1_ratio) ‖w‖² / 2).

    Parameters
    ----------
    solver : {"auto", "direct", "gd", "sgd"}, default "auto"
        "auto" takes the fastest way to the optimum. "direct" solves the normal equations, "gd" is
        batch gradient descent, and "sgd" uses shuffled mini-batches.
    alpha : float, default 0.0
        The strength of the penalty, on the coefficients in the units of X.
    l1_ratio : float, default 0.0
        The share of the penalty that is L1.
    loss : {"squared_error", "huber"}, default "squared_error"
        "huber" limits the pull of outliers, and estimates the scale of the other residuals.
    epsilon : float, default 1.35
        The number of scales past which Huber's loss is linear; above 1.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is never penalised.
    positive : bool, default False
        Whether to keep the coefficients from being negative.
    tol : float, optional
        The estimated relative error of the coefficients at which an iterative solver stops; each
        has its own default. With 0, descent takes exactly `max_iter` steps.
    max_iter : int, optional
        The most steps, or epochs of "sgd"; by default, enough to converge.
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
    copy_X : bool, default True
        Accepted as in scikit-learn. X is neither copied nor changed.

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

    _flattens_one_column = False

    def __init__(
        self,
        *,
        solver: str = "auto",
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        loss: str = "squared_error",
        epsilon: float = 1.35,
        fit_intercept: bool = True,
        positive: bool = False,
        tol: float | None = None,
        max_iter: int | None = None,
        learning_rate: float | str = "auto",
        momentum: float = 0.0,
        standardize: bool = True,
        batch_size: int | None = None,
        random_state: Any = None,
        missing: str = "error",
        categorical_features: Any = None,
        n_jobs: int | None = None,
        copy_X: bool = True,
    ) -> None:
        self.solver = solver
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.loss = loss
        self.epsilon = epsilon
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.tol = tol
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.standardize = standardize
        self.batch_size = batch_size
        self.random_state = random_state
        self.missing = missing
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.copy_X = copy_X

    def _read_settings(self) -> Settings:
        solver = check_choice("solver", self.solver, _SOLVERS)
        l1, l2 = _split_penalty(self.alpha, self.l1_ratio)
        settings = self._settings(l1, l2, False, self.positive, solver)
        self._add_descent_settings(settings)
        if check_choice("loss", self.loss, ("squared_error", "huber")) == "huber":
            settings.huber_epsilon = check_real("epsilon", self.epsilon, 1, exclusive=True)
        elif self.epsilon != 1.35:
            raise ParameterError(f'epsilon needs loss="huber", not loss={self.loss!r}')
        return _check_direct(settings)


class Ridge(LinearRegressor):
    """Least squares with an L2 penalty: it minimises ‖Xw + b − y‖² + alpha ‖w‖².

    Its attributes are those of `LinearRegression`.

    Parameters
    ----------
    alpha : float, default 1.0
        The strength of the penalty, beside the summed loss.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is never penalised.
    positive : bool, default False
        Whether to keep the coefficients from being negative.
    solver : {"auto", "direct", "gd", "sgd"}, default "auto"
        As in `LinearRegression`. scikit-learn's names mean "auto".
    tol : float, optional
        The estimated relative error at which an iterative solver stops.
    max_iter : int, optional
        The most steps; by default, enough to converge.
    random_state : int, RandomState or Generator, optional
        Seeds the shuffling of "sgd".
    missing : {"error", "impute"}, default "error"
        "impute" fills a missing number with its column's training mean, and makes a missing
        category a level of its own.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as categories. Text columns always are.
    n_jobs : int, optional
        The number of threads; by default, every core allowed. It does not change the result.
    copy_X : bool, default True
        Accepted as in scikit-learn. X is neither copied nor changed.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: Any = None,
        missing: str = "error",
        categorical_features: Any = None,
        n_jobs: int | None = None,
        copy_X: bool = True,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.missing = missing
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.copy_X = copy_X

    def _read_settings(self) -> Settings:
        solver = check_choice("solver", self.solver, _SOLVERS + _SCIKIT_LEARN_SOLVERS)
        solver = solver if solver in _SOLVERS else "auto"
        alpha = check_real("alpha", self.alpha, 0)
        return _check_direct(self._settings(0.0, alpha, True, self.positive, solver))


class ElasticNet(LinearRegressor):
    """Least squares with L1 and L2 penalties.

    Its objective and attributes are those of `LinearRegression`.

    Parameters
    ----------
    alpha : float, default 1.0
        The strength of the penalty, beside half the mean squared residual.
    l1_ratio : float, default 0.5
        The share of the penalty that is L1.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is never penalised.
    positive : bool, default False
        Whether to keep the coefficients from being negative.
    tol : float, optional
        The relative error at which to stop. By default the optimum is exact to rounding.
    max_iter : int, optional
        The most sweeps or steps; by default, enough to converge.
    missing : {"error", "impute"}, default "error"
        "impute" fills a missing number with its column's training mean, and makes a missing
        category a level of its own.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as categories. Text columns always are.
    n_jobs : int, optional
        The number of threads; by default, every core allowed. It does not change the result.
    precompute, copy_X, warm_start, random_state, selection
        Accepted as in scikit-learn. They cannot change the optimum, and have no effect.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        positive: bool = False,
        tol: float | None = None,
        max_iter: int | None = None,
        missing: str = "error",
        categorical_features: Any = None,
        n_jobs: int | None = None,
        precompute: Any = False,
        copy_X: bool = True,
        warm_start: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.tol = tol
        self.max_iter = max_iter
        self.missing = missing
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.precompute = precompute
        self.copy_X = copy_X
        self.warm_start = warm_start
        self.random_state = random_state
        self.selection = selection

    def _read_settings(self) -> Settings:
        l1, l2 = _split_penalty(self.alpha, self.l1_ratio)
        return self._settings(l1, l2, False, self.positive)


class Lasso(LinearRegressor):
    """Least squares with an L1 penalty: it minimises mean((Xw + b − y)²) / 2 + alpha ‖w‖₁.

    Its attributes are those of `LinearRegression`.

    Parameters
    ----------
    alpha : float, default 1.0
        The strength of the penalty.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is never penalised.
    positive : bool, default False
        Whether to keep the coefficients from being negative.
    tol : float, optional
        The relative error at which to stop. By default the optimum is exact to rounding.
    max_iter : int, optional
        The most sweeps or steps; by default, enough to converge.
    missing : {"error", "impute"}, default "error"
        "impute" fills a missing number with its column's training mean, and makes a missing
        category a level of its own.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as categories. Text columns always are.
    n_jobs : int, optional
        The number of threads; by default, every core allowed. It does not change the result.
    precompute, copy_X, warm_start, random_state, selection
        Accepted as in scikit-learn. They cannot change the optimum, and have no effect.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        tol: float | None = None,
        max_iter: int | None = None,
        missing: str = "error",
        categorical_features: Any = None,
        n_jobs: int | None = None,
        precompute: Any = False,
        copy_X: bool = True,
        warm_start: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.tol = tol
        self.max_iter = max_iter
        self.missing = missing
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.precompute = precompute
        self.copy_X = copy_X
        self.warm_start = warm_start
        self.random_state = random_state
        self.selection = selection

    def _read_settings(self) -> Settings:
        return self._settings(check_real("alpha", self.alpha, 0), 0.0, False, self.positive)

"""The regressors. They differ only in how they name the penalties."""

from dataclasses import dataclass, field
from typing import Any

from fastml._engine.linear import HuberLoss, Loss, Penalty, Settings, SquaredLoss
from fastml._errors import ParameterError
from fastml._parameters import check_choice, check_real
from fastml.linear._model import DescentParameters
from fastml.linear._regressor import LinearRegressor

_SOLVERS = ("auto", "direct", "gd", "sgd")
# All of these reach the same optimum.
_SCIKIT_LEARN_SOLVERS = ("svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


def _check_direct(solver: str, penalty: Penalty, loss: Loss) -> None:
    if solver == "direct" and (not penalty.is_smooth or isinstance(loss, HuberLoss)):
        asked = "l1_ratio above 0" if penalty.l1 else "positive=True"
        asked = 'loss="huber"' if isinstance(loss, HuberLoss) else asked
        raise ParameterError(f'solver="direct" cannot do {asked}; use solver="auto"')


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegression(DescentParameters, LinearRegressor):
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
        return penalty, self._with_descent(self._settings(solver))


@dataclass(eq=False, repr=False, kw_only=True)
class Ridge(LinearRegressor):
    """Least squares with an L2 penalty: it minimises ‖Xw + b − y‖² + alpha ‖w‖².

    Its attributes are those of `LinearRegression`.

    Parameters
    ----------
    alpha : float
        The strength of the penalty, beside the summed loss.
    solver : {"auto", "direct", "gd", "sgd"}
        As in `LinearRegression`. scikit-learn's names mean "auto".
    """

    alpha: float = field(default=1.0, kw_only=False)
    solver: str = "auto"

    def plan(self) -> tuple[Penalty, Settings]:
        solver = check_choice("solver", self.solver, _SOLVERS + _SCIKIT_LEARN_SOLVERS)
        penalty = self._penalty(self.alpha, 0.0, is_summed=True)
        _check_direct(solver, penalty, self._loss())
        return penalty, self._settings(solver if solver in _SOLVERS else "auto")


@dataclass(eq=False, repr=False, kw_only=True)
class _L1Regressor(LinearRegressor):
    """What `Lasso` and `ElasticNet` share. By default their optimum is exact to rounding.

    Parameters
    ----------
    alpha : float
        The strength of the penalty, beside half the mean squared residual.
    precompute, warm_start, selection
        Accepted as in scikit-learn. They cannot change the optimum, and have no effect.
    """

    alpha: float = field(default=1.0, kw_only=False)
    precompute: Any = False
    warm_start: bool = False
    selection: str = "cyclic"


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNet(_L1Regressor):
    """Least squares with L1 and L2 penalties.

    Its objective and attributes are those of `LinearRegression`.

    Parameters
    ----------
    l1_ratio : float
        The share of the penalty that is L1.
    """

    l1_ratio: float = 0.5

    def plan(self) -> tuple[Penalty, Settings]:
        return self._penalty(self.alpha, self.l1_ratio), self._settings()


@dataclass(eq=False, repr=False, kw_only=True)
class Lasso(_L1Regressor):
    """Least squares with an L1 penalty: it minimises mean((Xw + b − y)²) / 2 + alpha ‖w‖₁.

    Its attributes are those of `LinearRegression`.
    """

    def plan(self) -> tuple[Penalty, Settings]:
        return self._penalty(self.alpha, 1.0), self._settings()

"""The coefficients of the lasso and the elastic net at many penalties."""

from typing import Any

import numpy as np

from fastml._engine.linear.losses import SquaredLoss
from fastml._engine.linear.path import Rows, follow_path, least_zeroing_strength, without_gaps
from fastml._engine.linear.problem import Penalty, Settings
from fastml._errors import ParameterError
from fastml._parameters import check_integer, check_real
from fastml.linear._model import open_regression
from fastml.linear._penalty_factor import with_factors
from fastml.linear.regression import ElasticNet


def read_grid(name: str, values: Any, *, may_be_zero: bool) -> np.ndarray:
    """Return one number or several as a rising array."""
    grid = [
        check_real(name, value, 0, exclusive=not may_be_zero) for value in np.ravel(values).tolist()
    ]
    if not grid:
        raise ParameterError(f"{name} is empty")
    return np.sort(grid)


def alpha_grid(
    alphas: Any, eps: Any, rows: Rows, penalty: Penalty, settings: Settings
) -> np.ndarray:
    """Return falling alphas: those given, or so many from the one that zeroes every coefficient."""
    if not isinstance(alphas, int | np.integer):
        return read_grid("alphas", alphas, may_be_zero=True)[::-1].copy()
    count, eps = check_integer("alphas", alphas, 1), check_real("eps", eps, 0, 1, exclusive=True)
    if penalty.l2 and not penalty.l1:
        raise ParameterError("with l1_ratio=0 no alpha zeroes the coefficients; list the alphas")
    return (least_zeroing_strength(rows, penalty, settings) or 1e-15) * eps ** np.linspace(
        0, 1, count
    )


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: Any = 100,
    return_n_iter: bool = False,
    sample_weight: Any = None,
    **parameters: Any,
) -> tuple[Any, ...]:
    """Return falling alphas, the elastic net's coefficients at each, and their duality gaps.

    The coefficients have a column for each alpha. As in scikit-learn, there is no intercept, unless
    you pass `fit_intercept=True`. The gaps are NaN, as fits are stopped by their conditions of
    optimality instead.

    Parameters
    ----------
    X : table
        The features.
    y : array-like of shape (n_rows,)
        The targets.
    l1_ratio : float
        The share of the penalty that is L1.
    eps : float
        The smallest alpha over the largest.
    alphas : int or array-like
        The alphas, or how many to take from the least that makes every coefficient zero.
    return_n_iter : bool
        Whether to return the iterations at each alpha as well.
    sample_weight : array-like of shape (n_rows,), optional
        How much each row counts.
    **parameters
        Others of `ElasticNet`, such as `positive`, `penalty_factor` and `tol`.
    """
    model = ElasticNet(l1_ratio=l1_ratio, fit_intercept=False).set_params(**parameters)
    if "alpha" in parameters:
        raise ParameterError("a path takes alphas, not alpha")
    penalty, settings = model.plan()
    design, _ = open_regression(
        model, X, y, sample_weight, model.categorical_features, settings, multi_output=False
    )
    penalty = with_factors(penalty, model.penalty_factor, design.encoding)
    rows = Rows.of(without_gaps(design, settings), SquaredLoss())
    grid = alpha_grid(alphas, eps, rows, penalty, settings)
    thetas, counts = follow_path(rows, SquaredLoss(), penalty, grid, settings)
    result = grid, thetas[:, 0, :-1].T, np.full(len(grid), np.nan)
    return (*result, counts.tolist()) if return_n_iter else result


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """Return `enet_path` with an `l1_ratio` of 1.

    Parameters
    ----------
    X, y, **options
        As in `enet_path`.
    """
    return enet_path(X, y, l1_ratio=1.0, **options)

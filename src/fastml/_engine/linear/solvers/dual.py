"""The elastic net on more columns than rows, by semismooth Newton steps on its residuals.

With any ridge term, the residuals determine the coefficients, and minimise a smooth convex
function. A weak ridge makes that function hard, so at first a proximal term adds to it.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.factor import factor_matrix, solve_factored

if TYPE_CHECKING:
    from fastml._core import LinearPenalty

_PROXIMAL_SHARES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)  # of each column's own curvature
_MAX_STEPS = 30


def solve_dual(
    penalty: "LinearPenalty",
    design: Design,
    columns: np.ndarray,
    target: np.ndarray,
    theta: np.ndarray,
) -> np.ndarray:
    """Return coefficients near the least penalty plus half the summed squares, starting at theta.

    `columns` is columns × rows, without the ones. Rounding may leave the result short of exact.
    """
    squares = np.einsum("ij,ij->i", columns, columns)
    is_free = penalty.free[:-1] & (squares > 0)
    residuals = core.combine_columns(columns, theta) - target
    lassos, ridges = (strengths[:-1] for strengths in penalty.strengths())
    thresholds = -np.inf if penalty.positive else -lassos, lassos
    for share in _PROXIMAL_SHARES:
        is_last = share * squares.mean() < ridges[is_free].min(initial=np.inf)
        proximal = squares * (0 if is_last else share)
        inverses = 1 / np.where(is_free, ridges + proximal, np.inf)
        shrink = partial(_soft_threshold, thresholds, inverses)
        correlations = proximal * theta - core.column_products(columns, residuals)
        theta = shrink(correlations)
        gradient = residuals + target - core.combine_columns(columns, theta)
        enough = 1e-13 * np.abs(target).max() if is_last else 0.03 * np.abs(gradient).max()
        for _ in range(_MAX_STEPS):
            if np.abs(gradient).max() <= enough:
                break
            step, signs = -gradient, np.sign(theta)
            if len(active := np.flatnonzero(theta)):
                products = design.products_of_lines(columns[active], inverses[active])
                step = solve_factored(factor_matrix(products, 1.0)[0], step)
            moves = core.column_products(columns, step)
            fraction = _search_line(shrink, correlations, moves, step, gradient)
            correlations -= fraction * moves
            residuals += fraction * step
            theta = shrink(correlations)
            if fraction == 1 and np.array_equal(signs, np.sign(theta)):
                break  # the function was quadratic all the way
            gradient = residuals + target - core.combine_columns(columns, theta)
        if is_last:
            break
    return theta


def _soft_threshold(
    thresholds: tuple, inverses: np.ndarray, correlations: np.ndarray
) -> np.ndarray:
    """Return the coefficients, given each column's correlation with the negated residuals."""
    return inverses * (correlations - correlations.clip(*thresholds))


def _search_line(
    shrink: Callable[[np.ndarray], np.ndarray],
    correlations: np.ndarray,
    moves: np.ndarray,
    step: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Return the fraction of the step at which the slope, which only rises, is about zero."""
    first, length = core.inner_product(step, gradient), core.inner_product(step, step)
    start = shrink(correlations)
    low, high, fraction = 0.0, 1.0, 1.0
    for _ in range(_MAX_STEPS):
        change = shrink(correlations - fraction * moves) - start
        slope = first + fraction * length - core.inner_product(moves, change)
        if abs(slope) <= -0.1 * first or (slope < 0 and fraction == 1):
            break
        low, high = (fraction, high) if slope < 0 else (low, fraction)
        fraction = (low + high) / 2
    return fraction

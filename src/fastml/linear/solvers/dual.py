"""The elastic net on more columns than rows, by Newton steps on its residuals.

With any ridge term, the residuals determine the coefficients, and minimise a smooth convex
function. A weak ridge makes that function hard, so at first a pull to the last solution adds to it.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fastml._dispatch import core
from fastml.linear.design import Design
from fastml.linear.solvers.factor import factor_matrix, solve

if TYPE_CHECKING:
    from fastml._core import LinearPenalty

_PULLS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)  # as shares of each column's own curvature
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
    for pull in _PULLS:
        is_last = pull * squares.mean() < penalty.l2
        pulls = squares * (0 if is_last else pull)
        gains = 1 / np.where(is_free, penalty.l2 + pulls, np.inf)
        respond = partial(_respond, penalty, gains)
        pushes = pulls * theta - core.column_products(columns, residuals)
        theta = respond(pushes)
        gradient = residuals + target - core.combine_columns(columns, theta)
        enough = 1e-13 * np.abs(target).max() if is_last else 0.03 * np.abs(gradient).max()
        for _ in range(_MAX_STEPS):
            if np.abs(gradient).max() <= enough:
                break
            step, signs = -gradient, np.sign(theta)
            if len(active := np.flatnonzero(theta)):
                products = design.products_of_lines(columns[active], gains[active])
                step = solve(factor_matrix(products, 1.0)[0], step)
            moves = core.column_products(columns, step)
            fraction = _search_line(respond, pushes, moves, step, gradient)
            pushes -= fraction * moves
            residuals += fraction * step
            theta = respond(pushes)
            if fraction == 1 and np.array_equal(signs, np.sign(theta)):
                break  # the function was quadratic all the way
            gradient = residuals + target - core.combine_columns(columns, theta)
        if is_last:
            break
    return theta


def _respond(penalty: "LinearPenalty", gains: np.ndarray, pushes: np.ndarray) -> np.ndarray:
    """Return the coefficients: each yields to the part of its push that the L1 term leaves."""
    return gains * (pushes - pushes.clip(-np.inf if penalty.positive else -penalty.l1, penalty.l1))


def _search_line(
    respond: Callable[[np.ndarray], np.ndarray],
    pushes: np.ndarray,
    moves: np.ndarray,
    step: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Return the fraction of the step at which the slope, which only rises, is about zero."""
    first, length = core.inner_product(step, gradient), core.inner_product(step, step)
    start = respond(pushes)
    low, high, fraction = 0.0, 1.0, 1.0
    for _ in range(_MAX_STEPS):
        change = respond(pushes - fraction * moves) - start
        slope = first + fraction * length - core.inner_product(moves, change)
        if abs(slope) <= -0.1 * first or (slope < 0 and fraction == 1):
            break
        low, high = (fraction, high) if slope < 0 else (low, fraction)
        fraction = (low + high) / 2
    return fraction

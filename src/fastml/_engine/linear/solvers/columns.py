"""Squared loss with an L1 penalty or bounds, on a working set of dense columns and few rows.

Coordinate sweeps come first. If more coefficients than rows are in play, semismooth Newton steps on
the dual follow: with any ridge term, the residuals determine the coefficients, and minimise a
smooth convex function. A weak ridge makes that hard, so at first a proximal term adds to it.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.factor import factor_matrix, solve_factored
from fastml._engine.linear.losses import SquaredLoss
from fastml._engine.linear.passes import Objective
from fastml._engine.linear.problem import Problem, Result
from fastml._engine.linear.solvers.working_set import solve_on_gram, sweep_tolerance

if TYPE_CHECKING:
    from fastml._core import LinearPenalty

# Below this, the Gram matrix costs less than the sweeps would.
_FEWEST_COLUMNS = 150
_COLUMNS_PER_SWEEP = 12
_PROXIMAL_SHARES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)  # of each column's own curvature
_MAX_STEPS = 30


def solve_on_columns(
    problem: Problem, objective: Objective, theta: np.ndarray, first: tuple[float, np.ndarray]
) -> Result:
    """Sweep for as long as a Gram matrix would take, and only then turn to one.

    It is a `SubsetSolver`.
    """
    design, settings = objective.passes, problem.settings
    if problem.size < _FEWEST_COLUMNS:
        return solve_on_gram(problem, objective, theta, first)
    assert isinstance(design, Design) and isinstance(objective.loss, SquaredLoss)
    columns, target = design.weighted_columns(problem.centre, objective.loss.origin)
    # The sums below are not divided by the weight, so the penalty is multiplied by it.
    summed = problem.with_penalty(objective.weight, problem.penalty.free)
    budget = min(problem.size // _COLUMNS_PER_SWEEP, settings.max_iter or problem.size)

    def sweep(most: int) -> tuple[int, bool]:
        residuals = core.combine_columns(columns, theta) - target
        tolerance = sweep_tolerance(settings)
        return core.sweep_columns(columns, residuals, theta, summed.penalty, tolerance, most)

    n_sweeps, converged = sweep(budget)
    if not converged and np.count_nonzero(theta) > design.length:
        theta[:-1] = solve_dual(
            summed.penalty, design, columns[:-1], target - theta[-1] * columns[-1], theta[:-1]
        )
        converged = sweep(2)[1]
    if converged:
        return Result(theta, n_sweeps, True)
    return solve_on_gram(problem, objective, theta, objective.evaluate(theta))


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
                turned = design.of_lines(columns[active], inverses[active])
                products = turned.products(np.zeros(design.length + 1))[:-1, :-1]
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

"""L-BFGS for many parameters, preconditioned by as much of the Hessian as is affordable.

With an L1 penalty or bounds, each step stays within one orthant (OWL-QN).
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.factor import DEPENDENT_SHARE, solve_factored
from fastml._engine.linear.passes import Objective
from fastml._engine.linear.problem import Problem, Result, select_penalty
from fastml._engine.linear.solvers.newton import is_enough_descent

if TYPE_CHECKING:
    from fastml._core import LinearPenalty

Preconditioner = Callable[[np.ndarray], np.ndarray]

_MAX_BLOCK_CELLS = 2**25
# Blocks that cost more passes than this lose to the plain diagonal.
_MAX_BLOCK_PASSES = 150
# A class that is predicted perfectly has no curvature, so each borrows this share of the mean.
_BORROWED = 1e-3
# Rows with under this share of the mean curvature are most rows, yet hardly change a block.
_NEGLIGIBLE = 0.02


class _Point(NamedTuple):
    theta: np.ndarray
    loss: float
    gradient: np.ndarray  # of the loss
    value: float  # with the penalty


def _evaluate(problem: Problem, objective: Objective, theta: np.ndarray) -> _Point:
    loss, gradient = objective.evaluate(theta)
    return _Point(theta, loss, gradient, loss + problem.penalty.value(theta))


def _block_cost(problem: Problem, objective: Objective) -> tuple[float, int]:
    """Return the cost in passes of factoring each class's Hessian, and the stride to use."""
    passes, size, n_outputs = objective.passes, problem.size, problem.n_outputs
    stride = 1 if passes.layout.n_sparse else max(1, passes.n_rows // max(30 * size, 8000))
    n_entries = passes.row_cost - (size - passes.layout.n_sparse)
    row = (passes.row_cost + 8) ** 2 + 60 * n_entries**2
    block = passes.n_rows / stride * row + size**3 / 3 + 500 * size**2
    one_pass = passes.n_rows * (passes.row_cost + 4 * n_entries + 8) * (18 + 4 * n_outputs)
    return n_outputs * block / (one_pass + 1500 * size * n_outputs + 5e6), stride


def _diagonal(objective: Objective, penalty: "LinearPenalty", theta: np.ndarray) -> Preconditioner:
    diagonal = objective.hessian_diagonal(theta)
    table = diagonal.reshape(-1, objective.loss.n_outputs)
    table += _BORROWED * table.mean(axis=1, keepdims=True)
    diagonal += penalty.strengths()[1]
    inverse = 1 / np.where(penalty.free & (diagonal > 0), diagonal, np.inf)
    return lambda vector: inverse * vector


def _factor_blocks(blocks: np.ndarray, penalty: "LinearPenalty", n_outputs: int) -> Preconditioner:
    """Factor, in place, a block for each class or one for all."""
    # A little of the diagonal keeps columns that are dependent in a sample from being frozen.
    np.einsum("kii->ki", blocks)[:] *= 1 + 1e-8
    for output, block in enumerate(blocks):
        own = select_penalty(penalty, np.arange(output, penalty.size, n_outputs), 1)
        block[:] = own.factor(block, DEPENDENT_SHARE)[0]
    uppers = blocks.reshape(-1, blocks.shape[2])
    return lambda vector: solve_factored(uppers, vector.reshape(-1, n_outputs).T).T.ravel()


def _blocks(objective: Objective, penalty: "LinearPenalty", theta: np.ndarray) -> Preconditioner:
    n_outputs = objective.loss.n_outputs
    if n_outputs == 1:
        return _factor_blocks(objective.hessian(theta), penalty, 1)
    blocks = objective.hessian(theta, by_class=True, negligible=_NEGLIGIBLE)
    # The rows left out may be all that a rare column has.
    np.einsum("kii->ik", blocks)[:] = objective.hessian_diagonal(theta).reshape(-1, n_outputs)
    blocks += _BORROWED * blocks.mean(axis=0)
    return _factor_blocks(blocks, penalty, n_outputs)


def _shared_block(objective: Objective, penalty: "LinearPenalty") -> Preconditioner:
    """At the start all rows have one curvature, so the columns' products serve every class."""
    products = objective.bare().hessian(np.zeros(len(objective.centre)))
    return _factor_blocks(products / objective.loss.n_outputs, penalty, objective.loss.n_outputs)


def _within_class_contrasts(inner: Preconditioner, n_outputs: int) -> Preconditioner:
    """Keep steps from adding the same to every class, which the loss cannot see."""

    def apply(vector: np.ndarray) -> np.ndarray:
        table = inner(vector).reshape(-1, n_outputs)
        table -= np.einsum("ij->i", table)[:, None] / n_outputs
        return table.ravel()

    return apply


def _search_line(
    problem: Problem,
    objective: Objective,
    start: _Point,
    direction: np.ndarray,
    subgradient: np.ndarray,
) -> tuple[_Point, float] | None:
    """Return a lower point and the fraction of the step that reached it, if there is one."""
    fraction = 1.0
    while fraction > 1e-12:
        theta = problem.penalty.step_within_orthant(start.theta, direction, fraction, subgradient)
        step = theta - start.theta
        expected = -core.inner_product(subgradient, step)
        if expected > 0:
            trial = _evaluate(problem, objective, theta)
            gradients = start.gradient, trial.gradient
            rounding = problem.settings.rounding
            if is_enough_descent(start.value, trial.value, expected, rounding, step, *gradients):
                return trial, fraction
        fraction *= 0.4 if fraction > 0.1 else 0.1
    return None


def quasi_newton(problem: Problem, objective: Objective, theta: np.ndarray) -> Result:
    """Minimise from theta, until the estimated error is within the tolerance."""
    settings, penalty, n_outputs = problem.settings, problem.penalty, problem.n_outputs
    scales = problem.scales()
    scales[-n_outputs:] = 0.01  # a large intercept must not hide the error of small coefficients
    tol = settings.tolerance(1e-5)
    cost, stride = _block_cost(problem, objective)
    has_blocks = (
        penalty.is_smooth
        and cost < _MAX_BLOCK_PASSES
        and n_outputs * problem.size**2 < _MAX_BLOCK_CELLS
    )
    depth = 10 if len(theta) > 50_000 else 24
    memory = core.LbfgsMemory(len(theta), depth)
    point = _evaluate(problem, objective, theta)
    # The curvature changes most at first, so preconditioners last longer and longer.
    precondition: Preconditioner = np.array
    renewal, restart, changes = 0, 0, []
    max_iter = settings.max_iter or 20_000
    for n_iter in range(max_iter):
        if n_iter >= renewal:
            if has_blocks and n_iter == 0 and n_outputs > 1:
                precondition = _shared_block(objective.sample(stride), penalty)
                renewal = min(max(4, int(cost)), 64)
            elif has_blocks and (n_iter > 0 or cost < 10):
                # A long search can afford more rows, and may be long because rare ones were missed.
                thinned = min(stride, math.ceil(2 * cost * stride / (n_iter + 1)))
                precondition = _blocks(objective.sample(thinned), penalty, point.theta)
                renewal = n_iter + max(2, int(cost), n_iter // 2)
            else:
                precondition = _diagonal(objective, penalty, point.theta)
                renewal = n_iter + max(4, int(cost / 2) if has_blocks else n_iter)
            if n_outputs > 1 and penalty.is_smooth:
                precondition = _within_class_contrasts(precondition, n_outputs)
        subgradient = penalty.subgradient(point.theta, point.gradient)
        if not penalty.is_smooth:
            memory.restrict((point.theta != 0) | (subgradient != 0))
        direction = memory.direction(subgradient, precondition)
        expected = -core.inner_product(subgradient, direction) / objective.loss.unit(point.value)
        found = _search_line(problem, objective, point, direction, subgradient)
        if found is None:
            if restart == n_iter:  # rounding hides any further gain
                change = core.relative_change(point.theta, point.theta + direction, scales)
                return Result(point.theta, n_iter + 1, expected < 1e-9 or change <= tol, point.loss)
            memory = core.LbfgsMemory(len(theta), depth)
            renewal = restart = n_iter + 1
            continue
        trial, fraction = found
        memory.remember(trial.theta - point.theta, trial.gradient, point.gradient, penalty)
        changes.append(core.relative_change(point.theta, trial.theta, scales) / fraction)
        point = trial

        is_separable = objective.loss.may_be_unbounded and objective.loss.is_zero_at_infinity
        if is_separable and penalty.is_zero and point.loss < 1e-9:
            return Result(point.theta, n_iter + 1, True, point.loss, is_unbounded=True)
        # The last fifth of the steps went at least about as far as all later ones would.
        if n_iter > 1 and sum(changes[-max(2, n_iter // 5) :]) <= tol:
            return Result(point.theta, n_iter + 1, True, point.loss)
    return Result(point.theta, max_iter, False, point.loss)

"""L-BFGS for many parameters, preconditioned by as much of the Hessian as is affordable.

With an L1 penalty or bounds, each step stays within one orthant.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from fastml._dispatch import core
from fastml.linear.passes import Objective
from fastml.linear.solvers.factor import DEPENDENT_SHARE, solve
from fastml.linear.solvers.newton import is_enough_descent, loss_unit
from fastml.linear.solvers.problem import Problem, Result

if TYPE_CHECKING:
    from fastml._core import LinearPenalty

Preconditioner = Callable[[np.ndarray], np.ndarray]

_MAX_BLOCK_CELLS = 2**25
# Blocks that cost more passes than this lose to the plain diagonal.
_MAX_BLOCK_PASSES = 150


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
    diagonal[: penalty.n_penalised] += penalty.l2
    return (1 / np.where(penalty.free & (diagonal > 0), diagonal, np.inf)).__mul__


def _blocks(objective: Objective, penalty: "LinearPenalty", theta: np.ndarray) -> Preconditioner:
    n_outputs = objective.loss.n_outputs
    factors = []
    for output, block in enumerate(objective.hessian(theta, by_class=True)):
        # A little of the diagonal keeps columns that are dependent in a sample from being frozen.
        block[np.diag_indices_from(block)] *= 1 + 1e-8
        free = np.ascontiguousarray(penalty.free[output::n_outputs])
        own = core.LinearPenalty(0, penalty.l2, False, free)
        factors.append(own.factor(block, DEPENDENT_SHARE)[0])

    def apply(vector: np.ndarray) -> np.ndarray:
        parts = vector.reshape(-1, n_outputs).T
        return np.array(list(map(solve, factors, parts))).T.ravel()

    return apply


def _within_class_contrasts(inner: Preconditioner, n_outputs: int) -> Preconditioner:
    """Keep steps from adding the same to every class, which the loss cannot see."""

    def apply(vector: np.ndarray) -> np.ndarray:
        table = inner(vector).reshape(-1, n_outputs)
        table -= np.einsum("ij->i", table)[:, None] / n_outputs
        return table.ravel()

    return apply


def quasi_newton(
    problem: Problem, objective: Objective, penalty: "LinearPenalty", theta: np.ndarray
) -> Result:
    """Minimise from theta, until the estimated error is within the tolerance."""
    settings, n_outputs, scales = problem.settings, problem.n_outputs, problem.scales()
    tol = 1e-5 if settings.tol is None else settings.tol
    cost, stride = _block_cost(problem, objective)
    has_blocks = (
        penalty.is_smooth
        and cost < _MAX_BLOCK_PASSES
        and n_outputs * problem.size**2 < _MAX_BLOCK_CELLS
    )
    memory = core.CurvatureMemory(len(theta), 10 if len(theta) > 50_000 else 24)
    loss, gradient = objective.evaluate(theta)
    value = loss + penalty.value(theta)
    steepest = penalty.subgradient(theta, gradient)
    # The curvature changes most at first, so preconditioners last longer and longer.
    precondition: Preconditioner = np.array
    renewal, changes = 0, []
    max_iter = settings.max_iter or 20_000
    for n_iter in range(max_iter):
        if n_iter >= renewal:
            if has_blocks and (n_iter > 0 or cost < 10):
                precondition = _blocks(objective.sample(stride), penalty, theta)
                renewal = n_iter + max(2, int(cost), n_iter // 2)
            else:
                precondition = _diagonal(objective, penalty, theta)
                renewal = n_iter + max(4, int(cost / 2) if has_blocks else n_iter)
            if n_outputs > 1 and penalty.is_smooth:
                precondition = _within_class_contrasts(precondition, n_outputs)
        if not penalty.is_smooth:
            memory.restrict((theta != 0) | (steepest != 0))
        direction = memory.direction(steepest, precondition)

        fraction = 1.0
        while True:
            trial = penalty.step_within_orthant(theta, direction, fraction, steepest)
            step = trial - theta
            decrease = -core.inner_product(steepest, step)
            trial_loss, trial_gradient = objective.evaluate(trial)
            trial_value = trial_loss + penalty.value(trial)
            if decrease > 0 and is_enough_descent(
                value, trial_value, decrease, step, gradient, trial_gradient
            ):
                break
            fraction *= 0.4 if fraction > 0.1 else 0.1
            if fraction < 1e-12:
                expected = -core.inner_product(steepest, direction)
                is_flat = expected <= 1e-9 * loss_unit(objective, value)
                is_flat |= core.relative_change(theta, theta + direction, scales) <= tol
                return Result(theta, max(n_iter, 1), is_flat, loss)
        memory.remember(step, trial_gradient, gradient, penalty)
        changes.append(core.relative_change(theta, trial, scales) / fraction)
        theta, loss, gradient, value = trial, trial_loss, trial_gradient, trial_value
        steepest = penalty.subgradient(theta, gradient)

        if objective.loss.n_classes and settings.is_unpenalised and loss < 1e-9:
            return Result(theta, n_iter + 1, True, loss, is_unbounded=True)
        # The last fifth of the steps went at least about as far as all later ones would.
        if n_iter > 1 and sum(changes[-max(2, n_iter // 5) :]) <= tol:
            return Result(theta, n_iter + 1, True, loss)
    return Result(theta, max_iter, False, loss)

"""Choose a solver for a loss that is not quadratic."""

import numpy as np

from fastml._engine.linear.passes import Objective, Passes
from fastml._engine.linear.problem import Problem, Result
from fastml._engine.linear.solvers.descent import descend
from fastml._engine.linear.solvers.newton import newton, sample_stride
from fastml._engine.linear.solvers.quasi_newton import quasi_newton
from fastml._engine.linear.solvers.working_set import working_sets

# The most parameters for which Newton's method is the first choice, and for which it is possible.
NEWTON_SIZE = 160
MAX_HESSIAN_SIZE = 2500
_MAX_SPARSE_WORKING_SET = 400
_SHORT_ROW = 32  # values


def minimise(
    problem: Problem, objective: Objective, theta: np.ndarray, start_loss: float | None = None
) -> Result:
    """Minimise from theta. Given the loss there, a fit to a sample may replace it as the start."""
    penalty, size = problem.penalty, len(theta)
    if problem.settings.is_descent:
        return descend(problem, objective, theta)
    is_large = size > NEWTON_SIZE and not _is_mostly_levels(objective.passes, problem)
    if is_large and not penalty.is_smooth:
        # OWL-QN is slow on correlated columns, which sparse ones seldom are.
        is_sparse = objective.passes.row_cost < problem.size / 20
        limit = _MAX_SPARSE_WORKING_SET if is_sparse else MAX_HESSIAN_SIZE
        return working_sets(problem, objective, theta, _newton, limit)
    if is_large:
        result = quasi_newton(problem, objective, theta)
        needs_hessian = objective.loss.is_likelihood and penalty.is_zero
        if not needs_hessian or size > MAX_HESSIAN_SIZE or result.is_unbounded:
            return result
        last = newton(problem, objective, result.theta)
        return last._replace(n_iter=result.n_iter + last.n_iter)

    stride, first = sample_stride(objective, size), None
    if stride > 1 and start_loss is not None:
        rough = newton(problem, objective.sample(stride), theta, 0.03, 8).theta
        at_rough = objective.evaluate(rough)
        if at_rough[0] + penalty.value(rough) < start_loss:
            theta, first = rough, at_rough
    return _newton(problem, objective, theta, first)


def _is_mostly_levels(passes: Passes, problem: Problem) -> bool:
    """Tell whether a Hessian and its factor cost only a few passes, as rows have few values."""
    is_short = passes.layout.categories is not None and passes.row_cost <= _SHORT_ROW
    return (
        is_short
        and problem.n_outputs == 1
        and problem.size**3 < 200 * passes.n_rows * passes.row_cost
    )


def _newton(
    problem: Problem,
    objective: Objective,
    theta: np.ndarray,
    first: tuple[float, np.ndarray] | None,
) -> Result:
    # A Hessian may cost about half a pass.
    stride = min(sample_stride(objective, len(theta)), 2 + len(theta) * problem.n_outputs // 8)
    return newton(problem, objective, theta, stride=stride, first=first)

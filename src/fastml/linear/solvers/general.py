"""Choose a solver for a loss that is not quadratic, and fit the log loss."""

import math
from typing import TYPE_CHECKING

import numpy as np

from fastml._dispatch import core
from fastml._scikit_learn import warn_convergence
from fastml.linear.encoding import Encoding
from fastml.linear.passes import Moments, Objective, Passes, find_moments
from fastml.linear.solvers.descent import descend
from fastml.linear.solvers.factor import DEPENDENT_SHARE, shorten
from fastml.linear.solvers.newton import newton, sample_stride
from fastml.linear.solvers.problem import Problem, Result, Settings, Solution
from fastml.linear.solvers.quasi_newton import quasi_newton

if TYPE_CHECKING:
    from fastml._core import LinearPenalty

# The most parameters for which Newton's method is the first choice, and for which it is possible.
_NEWTON_SIZE = 160
_MAX_HESSIAN_SIZE = 2500


def measure(passes: Passes, settings: Settings, *, covariances: bool) -> tuple[Passes, Moments]:
    """Return the rows, with gaps filled if that is asked, and their moments."""
    if settings.impute:
        # A view that claims to be filled does not blame gaps for a fault.
        nothing = np.full(passes.layout.n_columns, np.nan)
        present = find_moments(passes.filled(nothing), covariances=False, skip_gaps=True)
        passes = passes.filled(present.means)
        if not covariances:
            return passes, present
    return passes, find_moments(passes, covariances=covariances)


def warn_unless_converged(converged: bool, n_iter: int, settings: Settings) -> None:
    """Warn that a solver ran out of iterations."""
    if not converged:
        advice = ', or use solver="auto"' if settings.solver in ("gd", "sgd") else ""
        warn_convergence(
            f"the solver did not converge in {n_iter} iterations; raise max_iter or tol{advice}"
        )


def minimise(
    problem: Problem,
    objective: Objective,
    penalty: "LinearPenalty",
    theta: np.ndarray,
    start_loss: float | None = None,
) -> Result:
    """Minimise from theta. Given the loss there, a fit to a sample may replace it as the start."""
    settings, size, passes = problem.settings, len(theta), objective.passes
    if settings.solver in ("gd", "sgd"):
        return descend(problem, objective, penalty, theta)
    tol = settings.tol if settings.tol is not None else 1e-4 if objective.loss.n_classes else 1e-7
    max_iter = settings.max_iter or 300
    is_dense = passes.row_cost > problem.size / 4
    # Orthant steps are slow on correlated columns, so L1 keeps to Newton's method for longer.
    if size > (_NEWTON_SIZE if penalty.is_smooth else 1000 if is_dense else 500):
        result = quasi_newton(problem, objective, penalty, theta)
        needs_hessian = objective.loss.n_classes and settings.is_unpenalised
        if not needs_hessian or size > _MAX_HESSIAN_SIZE or result.is_unbounded:
            return result
        last = newton(problem, objective, _anchored(problem), result.theta, tol, max_iter)
        return last._replace(n_iter=result.n_iter + last.n_iter)

    if problem.n_outputs > 1:
        penalty = _anchored(problem)
    stride, first = sample_stride(objective, size), None
    if stride > 1 and start_loss is not None:
        rough = newton(problem, objective.sample(stride), penalty, theta, 0.03, 8).theta
        first = objective.evaluate(rough)
        if first[0] + penalty.value(rough) < start_loss:
            theta = rough
        else:
            first = None
    # A Hessian may cost about half a pass.
    stride = min(stride, 2 + size * problem.n_outputs // 8)
    return newton(problem, objective, penalty, theta, tol, max_iter, stride=stride, first=first)


def _anchored(problem: Problem) -> "LinearPenalty":
    """Hold the first class still, wherever adding the same to all classes changes nothing."""
    penalty, n_outputs = problem.penalty, problem.n_outputs
    if n_outputs == 1:
        return penalty
    free = penalty.free.copy()
    free[0 if problem.settings.is_unpenalised else -n_outputs :: n_outputs] = False
    return core.LinearPenalty(penalty.l1, penalty.l2, penalty.positive, free, n_outputs)


def fit_logistic(
    passes: Passes,
    encoding: Encoding,
    settings: Settings,
    class_totals: list[float],
    start: np.ndarray | None = None,
) -> Solution:
    """Minimise the log loss. `class_totals` is each class's weight; `start` is like the result."""
    loss = core.LinearLoss(len(class_totals))
    passes, moments = measure(passes, settings, covariances=False)
    n_outputs = loss.n_outputs
    problem = Problem(settings, encoding, passes.layout, moments, n_outputs)
    objective = Objective(passes, loss, problem.centre, moments.weight)
    theta, start_loss = np.zeros(problem.size * n_outputs), None
    if start is not None:
        start = start * problem.penalty.free[::n_outputs]
        start[:, -1] += np.einsum("ij,j", start, problem.centre)
        theta = start.T.ravel()
    elif settings.solver == "auto":
        start_loss = math.log(len(class_totals))
        if settings.fit_intercept:
            shares = [max(total / moments.weight, 1e-30) for total in class_totals]
            theta[-n_outputs:] = [math.log(share / shares[0]) for share in shares[-n_outputs:]]
            start_loss = -sum(share * math.log(share) for share in shares)
    result = minimise(problem, objective, problem.penalty, theta, start_loss)

    theta, factor = result.theta, None
    if settings.is_unpenalised and len(theta) <= _MAX_HESSIAN_SIZE:
        hessian = objective.hessian(theta)[0] if result.hessian is None else result.hessian
        factor, n_skipped = _anchored(problem).factor(hessian, DEPENDENT_SHARE)
        if result.is_unbounded or _is_separable(problem, objective, result, factor, n_skipped):
            result = result._replace(is_unbounded=True)
        elif n_skipped and result.converged:
            table = theta.reshape(-1, n_outputs)
            theta = shorten((table - table[:, :1] * (n_outputs > 1)).reshape(1, -1), factor)[0]
    if result.is_unbounded:
        warn_convergence(
            "the classes are separable, wholly or in part, so without a penalty some coefficients "
            "grow without limit; use a finite C"
        )
    else:
        warn_unless_converged(result.converged, result.n_iter, settings)
    thetas = problem.uncentre(np.ascontiguousarray(theta.reshape(-1, n_outputs).T))
    if n_outputs > 1:
        # With L1 the penalty has chosen what the classes have in common; otherwise it is zero.
        common = slice(None) if settings.is_smooth else slice(-1, None)
        thetas[:, common] -= thetas[:, common].mean(axis=0)
    return Solution(problem, thetas, [result.loss], result.n_iter, result.history, factor)


def _is_separable(
    problem: Problem, objective: Objective, result: Result, factor: np.ndarray, n_skipped: int
) -> bool:
    """Look for a way to infinity that the solver was too slow or too quick to notice."""
    anchored = _anchored(problem)
    if problem.settings.solver != "auto" and not result.converged:
        return newton(problem, objective, anchored, result.theta, 1e-4, 100).is_unbounded
    if not n_skipped and len(factor) <= _NEWTON_SIZE:
        return False
    if not (factor.diagonal() < 1e-4 * problem.scales())[anchored.free].any():
        return False
    # Separation flattens a direction that has curvature when all classes are equally likely.
    plain = anchored.factor(objective.hessian(np.zeros(len(factor)))[0], DEPENDENT_SHARE)[0]
    return bool((factor.diagonal() < 1e-4 * plain.diagonal()).any())

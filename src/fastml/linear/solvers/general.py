"""Choose a solver for a loss that is not quadratic, and fit the log loss."""

import math
from dataclasses import replace

import numpy as np

from fastml._dispatch import core
from fastml._scikit_learn import warn_convergence
from fastml.linear.encoding import Encoding
from fastml.linear.passes import Moments, Objective, Passes, find_moments
from fastml.linear.solvers.descent import descend
from fastml.linear.solvers.factor import factor_matrix, shorten, solve
from fastml.linear.solvers.newton import newton, sample_stride
from fastml.linear.solvers.problem import Problem, Result, Settings, Solution
from fastml.linear.solvers.quasi_newton import quasi_newton
from fastml.linear.solvers.working_set import working_sets

# The most parameters for which Newton's method is the first choice, and for which it is possible.
_NEWTON_SIZE = 160
_MAX_HESSIAN_SIZE = 2500
_MAX_SPARSE_WORKING_SET = 400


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


def warn_of_trouble(solution: Solution) -> None:
    """Warn if there is no optimum, or if the solver did not reach it."""
    if solution.unbounded is not None:
        warn_convergence(
            "the classes are separable, wholly or in part, so without a penalty some coefficients "
            "grow without limit; use a finite C"
        )
    elif not solution.converged:
        is_descent = solution.problem.settings.solver in ("gd", "sgd")
        warn_convergence(
            f"the solver did not converge in {solution.n_iter} iterations; raise max_iter or tol"
            + (', or use solver="auto"' if is_descent else "")
        )


def minimise(
    problem: Problem, objective: Objective, theta: np.ndarray, start_loss: float | None = None
) -> Result:
    """Minimise from theta. Given the loss there, a fit to a sample may replace it as the start."""
    settings, size = problem.settings, len(theta)
    if settings.solver in ("gd", "sgd"):
        return descend(problem, objective, theta)
    if size > _NEWTON_SIZE and not settings.is_smooth:
        # Orthant steps are slow on correlated columns, which sparse ones seldom are.
        is_sparse = objective.passes.row_cost < problem.size / 20
        limit = _MAX_SPARSE_WORKING_SET if is_sparse else _MAX_HESSIAN_SIZE
        return working_sets(problem, objective, theta, _newton, limit)
    if size > _NEWTON_SIZE:
        result = quasi_newton(problem, objective, theta)
        needs_hessian = objective.loss.n_classes and settings.is_unpenalised
        if not needs_hessian or size > _MAX_HESSIAN_SIZE or result.is_unbounded:
            return result
        last = newton(problem.anchored(), objective, result.theta, *_limits(problem, objective))
        return last._replace(n_iter=result.n_iter + last.n_iter)

    stride, first = sample_stride(objective, size), None
    if stride > 1 and start_loss is not None:
        rough = newton(problem.anchored(), objective.sample(stride), theta, 0.03, 8).theta
        at_rough = objective.evaluate(rough)
        if at_rough[0] + problem.penalty.value(rough) < start_loss:
            theta, first = rough, at_rough
    return _newton(problem, objective, theta, first)


def _limits(problem: Problem, objective: Objective) -> tuple[float, int]:
    """Return Newton's tolerance and most steps. Its last step lands far inside the tolerance."""
    default = 1e-4 if objective.loss.n_classes else 1e-7
    settings = problem.settings
    return settings.tolerance(default), settings.max_iter or 300


def _newton(
    problem: Problem,
    objective: Objective,
    theta: np.ndarray,
    first: tuple[float, np.ndarray] | None,
) -> Result:
    # A Hessian may cost about half a pass.
    stride = min(sample_stride(objective, len(theta)), 2 + len(theta) * problem.n_outputs // 8)
    limits = _limits(problem, objective)
    return newton(problem.anchored(), objective, theta, *limits, stride=stride, first=first)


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
    n_outputs, layout = loss.n_outputs, passes.layout
    problem = Problem(settings, encoding, layout, moments, n_outputs)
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
    result = minimise(problem, objective, theta, start_loss)

    if not settings.standardize and settings.fit_intercept:  # inference is about the means
        problem = Problem(replace(settings, standardize=True), encoding, layout, moments, n_outputs)
        objective = Objective(passes, loss, problem.centre, moments.weight)
        table = result.theta.reshape(-1, n_outputs)
        table[-1] += np.einsum("j,jk", problem.centre, table)
    theta, factor, limit, unbounded = result.theta, None, result, None
    if settings.is_unpenalised and len(theta) <= _MAX_HESSIAN_SIZE:
        hessian = objective.hessian(theta)[0] if result.hessian is None else result.hessian
        factor, n_skipped = problem.factor(hessian)
        if settings.solver != "auto" or not result.converged:
            limit = newton(problem.anchored(), objective, theta, 1e-4, 100)
        if limit.is_unbounded or _is_separable(problem, objective, factor, n_skipped):
            unbounded, factor = _find_unbounded(problem, objective, limit)
        elif n_skipped and result.converged:
            table = theta.reshape(-1, n_outputs)
            theta = shorten((table - table[:, :1] * (n_outputs > 1)).reshape(1, -1), factor)[0]
    elif result.is_unbounded:
        unbounded = np.ones((n_outputs, problem.size), bool)
    thetas = problem.uncentre(np.ascontiguousarray(theta.reshape(-1, n_outputs).T))
    if n_outputs > 1:
        # With L1 the penalty has chosen what the classes have in common; otherwise it is zero.
        common = slice(None) if settings.is_smooth else slice(-1, None)
        thetas[:, common] -= thetas[:, common].mean(axis=0)
    return Solution(
        problem,
        thetas,
        [result.loss],
        result.n_iter,
        result.history,
        factor,
        converged=result.converged,
        shortfalls=[2 * max(result.loss - limit.loss, 0)],
        unbounded=unbounded,
    )


def _is_separable(
    problem: Problem, objective: Objective, factor: np.ndarray, n_skipped: int
) -> bool:
    """Look for a way to infinity that the solver was too quick to notice."""
    anchored = problem.anchored().penalty
    if not n_skipped and len(factor) <= _NEWTON_SIZE:
        return False
    if not (factor.diagonal() < 1e-4 * problem.scales())[anchored.free].any():
        return False
    # Separation flattens a direction that has curvature when all classes are equally likely.
    plain = problem.factor(objective.hessian(np.zeros(len(factor)))[0])[0]
    return bool((factor.diagonal() < 1e-4 * plain.diagonal()).any())


def _find_unbounded(
    problem: Problem, objective: Objective, limit: Result
) -> tuple[np.ndarray, np.ndarray]:
    """Mark, as (outputs, size), the estimates that the rows which overlap do not determine.

    Also return a factor of the Hessian that holds for the other estimates.
    """
    theta, n_outputs = limit.theta, problem.n_outputs
    plain = problem.factor(objective.hessian(0 * theta)[0])[0]
    if limit.loss < 1e-8:  # no rows overlap
        return problem.anchored().penalty.free.reshape(-1, n_outputs).T, plain
    # In this basis, every direction has a curvature of 1 when all classes are equally likely.
    is_kept = plain.diagonal() > 0
    basis = np.eye(len(theta))[is_kept]
    core.solve_factored(plain, basis, forward=False)
    # Each further Newton step divides the curvature of the separated rows by e, and of no others.
    near = factor_matrix(basis @ objective.hessian(theta)[0] @ basis.T, 1e-10)[0]
    step = solve(near, basis @ objective.evaluate(theta)[1]) @ basis
    far = objective.hessian(theta - 10 * step)[0]
    curvatures, directions = np.linalg.eigh(basis @ far @ basis.T)
    is_flat = curvatures < 1e-7

    terms = np.eye(problem.size)
    terms[-1] -= problem.centre
    shares = (np.kron(terms, np.eye(n_outputs)) @ basis.T @ directions) ** 2
    is_unbounded = shares[:, is_flat].sum(axis=1) > 1e-8 * shares.sum(axis=1)
    roots = np.sqrt(np.where(is_flat, 1, curvatures))[:, None] * directions.T @ plain[is_kept]
    return is_unbounded.reshape(-1, n_outputs).T, problem.factor(roots.T @ roots)[0]

"""Fit a negative log-likelihood, such as the log loss, and find what has no finite estimate."""

from dataclasses import replace

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.factor import factor_matrix, shorten, solve_factored
from fastml._engine.linear.losses import Loss, SquaredLoss
from fastml._engine.linear.passes import Objective, Passes, measure
from fastml._engine.linear.problem import Penalty, Problem, Result, Settings, Solution
from fastml._engine.linear.row_space import RowSpace, suits_row_space
from fastml._engine.linear.solvers.minimise import MAX_HESSIAN_SIZE, NEWTON_SIZE, minimise
from fastml._engine.linear.solvers.newton import newton


def fit_likelihood(
    passes: Passes, loss: Loss, penalty: Penalty, start: np.ndarray | None, settings: Settings
) -> Solution:
    """Minimise the loss; `start` is like the result's thetas."""
    passes, moments = measure(passes, settings.impute, covariances=False)
    n_outputs = loss.n_outputs
    problem = Problem(penalty, settings, passes.encoding, passes.layout, moments, n_outputs)
    objective = Objective(passes, loss, problem.centre, moments.weight)
    theta, start_loss = np.zeros(problem.size * n_outputs), None
    if start is not None:
        theta = problem.centred(start).T.ravel()
    elif loss.neutral_intercept and not (settings.fit_intercept or settings.is_descent):
        # Scores of zero may be far off, so start where the columns come nearest to a constant.
        constant = SquaredLoss(origin=-loss.neutral_intercept)
        nearest = Objective(passes.for_target(None), constant, problem.centre, moments.weight)
        theta = minimise(problem, nearest, theta).theta
    elif not settings.is_descent:
        theta[-n_outputs:], start_loss = loss.null_model(settings.fit_intercept)
    elif settings.fit_intercept:
        theta[-1] = loss.neutral_intercept
    if start is None and suits_row_space(problem, passes):
        assert isinstance(passes, Design)
        space = RowSpace(problem, passes)
        sharper = replace(settings, sharpness=0.01)  # so that the steps below only confirm it
        narrow = fit_likelihood(space.design, loss, space.penalty, None, sharper)
        theta = space.widened(narrow.thetas).T.ravel()
    result = minimise(problem, objective, theta, start_loss)

    if settings.fit_intercept and not problem.is_centred:
        problem = problem.about_means()
        objective = Objective(passes, loss, problem.centre, moments.weight)
        table = result.theta.reshape(-1, n_outputs)
        table[-1] += np.einsum("j,jk", problem.centre, table)
    theta, factor, limit, unbounded = result.theta, None, result, None
    if problem.penalty.is_zero and len(theta) <= MAX_HESSIAN_SIZE:
        hessian, expected = result.hessian, loss.as_expected()
        if hessian is None or expected is not loss:
            hessian = Objective(passes, expected, problem.centre, moments.weight).hessian(theta)[0]
        factor, n_skipped = problem.factor(hessian)
        if settings.is_descent or not result.converged:
            limit = newton(problem, objective, theta, 1e-4, 100)
        if limit.is_unbounded or _is_separable(problem, objective, factor, n_skipped):
            unbounded, factor = _find_unbounded(problem, objective, limit)
            unbounded = unbounded if unbounded.any() or loss.is_zero_at_infinity else None
        if unbounded is None and n_skipped and result.converged:
            table = theta.reshape(-1, n_outputs)
            theta = shorten((table - table[:, :1] * (n_outputs > 1)).reshape(1, -1), factor)[0]
    elif result.is_unbounded:
        unbounded = np.ones((n_outputs, problem.size), bool)
    thetas = problem.uncentre(np.ascontiguousarray(theta.reshape(-1, n_outputs).T))
    if n_outputs > 1:
        # With L1 the penalty has chosen what the classes have in common; otherwise it is zero.
        common = problem.penalty.strengths()[0][::n_outputs] == 0
        thetas[:, common] -= thetas[:, common].mean(axis=0)
    return Solution(
        problem,
        thetas,
        [result.loss],
        result.n_iter,
        result.history,
        factor,
        result.converged,
        shortfalls=[2 * max(result.loss - limit.loss, 0)],
        unbounded=unbounded,
    )


def _neutral_factor(problem: Problem, objective: Objective) -> np.ndarray:
    """Factor the Hessian of a model without features."""
    theta = np.zeros(problem.size * problem.n_outputs)
    theta[-1] = objective.loss.neutral_intercept
    return problem.factor(objective.hessian(theta)[0])[0]


def _is_separable(
    problem: Problem, objective: Objective, factor: np.ndarray, n_skipped: int
) -> bool:
    """Look for a way to infinity that the solver was too quick to notice."""
    anchored = problem.anchored().penalty
    if not objective.loss.may_be_unbounded or (not n_skipped and len(factor) <= NEWTON_SIZE):
        return False
    if not (factor.diagonal() < 1e-4 * problem.scales())[anchored.free].any():
        return False
    # Separation flattens a direction that has curvature when all classes are equally likely.
    plain = _neutral_factor(problem, objective)
    return bool((factor.diagonal() < 1e-4 * plain.diagonal()).any())


def _find_unbounded(
    problem: Problem, objective: Objective, limit: Result
) -> tuple[np.ndarray, np.ndarray]:
    """Mark, as (outputs, size), the estimates that the rows which overlap do not determine.

    Also return a factor of the Hessian that holds for the other estimates.
    """
    theta, n_outputs = limit.theta, problem.n_outputs
    plain = _neutral_factor(problem, objective)
    if limit.loss < 1e-8 and objective.loss.is_zero_at_infinity:  # no rows overlap
        return problem.anchored().penalty.free.reshape(-1, n_outputs).T, plain
    # In this basis, every direction has a curvature of 1 when all classes are equally likely.
    is_kept = plain.diagonal() > 0
    basis = np.eye(len(theta))[is_kept]
    core.solve_factored(plain, basis, forward=False)
    # Each further Newton step divides the curvature of the separated rows by e, and of no others.
    near = factor_matrix(basis @ objective.hessian(theta)[0] @ basis.T, 1e-10)[0]
    step = solve_factored(near, basis @ objective.evaluate(theta)[1]) @ basis
    far = objective.hessian(theta - 10 * step)[0]
    curvatures, directions = np.linalg.eigh(basis @ far @ basis.T)
    is_flat = curvatures < 1e-7

    terms = np.eye(problem.size)
    terms[-1] -= problem.centre
    shares = (np.kron(terms, np.eye(n_outputs)) @ basis.T @ directions) ** 2
    is_unbounded = shares[:, is_flat].sum(axis=1) > 1e-8 * shares.sum(axis=1)
    roots = np.sqrt(np.where(is_flat, 1, curvatures))[:, None] * directions.T @ plain[is_kept]
    return is_unbounded.reshape(-1, n_outputs).T, problem.factor(roots.T @ roots)[0]

"""Squared loss without the whole Gram matrix, for many columns."""

import numpy as np

from fastml._dispatch import core
from fastml.linear.design import Design
from fastml.linear.passes import Objective, find_moments
from fastml.linear.solvers.factor import factor_matrix, solve
from fastml.linear.solvers.problem import MAX_GRAM_WIDTH, Problem, Result, Solution
from fastml.linear.solvers.quasi_newton import quasi_newton

_FIRST_WORKING_SET = 64
_MAX_SPARSE_WORKING_SET = 1500
SWEEP_TOLERANCE = 1e-11
MAX_SWEEPS = 100_000


def solve_by_rows(problem: Problem, design: Design) -> Solution | None:
    """Solve ridge on dense, wide data through the products of its rows; None if they are too alike.

    The coefficients are a combination of the rows, so without a penalty they are the shortest.
    """
    moments, size, l2 = problem.moments, problem.size, problem.penalty.l2
    weights = np.ones(design.length) if design.weights is None else design.weights
    roots = np.sqrt(weights / moments.weight)
    gram = design.row_products(problem.centre) * roots * roots[:, None]
    if problem.settings.fit_intercept:  # centring leaves one direction flat, and unused
        gram += gram.diagonal().mean() * np.outer(roots, roots)
    factor, n_skipped = factor_matrix(gram, l2)
    n_idle = 0 if l2 else design.length - design.n_rows
    if n_skipped > n_idle or core.flattest_curvature(factor) < 1e-11:
        return None

    assert design.targets is not None
    thetas, losses = np.zeros((design.n_targets, size)), []
    origins = problem.means[size:] * problem.settings.fit_intercept
    for theta, target, origin in zip(thetas, design.targets.T, origins, strict=True):
        residuals, duals = target - origin, np.zeros(design.length)
        for _ in range(8):
            step = solve(factor, roots * residuals - l2 * duals)
            duals += step
            # At theta = 0, the gradient is minus the weighted combination of rows by the targets.
            combined = design.with_targets((step / np.where(roots, roots, 1))[:, None])
            move = combined.gradient(core.LinearLoss(), problem.centre, np.zeros(size))[:size]
            move *= problem.penalty.free / moments.weight
            theta[:-1] -= move[:-1]
            residuals = target - origin - design.scores(problem.centre, theta)[0][:, 0]
            if np.abs(move[:-1]).max() <= 1e-7 * np.abs(theta).max():
                break
        else:
            return None
        theta[-1] = origin
        losses.append(float(((roots * residuals) ** 2).sum()))
    return Solution(problem, problem.uncentre(thetas), losses)


def conjugate_gradients(problem: Problem, objective: Objective) -> Result:
    """Solve least squares or ridge with one pass for each step."""
    penalty, settings, passes = problem.penalty, problem.settings, objective.passes
    bare = Objective(passes.for_target(None), core.LinearLoss(), objective.centre, objective.weight)
    squares = problem.scales() ** 2
    inverse = 1 / np.where(penalty.free, squares + penalty.l2, np.inf)
    if not penalty.l2 and problem.size > passes.n_rows and passes.layout.categories is None:
        # Of the many solutions, only unscaled steps reach the shortest.
        inverse[:-1] = penalty.free[:-1] / (squares.max() or 1)
    theta = np.zeros(problem.size)
    gradient = penalty.subgradient(theta, objective.evaluate(theta)[1])
    direction = -inverse * gradient
    length = -core.inner_product(gradient, direction)
    enough = length * (1e-11 if settings.tol is None else max(1e-2 * settings.tol, 1e-14)) ** 2
    n_iter = 0
    while length > enough and n_iter < (settings.max_iter or 20_000):
        image = penalty.subgradient(direction, bare.evaluate(direction)[1])
        rate = length / core.inner_product(direction, image)
        theta += rate * direction
        gradient += rate * image
        scaled = inverse * gradient
        before, length = length, core.inner_product(gradient, scaled)
        direction *= length / before
        direction -= scaled
        n_iter += 1
    return Result(theta, n_iter, length <= enough, objective.evaluate(theta)[0])


def working_sets(problem: Problem, objective: Objective) -> Result:
    """Solve with an L1 penalty or bounds on a growing set of the columns that want to move."""
    penalty, passes, size = problem.penalty, objective.passes, problem.size
    limit = _MAX_SPARSE_WORKING_SET if passes.row_cost < size / 4 else MAX_GRAM_WIDTH
    scales = np.where(penalty.free, problem.scales(), 1)[:-1]
    theta, chosen = np.zeros(size), np.zeros(size - 1, bool)
    n_sweeps, budget = 0, problem.settings.max_iter or MAX_SWEEPS
    loss, gradient = objective.evaluate(theta)
    negligible = 1e-11 * (2 * loss) ** 0.5
    for turn in range(size):
        pull = -gradient[:-1] if penalty.positive else np.abs(gradient[:-1])
        urge = np.where(penalty.free[:-1], (pull - penalty.l1) / scales, -np.inf)
        n_wanting = np.count_nonzero((urge > negligible) & ~chosen)
        if not n_wanting or n_sweeps >= budget:
            break
        if turn < 12:  # after that the set only grows, so the search must end
            chosen = theta[:-1] != 0
        # Columns that nearly want to move come too, which saves turns.
        n_kept = np.count_nonzero(chosen)
        room = min(_FIRST_WORKING_SET + 2 * n_kept, 2 * n_wanting + n_kept // 8 + 8, size - 1)
        urge[chosen] = -np.inf
        chosen[np.argpartition(-urge, room - 1)[:room]] = True
        columns = np.flatnonzero(chosen)
        if len(columns) > limit:
            return quasi_newton(problem, objective, penalty, theta)
        moments = find_moments(passes.select(columns), covariances=True)
        gram = moments.covariances
        assert gram is not None
        if not problem.settings.fit_intercept:
            gram += np.outer(moments.means, moments.means)
        count = len(columns)
        theta[columns], _, used = core.minimise_quadratic(
            gram[:count, :count],
            gradient[columns],
            theta[columns],
            core.LinearPenalty(penalty.l1, penalty.l2, penalty.positive, penalty.free[columns], 0),
            SWEEP_TOLERANCE,
            budget - n_sweeps,
        )
        n_sweeps = budget if used < 0 else n_sweeps + used
        loss, gradient = objective.evaluate(theta)
    return Result(theta, max(n_sweeps, 1), n_sweeps < budget, loss)

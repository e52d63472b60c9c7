"""L1 penalties and bounds on many columns, most of whose coefficients will be zero."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.passes import Objective, find_moments
from fastml._engine.linear.problem import Problem, Result, Settings
from fastml._engine.linear.solvers.quasi_newton import quasi_newton

MAX_SWEEPS = 100_000
_FIRST_SIZE = 64
_ROUGH_TOLERANCE = 0.1

# Takes a problem, its objective, a start, and the loss and gradient there.
SubsetSolver = Callable[[Problem, Objective, np.ndarray, tuple[float, np.ndarray]], Result]


def sweep_tolerance(settings: Settings) -> float:
    """Return the relative move below which a sweep over the coordinates has found nothing."""
    return max(1e-11, 1e-2 * (settings.tol or 0))


def solve_on_gram(
    problem: Problem, objective: Objective, theta: np.ndarray, first: tuple[float, np.ndarray]
) -> Result:
    """Solve squared loss by coordinates. It is a `SubsetSolver`."""
    moments = find_moments(objective.passes, covariances=True)
    gram = moments.covariances
    assert gram is not None
    if not problem.settings.fit_intercept:
        gram += np.outer(moments.means, moments.means)
    return sweep_gram(problem, gram, first[1], theta)


def sweep_gram(
    problem: Problem, gram: np.ndarray, gradient: np.ndarray, theta: np.ndarray
) -> Result:
    """Minimise the penalty plus the quadratic that has this gradient at theta."""
    budget, tolerance = problem.settings.max_iter or MAX_SWEEPS, sweep_tolerance(problem.settings)
    theta, _, count, gradient = core.minimise_quadratic(
        gram, gradient, theta, problem.penalty, tolerance, budget
    )
    return Result(theta, budget if count < 0 else count, count >= 0, gradient=gradient)


def working_sets(
    problem: Problem,
    objective: Objective,
    theta: np.ndarray,
    solve: SubsetSolver,
    limit: int,
    first_size: int = 0,
) -> Result:
    """Solve on a growing set of the columns that violate the optimality conditions.

    If the set outgrows `limit` parameters, OWL-QN on all columns takes over.
    """
    penalty, size, n_outputs = problem.penalty, problem.size, problem.n_outputs
    is_free = penalty.free[:-n_outputs:n_outputs]
    scales = np.where(is_free, problem.scales()[:-n_outputs:n_outputs], 1)
    thresholds = penalty.strengths()[0][:-n_outputs:n_outputs]
    table = theta.reshape(size, n_outputs).copy()
    chosen, n_iter, converged = np.zeros(size - 1, bool), 0, True
    is_rough = True
    loss, gradient = objective.evaluate(theta)
    negligible = sweep_tolerance(problem.settings) * objective.loss.unit(loss) ** 0.5
    for turn in range(size + 13):
        slopes = gradient.reshape(size, n_outputs)
        largest = (-slopes if penalty.positive else np.abs(slopes))[:-1].max(axis=1)
        violations = np.where(is_free, (largest - thresholds) / scales, -np.inf)
        n_violating = int(np.count_nonzero((violations > negligible) & ~chosen))
        if not converged or not (is_rough or n_violating):
            break
        if turn < 12:  # after that the set only grows, so the search must end
            chosen[:] = table[:-1].any(axis=1)
        # Columns that nearly violate them come too, which saves turns.
        n_kept = int(np.count_nonzero(chosen))
        most = max(first_size, _FIRST_SIZE + 2 * n_kept)
        room = min(most, 2 * n_violating + n_kept // 8 + 8, size - 1)
        violations[chosen] = -np.inf
        chosen[np.argpartition(-violations, room - 1)[:room]] = True
        columns = np.flatnonzero(chosen)
        if len(columns) * n_outputs > limit:
            result = quasi_newton(problem, objective, table.ravel())
            return result._replace(n_iter=n_iter + result.n_iter)

        kept = np.append(columns, size - 1)
        part = problem.select(kept)
        # Precision is wasted while many columns are still to come.
        is_rough = n_violating > max(len(columns) // 4, _FIRST_SIZE) and len(columns) < size - 1
        if is_rough:
            part.settings = replace(
                part.settings, tol=max(part.settings.tol or 0, _ROUGH_TOLERANCE)
            )
        passes = objective.passes.select(columns)
        own = Objective(passes, objective.loss, part.centre, objective.weight)
        result = solve(part, own, table[kept].ravel(), (loss, slopes[kept].ravel()))
        table[kept] = result.theta.reshape(-1, n_outputs)
        n_iter, converged = n_iter + result.n_iter, result.converged
        loss, gradient = objective.evaluate(table.ravel())
    return Result(table.ravel(), n_iter, converged, loss, gradient=gradient)

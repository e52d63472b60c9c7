"""Least squares and ridge from the normal equations, as carefully as their conditioning asks.

Most problems need one Cholesky solve. Harder ones are refined against the rows, and the hardest
are solved again in double-double arithmetic.
"""

from collections.abc import Callable

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.factor import DEPENDENT_SHARE, dependencies, shorten, solve_factored
from fastml._engine.linear.losses import SquaredLoss
from fastml._engine.linear.passes import Objective, Passes, exact_origin
from fastml._engine.linear.problem import Problem, Solution

# One solve loses about as many digits as the least curvature has zeros.
_LEAST_CURVATURE_FOR_ONE_SOLVE = 1e-5
_LEAST_CURVATURE_FOR_REFINING = 1e-12
# A smaller residual share of the variance has under six right digits when found by subtraction.
_NEAR_PERFECT = 1e-10
# Up to this many products, the precise way is no slower than refining.
_FEW_PRODUCTS = 1_000_000


def solve_once(problem: Problem) -> tuple[Solution, float, int]:
    """Return the Cholesky solution, still centred; its least curvature; the columns skipped."""
    gram, thetas = problem.quadratic()
    factor, n_skipped = problem.penalty.factor(gram, DEPENDENT_SHARE)
    core.solve_factored(factor, thetas)
    losses, least = mean_squares(problem, thetas), core.least_eigenvalue(factor)
    known = 0.0 if n_skipped else least
    solution = Solution(problem, thetas, losses, factor=factor, least_curvature=known)
    return solution, least, n_skipped


def is_settled(solution: Solution) -> bool:
    """Tell whether `solve_once` was enough."""
    is_regular = solution.least_curvature >= _LEAST_CURVATURE_FOR_ONE_SOLVE
    return is_regular and not is_near_perfect(solution.problem, solution.losses)


def is_near_perfect(problem: Problem, losses: list[float]) -> bool:
    """Tell whether any of `mean_squares`' results has lost too many digits."""
    for at, loss in enumerate(losses, problem.size):
        square = problem.moments.variances.item(at)
        if not problem.is_centred:
            square += problem.means[at] ** 2
        if loss < _NEAR_PERFECT * square:
            return True
    return False


def mean_squares(problem: Problem, thetas: np.ndarray) -> list[float]:
    """Return each target's mean squared residual at these centred parameters."""
    covariances = problem.moments.covariances
    assert covariances is not None
    return core.mean_squared_residuals(covariances, problem.means, problem.centre, thetas)


def solve_directly(problem: Problem, passes: Passes, start: object) -> Solution:
    """Return the optimum, whatever the start; where columns are dependent, the shortest one."""
    solution, least_curvature, n_skipped = solve_once(problem)
    if is_settled(solution):
        return finish(solution, 0)
    is_large = passes.n_rows * problem.size**2 > _FEW_PRODUCTS
    if (
        is_large
        and least_curvature > _LEAST_CURVATURE_FOR_REFINING
        and _refine(solution, passes, least_curvature)
    ):
        return finish(solution, n_skipped)
    return solve_precisely(problem, passes.precise_products)


def finish(solution: Solution, n_skipped: int) -> Solution:
    """Put a centred solution in the user's units."""
    solution.problem.uncentre(solution.thetas)
    return shortest(solution) if n_skipped else solution


def shortest(solution: Solution) -> Solution:
    """Share each effect among dependent columns, so that all solvers agree on the coefficients."""
    problem, thetas = solution.problem, solution.thetas
    if solution.factor is None:
        return solution
    shorter = shorten(thetas, solution.factor)
    if problem.settings.fit_intercept:
        shorter[:, -1] -= np.einsum("ij,j", shorter - thetas, problem.means[: problem.size])
    return solution._replace(thetas=shorter)


def _refine(solution: Solution, passes: Passes, least_curvature: float) -> bool:
    """Correct the solution in place by its residuals, and tell whether that settled it."""
    problem, factor = solution.problem, solution.factor
    assert factor is not None
    scales = problem.scales()
    scales[-1] = 0
    dependent, multiples = dependencies(factor)
    sizes = np.hypot(scales, 0.03 * problem.centre)
    sizes = sizes[dependent] + np.einsum("ij,j", np.abs(multiples), sizes)
    for target, theta in enumerate(solution.thetas):
        origin = theta[-1]
        theta[-1] = 0
        loss = SquaredLoss(origin)
        objective = Objective(
            passes.for_target(target), loss, problem.centre, problem.moments.weight
        )
        for _ in range(6):
            value, gradient = objective.evaluate(theta)
            gradient = problem.penalty.subgradient(theta, gradient)
            step = solve_factored(factor, gradient)
            change = core.relative_change(theta, theta - step, scales)
            theta -= step
            if change * min(1, 1e-14 / least_curvature) < 1e-11:
                break
        else:
            return False
        # If a skipped column is truly made of the others, its gradient is made of theirs.
        spread = problem.moments.variances[problem.size + target] ** 0.5
        unexplained = gradient[dependent] - np.einsum("ij,j", multiples, gradient)
        if (np.abs(unexplained) > sizes * (1e-14 * (2 * value) ** 0.5 + 1e-24 * spread)).any():
            return False
        theta[-1] += origin
        solution.losses[target] = max(0.0, 2 * value - core.inner_product(step, gradient))
    return True


def solve_precisely(
    problem: Problem, precise_products: Callable[[np.ndarray], np.ndarray]
) -> Solution:
    """Solve from sums of about 32 digits."""
    moments, penalty, size = problem.moments, problem.penalty, problem.size
    origin = exact_origin(moments.shift, moments.variances) * problem.settings.fit_intercept
    gram = precise_products(origin)
    # The kernel eliminates the ones first, which centres the other columns.
    ones_first = np.arange(-1, size - 1) % size
    noises = 1e-28 * problem.scales() ** 2 + 1e-31 * problem.means[:size] ** 2
    noises = np.where(penalty.free, noises * moments.weight, np.inf)[ones_first]
    ridges = penalty.strengths()[1]
    noises[0] = 0 if penalty.free[-1] else np.inf
    origin[:size] = origin[ones_first]
    solved = core.solve_precisely(gram, ridges[ones_first] * moments.weight, noises, origin)
    thetas = np.concatenate([solved[:, 1:], solved[:, :1]], axis=1)

    pivots = gram[0].diagonal() / moments.weight
    roots = np.sqrt(pivots[1:size]) * moments.weight
    factor = np.zeros((size, size))
    factor[:-1, :-1] = np.triu(gram[0, 1:size, 1:size]) / np.where(roots, roots, np.inf)[:, None]
    factor[-1, -1] = 1
    factor *= penalty.free
    losses = pivots[size:] - (ridges * thetas**2).sum(axis=1)
    return shortest(Solution(problem, thetas, np.maximum(losses, 0).tolist(), factor=factor))

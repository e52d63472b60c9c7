"""Squared loss: the choice of a route, and the routes that iterate."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.factor import solve_factored
from fastml._engine.linear.losses import SquaredLoss
from fastml._engine.linear.passes import Objective, Passes, find_moments, measure
from fastml._engine.linear.problem import (
    MAX_GRAM_WIDTH,
    Penalty,
    Problem,
    Result,
    Settings,
    Solution,
)
from fastml._engine.linear.solvers import descent, direct, wide, working_set
from fastml._engine.linear.solvers.columns import solve_on_columns

# Up to this many columns, the Gram matrix costs only a few passes.
_NARROW = 256
# Ridge on more columns than this, mostly sparse, is quicker by conjugate gradients.
_MAX_SPARSE_RIDGE = 1000
_MAX_SPARSE_WORKING_SET = 1500

# Takes a problem, its rows, and any start as (targets, size) in the user's units.
Route = Callable[[Problem, Passes, np.ndarray | None], Solution]


def choose_route(passes: Passes, penalty: Penalty, settings: Settings) -> tuple[Route, bool]:
    """Return the quickest way to the optimum, and whether it needs the Gram matrix."""
    width, n_rows = passes.layout.n_columns, passes.n_rows
    is_narrow, gram_fits = width <= _NARROW, _gram_fits(passes)
    is_wide = isinstance(passes, Design) and not passes.layout.n_sparse and width >= passes.length
    descend = partial(_by_passes, descent.descend)
    if settings.solver == "sgd":  # the Gram matrix sharpens its test of convergence
        return descend, is_narrow and (settings.max_iter is None or settings.max_iter > 20)
    if settings.solver == "gd":
        is_dearer = width > _MAX_SPARSE_RIDGE and width * width > 4 * n_rows * passes.row_cost
        return (iterate_on_gram, True) if gram_fits and not is_dearer else (descend, False)
    if not penalty.is_smooth:
        if is_narrow:
            return iterate_on_gram, True
        limit = _MAX_SPARSE_WORKING_SET if passes.row_cost < (width + 1) / 4 else MAX_GRAM_WIDTH
        solve = solve_on_columns if is_wide else working_set.solve_on_gram
        return partial(
            _by_passes, partial(working_set.working_sets, solve=solve, limit=limit)
        ), False
    if not is_narrow and is_wide and penalty.factors is None:
        return _solve_by_rows, False
    is_sparse = width > _MAX_SPARSE_RIDGE and passes.row_cost < width / 8
    is_determined = not penalty.l2 and width < n_rows
    if gram_fits and (not is_sparse or is_determined or settings.solver == "direct"):
        return direct.solve_directly, True
    return partial(_by_passes, wide.conjugate_gradients), False


def _gram_fits(passes: Passes) -> bool:
    width = passes.layout.n_columns
    return width <= MAX_GRAM_WIDTH or width * width <= passes.n_rows * passes.row_cost


def fit_least_squares(
    passes: Passes, penalty: Penalty, start: np.ndarray | None, settings: Settings
) -> Solution:
    """Fit every target."""
    route, needs_gram = choose_route(passes, penalty, settings)
    passes, moments = measure(passes, settings.impute, covariances=needs_gram)
    problem = Problem(penalty, settings, passes.encoding, passes.layout, moments)
    solution = route(problem, passes, start)
    if not (settings.is_descent and penalty.is_zero):
        return solution
    if not needs_gram:
        # Inference needs it, whatever the route. One epoch ends too far off for any test.
        is_one_epoch = (settings.solver, settings.max_iter) == ("sgd", 1)
        if is_one_epoch or problem.size > passes.n_rows or not _gram_fits(passes):
            return solution
        solution = solution._replace(problem=_with_gram(problem, passes))
    return solution if solution.factor is not None else _prepare_inference(solution)


def _with_gram(problem: Problem, passes: Passes) -> Problem:
    moments = find_moments(passes, covariances=True)
    return Problem(problem.given, problem.settings, passes.encoding, passes.layout, moments)


def _prepare_inference(solution: Solution, factor: np.ndarray | None = None) -> Solution:
    """Note how far a descent is from the optimum. Once converged, move to the shortest one."""
    problem = solution.problem.about_means()
    gram, linear = problem.quadratic()
    factor = problem.factor(gram)[0] if factor is None else factor
    gradients = np.einsum("ij,jk", problem.centred(solution.thetas), gram) - linear
    shortfalls = np.einsum("ij,ij->i", gradients, solve_factored(factor, gradients))
    solution = solution._replace(factor=factor, shortfalls=shortfalls.tolist())
    is_dependent = np.count_nonzero(factor.diagonal()) < np.count_nonzero(problem.penalty.free)
    # A set number of steps is left alone.
    is_final = solution.converged and problem.settings.tol != 0
    return direct.shortest(solution) if is_dependent and is_final else solution


def iterate_on_gram(problem: Problem, passes: Passes | None, start: np.ndarray | None) -> Solution:
    """Fit by descent or by coordinates; the rows only sharpen a tiny loss."""
    settings, penalty = problem.settings, problem.penalty
    gram, linears = problem.quadratic()
    thetas = np.zeros(linears.shape) if start is None else problem.centred(start)
    if settings.solver != "gd":
        n_iter, converged, budget = 0, True, settings.max_iter or working_set.MAX_SWEEPS
        gradients = -linears if start is None else np.einsum("ij,jk", thetas, gram) - linears
        for theta, gradient in zip(thetas, gradients, strict=True):
            theta[:], _, count = core.minimise_quadratic(
                gram, gradient, theta, penalty, working_set.sweep_tolerance(settings), budget
            )
            n_iter, converged = max(n_iter, budget if count < 0 else count), converged and count > 0
        losses = direct.mean_squares(problem, thetas)
        return Solution(problem, problem.uncentre(thetas), losses, n_iter, converged=converged)

    gram = np.ascontiguousarray(gram)
    factor = problem.factor(gram)[0]
    least_curvature = 1.0 if settings.tol == 0 else core.least_eigenvalue(factor)
    runs = [
        descent.descend_on_gram(problem, gram, linear, theta, least_curvature)
        for linear, theta in zip(linears, thetas, strict=True)
    ]
    losses = direct.mean_squares(problem, thetas)
    if passes is not None and direct.is_near_perfect(problem, losses):
        for target, theta in enumerate(thetas):
            sums = passes.for_target(target).gradient(SquaredLoss(), problem.centre, theta)
            losses[target] = float(2 * sums[-2] / problem.moments.weight)
    history = _sum_histories(
        [
            core.losses_from_changes(changes, loss / 2 + penalty.value(theta))
            for (changes, _), loss, theta in zip(runs, losses, thetas, strict=True)
        ]
    )
    converged = settings.tol == 0 or all(is_done for _, is_done in runs)
    thetas = problem.uncentre(thetas)
    solution = Solution(problem, thetas, losses, len(history) - 1, history, converged=converged)
    if not penalty.is_zero:
        return solution
    return _prepare_inference(solution, factor if settings.standardize else None)


def _sum_histories(histories: list[np.ndarray]) -> np.ndarray:
    """Add the targets' losses; one that converged early stays at its last."""
    if len(histories) == 1:
        return histories[0]
    length = max(map(len, histories))
    return np.sum([np.pad(part, (0, length - len(part)), "edge") for part in histories], axis=0)


def fit_each_target(
    problem: Problem,
    passes: Passes,
    start: np.ndarray | None,
    origins: np.ndarray,
    fit: Callable[[int, Objective, np.ndarray], Result],
) -> Solution:
    """Call `fit` with each target's number, its squared loss about its origin, and its start."""
    thetas = np.zeros((passes.n_targets, problem.size))
    if start is not None:
        thetas = problem.centred(start)
        thetas[:, -1] -= origins
    results = []
    for target, origin in enumerate(origins):
        own, loss = passes.for_target(target), SquaredLoss(origin)
        objective = Objective(own, loss, problem.centre, problem.moments.weight)
        results.append(fit(target, objective, thetas[target]))
        thetas[target] = results[-1].theta
    thetas[:, -1] += origins
    histories = [result.history for result in results if result.history is not None]
    last = results[-1]
    return Solution(
        problem,
        problem.uncentre(thetas),
        [2 * result.loss for result in results],
        max(result.n_iter for result in results),
        _sum_histories(histories) if histories else None,
        None if last.hessian is None else problem.factor(last.hessian)[0],
        all(result.converged for result in results),
        None if last.scale is None else np.array([result.scale for result in results]),
    )


def _by_passes(
    minimise: Callable[..., Result], problem: Problem, passes: Passes, start: np.ndarray | None
) -> Solution:
    # Textbook descent starts from zero; the others, from the target's mean.
    is_shifted = problem.is_centred and problem.settings.solver != "gd"
    origins = problem.means[problem.size :] * is_shifted
    return fit_each_target(
        problem, passes, start, origins, lambda _, *rest: minimise(problem, *rest)
    )


def _solve_by_rows(problem: Problem, passes: Passes, start: np.ndarray | None) -> Solution:
    assert isinstance(passes, Design)
    if solution := wide.solve_by_rows(problem, passes):
        return solution
    if not _gram_fits(passes):
        return _by_passes(wide.conjugate_gradients, problem, passes, start)
    return direct.solve_directly(_with_gram(problem, passes), passes, start)

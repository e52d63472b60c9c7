"""Squared loss: the choice of a route, and the routes that iterate."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastml._engine.linear.design import Design
from fastml._engine.linear.factor import solve_factored
from fastml._engine.linear.losses import SquaredLoss
from fastml._engine.linear.passes import (
    MAX_GRAM_WIDTH,
    NARROW,
    Objective,
    Passes,
    find_moments,
    measure,
)
from fastml._engine.linear.problem import Penalty, Problem, Result, Settings, Solution
from fastml._engine.linear.solvers import descent, direct, wide, working_set
from fastml._engine.linear.solvers.columns import solve_on_columns
from fastml._errors import ParameterError

# Ridge on more columns than this, mostly sparse, is quicker by conjugate gradients.
_MAX_SPARSE_RIDGE = 1000
_MAX_SPARSE_WORKING_SET = 1500

# Takes a problem, its rows, and any start as (targets, size) in the user's units.
Route = Callable[[Problem, Passes, np.ndarray | None], Solution]


def choose_route(passes: Passes, penalty: Penalty, settings: Settings) -> tuple[Route, bool]:
    """Return the quickest way to the optimum, and whether it needs the Gram matrix."""
    width, n_rows = passes.layout.n_columns, passes.n_rows
    is_narrow, gram_fits = width <= NARROW, _gram_fits(passes)
    is_wide = isinstance(passes, Design) and not passes.layout.n_sparse and width >= passes.length
    if settings.solver == "sgd":  # the Gram matrix sharpens its test of convergence
        is_long = settings.max_iter is None or settings.max_iter > 20
        return partial(_by_passes, descent.descend), is_narrow and is_long
    if settings.solver == "gd":
        is_dearer = width > _MAX_SPARSE_RIDGE and width * width > 4 * n_rows * passes.row_cost
        if gram_fits and not is_dearer:
            return iterate_on_gram, True
        return partial(_by_passes, descent.descend), False
    if not penalty.is_smooth:
        if is_narrow:
            return iterate_on_gram, True
        limit = _MAX_SPARSE_WORKING_SET if passes.row_cost < (width + 1) / 4 else MAX_GRAM_WIDTH
        solve = solve_on_columns if is_wide else working_set.solve_on_gram
        # Sweeps over a tenth of the columns cost about as much as the pass that they may save.
        first = is_wide * min(width // 10, n_rows)
        minimise = partial(working_set.working_sets, solve=solve, limit=limit, first_size=first)
        return partial(_by_passes, minimise), False
    if not is_narrow and is_wide and penalty.is_uniform:
        return _solve_by_rows, False
    if is_wide and width > _MAX_SPARSE_RIDGE and penalty.l2 and settings.solver != "direct":
        return partial(_by_passes, wide.conjugate_gradients), False
    is_sparse = width > _MAX_SPARSE_RIDGE and passes.row_cost < width / 8
    is_determined = not penalty.l2 and width < n_rows
    if gram_fits and is_determined and _steps_for_levels(passes, penalty, settings) >= 40:
        return _solve_levels, False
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
    if penalty.by_target is not None:
        return _fit_each_penalty(route, problem, passes, penalty.by_target)
    solution = with_gaps(route(problem, passes, start), passes)
    if not (settings.is_descent and penalty.is_zero):
        return solution
    if not needs_gram:
        # Inference needs it, whatever the route. One epoch ends too far off for any test.
        is_one_epoch = (settings.solver, settings.max_iter) == ("sgd", 1)
        if is_one_epoch or problem.size > passes.n_rows or not _gram_fits(passes):
            return solution
        solution = solution._replace(problem=_with_gram(problem, passes))
    return solution if solution.factor is not None else _prepare_inference(solution)


def _fit_each_penalty(
    route: Route, problem: Problem, passes: Passes, multiples: np.ndarray
) -> Solution:
    """Fit each target under its own multiple of the penalty; they share one Gram matrix."""
    if len(multiples) != passes.n_targets:
        raise ParameterError(
            f"alpha has {len(multiples)} values, but y has {passes.n_targets} target(s)"
        )
    thetas, results = np.zeros((passes.n_targets, problem.size)), []
    for target, multiple in enumerate(multiples):
        moments = problem.moments.select(np.append(np.arange(problem.size), problem.size + target))
        penalty = problem.given.times(multiple)
        own = Problem(penalty, problem.settings, passes.encoding, passes.layout, moments)
        part = route(own, passes.for_target(target), None)
        thetas[target] = part.thetas[0]
        results.append(
            Result(thetas[target], part.n_iter, part.converged, part.losses[0], part.history)
        )
    return _combine(problem, thetas, [result.loss for result in results], results)


def with_gaps(solution: Solution, passes: Passes | None) -> Solution:
    """Add the duality gaps, if they are wanted and the solver has not given them."""
    problem = solution.problem
    if solution.gaps is not None or not problem.settings.finds_gaps:
        return solution
    if passes is not None and problem.moments.covariances is None:
        return measured(solution, passes)
    (gram, linears), thetas = problem.quadratic(), problem.centred(solution.thetas)
    gradients, losses = np.einsum("ij,jk", thetas, gram) - linears, np.divide(solution.losses, 2)
    return solution._replace(gaps=list(map(problem.penalty.duality_gap, thetas, gradients, losses)))


def measured(solution: Solution, passes: Passes) -> Solution:
    """Find the losses and the duality gaps, with a pass for each target."""
    problem, losses, gaps = solution.problem, [], []
    for target, theta in enumerate(problem.centred(solution.thetas)):
        own = Objective(
            passes.for_target(target), SquaredLoss(), problem.centre, problem.moments.weight
        )
        loss, gradient = own.evaluate(theta)
        losses.append(2 * loss)
        gaps.append(problem.penalty.duality_gap(theta, gradient, loss))
    return solution._replace(losses=losses, gaps=gaps)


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
    factor = problem.factor(gram)[0] if settings.solver == "gd" else None
    results = []
    for at in range(len(thetas)):
        theta, linear = thetas[at], linears[at]
        if factor is None:
            gradient = -linear if start is None else np.einsum("ij,j", gram, theta) - linear
            results.append(working_set.sweep_gram(problem, gram, gradient, theta))
        else:
            results.append(descent.descend_on_gram(problem, gram, linear, theta, factor))
        theta[:] = results[-1].theta
    losses = direct.mean_squares(problem, thetas)
    if passes is not None and direct.is_near_perfect(problem, losses):
        for target, theta in enumerate(thetas):
            sums = passes.for_target(target).gradient(SquaredLoss(), problem.centre, theta)
            losses[target] = float(2 * sums[-2] / problem.moments.weight)
    if factor is None:
        return _combine(problem, problem.uncentre(thetas), losses, results)
    for at, (result, loss) in enumerate(zip(results, losses, strict=True)):
        assert result.history is not None
        final = loss / 2 + penalty.value(result.theta)
        # Summing the changes back from the final loss keeps small losses accurate.
        history = np.append(final, -result.history[::-1]).cumsum()[::-1].clip(0)
        results[at] = result._replace(history=history)
    solution = _combine(problem, problem.uncentre(thetas), losses, results)
    if not penalty.is_zero:
        return solution
    return _prepare_inference(solution, factor if settings.standardize else None)


def _combine(
    problem: Problem, thetas: np.ndarray, losses: list[float], results: list[Result]
) -> Solution:
    """Join the targets' results. One that converged early stays at its last loss."""
    n_iter, converged, history = 0, True, None
    for result in results:
        n_iter, converged = max(n_iter, result.n_iter), converged and result.converged
    if histories := [result.history for result in results if result.history is not None]:
        history = np.zeros(max(map(len, histories)))
        for part in histories:
            history[: len(part)] += part
            history[len(part) :] += part[-1]
    factor = None if result.hessian is None else problem.factor(result.hessian)[0]
    scales = None if result.scale is None else np.array([each.scale for each in results])
    gaps = [
        problem.penalty.duality_gap(result.theta, result.gradient, loss / 2)
        for result, loss in zip(results, losses, strict=True)
        if problem.settings.finds_gaps and result.gradient is not None
    ]
    known = gaps if len(gaps) == len(results) else None
    return Solution(problem, thetas, losses, n_iter, history, factor, converged, scales, gaps=known)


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
    losses = [2 * result.loss for result in results]
    return _combine(problem, problem.uncentre(thetas), losses, results)


def _by_passes(
    minimise: Callable[..., Result], problem: Problem, passes: Passes, start: np.ndarray | None
) -> Solution:
    # Textbook descent starts from zero; the others, from the target's mean.
    is_shifted = problem.is_centred and problem.settings.solver != "gd"
    origins = problem.means[problem.size :] * is_shifted
    return fit_each_target(
        problem, passes, start, origins, lambda _, *rest: minimise(problem, *rest)
    )


def _steps_for_levels(passes: Passes, penalty: Penalty, settings: Settings) -> int:
    """Return how many passes cost a fifth of a Cholesky solve, where `_solve_levels` applies."""
    if not isinstance(passes, Design) or passes.layout.categories is None:
        return 0
    is_plain = penalty.is_uniform and settings.fit_intercept and settings.solver == "auto"
    return is_plain * int(passes.layout.n_columns**3 / (800 * passes.length * passes.row_cost))


def _solve_levels(problem: Problem, passes: Passes, start: np.ndarray | None) -> Solution:
    steps = _steps_for_levels(passes, problem.given, problem.settings)
    fit = partial(_by_passes, wide.conjugate_gradients)
    if solution := wide.solve_from_two_starts(fit, problem, passes, steps):
        return solution._replace(is_deferred=True)
    return direct.solve_directly(_with_gram(problem, passes), passes, start)


def _solve_by_rows(problem: Problem, passes: Passes, start: np.ndarray | None) -> Solution:
    assert isinstance(passes, Design)
    if solution := wide.solve_by_rows(problem, passes):
        return solution
    if not _gram_fits(passes):
        return _by_passes(wide.conjugate_gradients, problem, passes, start)
    return direct.solve_directly(_with_gram(problem, passes), passes, start)

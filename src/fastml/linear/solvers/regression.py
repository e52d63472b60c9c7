"""Choose a solver for a regression, by its loss, penalty and shape."""

from dataclasses import replace

import numpy as np

from fastml._dispatch import core
from fastml._errors import ParameterError
from fastml.linear.design import Design
from fastml.linear.encoding import Encoding
from fastml.linear.passes import Objective, Passes, find_moments
from fastml.linear.solvers import descent, direct, wide, working_set
from fastml.linear.solvers.columns import solve_on_columns
from fastml.linear.solvers.factor import solve
from fastml.linear.solvers.general import measure
from fastml.linear.solvers.huber import fit_huber
from fastml.linear.solvers.problem import MAX_GRAM_WIDTH, Problem, Result, Settings, Solution

# Up to this many columns, the Gram matrix costs only a few passes.
_NARROW = 256
# Ridge on more columns than this, mostly sparse, is quicker by conjugate gradients.
_MAX_SPARSE_RIDGE = 1000
_MAX_SPARSE_WORKING_SET = 1500


def _gram_fits(passes: Passes) -> bool:
    width = passes.layout.n_columns
    return width <= MAX_GRAM_WIDTH or width * width <= passes.n_rows * passes.row_cost


def _is_wide_and_dense(passes: Passes) -> bool:
    if not isinstance(passes, Design) or passes.layout.n_sparse:
        return False
    return passes.layout.n_columns >= passes.length


def _wants_gram(passes: Passes, settings: Settings) -> bool:
    width = passes.layout.n_columns
    if settings.huber_epsilon is not None:
        return False
    if settings.solver == "sgd":
        # It serves only inference and partial_fit there, so it must not be felt.
        return width <= _NARROW and (settings.max_iter is None or settings.max_iter > 20)
    if width <= _NARROW:
        return True
    if not _gram_fits(passes):
        return False
    if settings.solver == "gd":
        return width * width <= 4 * passes.n_rows * passes.row_cost or width <= _MAX_SPARSE_RIDGE
    if not settings.is_smooth or _is_wide_and_dense(passes):
        return False
    is_sparse = width > _MAX_SPARSE_RIDGE and passes.row_cost < width / 8
    is_determined = not settings.l2 and width < passes.n_rows
    return settings.solver == "direct" or not is_sparse or is_determined


def fit_regression(passes: Passes, encoding: Encoding, settings: Settings) -> Solution:
    """Fit every target."""
    has_gram = _wants_gram(passes, settings)
    passes, moments = measure(passes, settings, covariances=has_gram)
    problem = Problem(settings, encoding, passes.layout, moments)
    is_direct = settings.is_smooth and settings.solver in ("auto", "direct")
    if has_gram and settings.solver != "sgd":
        return direct.solve_directly(problem, passes) if is_direct else iterate(problem, passes)
    if is_direct and settings.huber_epsilon is None:
        if _is_wide_and_dense(passes):
            assert isinstance(passes, Design)
            if solution := wide.solve_by_rows(problem, passes):
                return solution
            if _gram_fits(passes):
                moments = find_moments(passes, covariances=True)
                problem = Problem(settings, encoding, passes.layout, moments)
                return direct.solve_directly(problem, passes)
        if settings.solver == "direct":
            raise ParameterError(
                f'solver="direct" would need a square matrix of {problem.size - 1} columns, above '
                f'the limit of {MAX_GRAM_WIDTH}; use solver="auto"'
            )
    return _fit_by_passes(problem, passes)


def iterate(problem: Problem, passes: Passes | None) -> Solution:
    """Fit by descent or by coordinates on the Gram matrix; the rows only sharpen a tiny loss."""
    settings, penalty = problem.settings, problem.penalty
    gram, thetas = problem.quadratic()
    factor = _inference_factor(problem)
    n_iter, converged, changes = 0, True, []
    if settings.solver == "gd":
        gram = np.ascontiguousarray(gram)
        own = factor if settings.standardize else None
        flattest = 1.0 if settings.tol == 0 else descent.flattest_curvature(problem, own)
    for theta in thetas:
        if settings.solver == "gd":
            theta[:], steps, is_done = descent.descend_on_gram(problem, gram, theta, flattest)
            changes.append(steps)
            count, is_done = len(steps), is_done or settings.tol == 0
        else:
            budget = settings.max_iter or working_set.MAX_SWEEPS
            start = np.zeros(problem.size)
            theta[:], _, count = core.minimise_quadratic(
                gram, -theta, start, penalty, working_set.sweep_tolerance(settings), budget
            )
            count, is_done = (budget, False) if count < 0 else (count, True)
        n_iter, converged = max(n_iter, count), converged and is_done

    losses, history = direct.mean_squares(problem, thetas), None
    if changes:
        if passes is not None and direct.is_near_perfect(problem, losses):
            losses = [_mean_square(problem, passes, at, theta) for at, theta in enumerate(thetas)]
        finals = [loss / 2 + penalty.value(row) for loss, row in zip(losses, thetas, strict=True)]
        history = _sum_histories(list(map(core.losses_from_changes, changes, finals)))
    solution = Solution(problem, problem.uncentre(thetas), losses, n_iter, history, factor)
    return _finish_descent(solution._replace(converged=converged))


def _finish_descent(solution: Solution) -> Solution:
    """Note how far off the optimum is. Once converged, move to the shortest one."""
    factor, problem = solution.factor, solution.problem
    if factor is None or solution.scale is not None:
        return solution
    settings = replace(problem.settings, standardize=True)
    gram, linear = problem.with_settings(settings).quadratic()
    thetas = solution.thetas.copy()
    thetas[:, -1] += settings.fit_intercept * np.einsum("ij,j", thetas, problem.means[: len(gram)])
    gradients = np.einsum("ij,jk", thetas, gram) - linear
    shortfalls = np.einsum("ij,ij->i", gradients, solve(factor, gradients))
    solution = solution._replace(shortfalls=shortfalls.tolist())
    if not solution.converged or settings.tol == 0:  # a set number of steps is left alone
        return solution
    is_dependent = np.count_nonzero(factor.diagonal()) < np.count_nonzero(problem.penalty.free)
    return direct.shortest(solution) if is_dependent else solution


def _inference_factor(problem: Problem) -> np.ndarray | None:
    settings, covariances = problem.settings, problem.moments.covariances
    if not settings.is_unpenalised or covariances is None:
        return None
    gram = covariances if settings.fit_intercept else problem.quadratic()[0]
    return problem.factor(gram)[0]


def _mean_square(problem: Problem, passes: Passes, target: int, theta: np.ndarray) -> float:
    sums = passes.for_target(target).gradient(core.LinearLoss(), problem.centre, theta)
    return float(2 * sums[-2] / problem.moments.weight)


def _sum_histories(histories: list[np.ndarray]) -> np.ndarray:
    """Add the targets' losses; one that converged early stays at its last."""
    if len(histories) == 1:
        return histories[0]
    length = max(map(len, histories))
    return np.sum([np.pad(part, (0, length - len(part)), "edge") for part in histories], axis=0)


def _fit_sparsely(problem: Problem, objective: Objective) -> Result:
    passes, size = objective.passes, problem.size
    limit = _MAX_SPARSE_WORKING_SET if passes.row_cost < size / 4 else MAX_GRAM_WIDTH
    solver = solve_on_columns if _is_wide_and_dense(passes) else working_set.solve_on_gram
    return working_set.working_sets(problem, objective, np.zeros(size), solver, limit)


def _fit_by_passes(problem: Problem, passes: Passes) -> Solution:
    settings, moments, size = problem.settings, problem.moments, problem.size
    results: list[Result] = []
    losses, scales = [], []
    for target in range(passes.n_targets):
        own, mean = passes.for_target(target), problem.means[size + target]
        # Measuring the target from its mean keeps the digits of small residuals. Textbook descent
        # starts from zero instead.
        is_textbook = settings.solver == "gd" and settings.huber_epsilon is None
        is_shifted = settings.fit_intercept and settings.standardize and not is_textbook
        origin = mean if is_shifted else 0.0
        if is_shifted and settings.huber_epsilon is not None:  # an outlier drags the mean away
            origin = own.typical_values()[-1]
        objective = Objective(own, core.LinearLoss(origin=origin), problem.centre, moments.weight)
        if settings.huber_epsilon is not None:
            spread = np.hypot(moments.variances[size + target] ** 0.5, mean - origin)
            result, scale = fit_huber(problem, own, origin, spread)
            result = result._replace(loss=objective.evaluate(result.theta)[0])
            scales.append(scale)
        elif settings.solver in ("gd", "sgd"):
            result = descent.descend(problem, objective, np.zeros(size))
        elif settings.is_smooth:
            result = wide.conjugate_gradients(problem, objective)
        else:
            result = _fit_sparsely(problem, objective)
        result.theta[-1] += origin
        results.append(result)
        losses.append(2 * result.loss)
    n_iter = max(result.n_iter for result in results)
    converged = all(result.converged for result in results)
    histories = [result.history for result in results if result.history is not None]
    factor, hessian = _inference_factor(problem), results[-1].hessian
    if hessian is not None:
        factor = problem.factor(hessian)[0]
    solution = Solution(
        problem,
        problem.uncentre(np.array([result.theta for result in results])),
        losses,
        n_iter,
        _sum_histories(histories) if histories else None,
        factor,
        np.array(scales) if scales else None,
    )
    return _finish_descent(solution._replace(converged=converged))

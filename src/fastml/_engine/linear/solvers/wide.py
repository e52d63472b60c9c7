"""Least squares and ridge on too many columns or levels for their Gram matrix."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.factor import factor_matrix, shorten, solve_factored
from fastml._engine.linear.losses import SquaredLoss
from fastml._engine.linear.passes import MAX_GRAM_WIDTH, Objective, Passes
from fastml._engine.linear.problem import Problem, Result, Solution
from fastml._errors import ParameterError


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
    if (n_skipped and l2) or core.least_eigenvalue(factor) < 1e-11:
        return None

    assert design.targets is not None
    thetas, losses = np.zeros((design.n_targets, size)), []
    origins = problem.means[size:] * problem.settings.fit_intercept
    for at, theta in enumerate(thetas):
        target, origin = design.targets[:, at], origins[at]
        residuals, duals = target - origin, np.zeros(design.length)
        for _ in range(8):
            wanted = roots * residuals - l2 * duals
            if n_skipped:  # repeated rows with unlike targets cannot all be met
                wanted = shorten(wanted[None], factor)[0]
            step = solve_factored(factor, wanted)
            duals += step
            # At theta = 0, the gradient is minus the weighted combination of rows by the targets.
            combined = design.changed(targets=(step / np.where(roots, roots, 1))[:, None])
            move = combined.gradient(SquaredLoss(), problem.centre, np.zeros(size))[:size]
            move *= problem.penalty.free / moments.weight
            theta[:-1] -= move[:-1]
            residuals = target - origin - design.scores(problem.centre, theta)[0][:, 0]
            if np.abs(move[:-1]).max() <= 1e-7 * np.abs(theta).max():
                break
        else:
            return None
        if n_skipped and not _is_optimal(problem, design.changed(targets=residuals[:, None]), at):
            return None
        theta[-1] = origin
        losses.append(float(((roots * residuals) ** 2).sum()))
    return Solution(problem, problem.uncentre(thetas), losses)


def _is_optimal(problem: Problem, residuals: Design, target: int) -> bool:
    """Tell whether no column is correlated with the residuals."""
    size = problem.size
    sums = residuals.gradient(SquaredLoss(), problem.centre, np.zeros(size))
    spread = problem.moments.variances[size + target] ** 0.5
    limits = 1e-10 * problem.moments.weight * spread * problem.scales()
    return bool((np.abs(sums[:size]) <= limits)[problem.penalty.free].all())


def conjugate_gradients(problem: Problem, objective: Objective, start: np.ndarray) -> Result:
    """Solve least squares or ridge with one pass for each step."""
    penalty, settings, passes = problem.penalty, problem.settings, objective.passes
    if settings.solver == "direct":
        raise ParameterError(
            f'solver="direct" would need a square matrix of {problem.size - 1} columns, above '
            f'the limit of {MAX_GRAM_WIDTH}; use solver="auto"'
        )
    bare, squares = objective.bare(), problem.scales() ** 2
    inverse = 1 / np.where(penalty.free, squares + penalty.strengths()[1], np.inf)
    if not penalty.l2 and problem.size > passes.n_rows and passes.layout.categories is None:
        # Of the many solutions, only unscaled steps reach the shortest.
        inverse[:-1] = penalty.free[:-1] / (squares.max() or 1)
    theta = np.zeros(problem.size)
    gradient = penalty.subgradient(theta, objective.evaluate(theta)[1])
    tol = 1e-11 if settings.tol is None else max(1e-2 * settings.tol, 1e-14)
    enough = core.inner_product(gradient, inverse * gradient) * tol**2
    if start.any():
        theta, gradient = start, penalty.subgradient(start, objective.evaluate(start)[1])
    direction = -inverse * gradient
    length = -core.inner_product(gradient, direction)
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


def solve_from_two_starts(
    fit: Callable[[Problem, Passes, np.ndarray | None], Solution],
    problem: Problem,
    passes: Passes,
    max_iter: int,
) -> Solution | None:
    """Fit unpenalised levels and an intercept, if a random start leads to the same fit as zero.

    Dependent or ill-conditioned columns would keep the two apart, and then the result is None.
    """
    encoding, layout, size = passes.encoding, passes.layout, problem.size
    # Holding the reference levels at zero would leave nearly flat directions, which slow it down.
    free, scales = problem.penalty.free.copy(), problem.scales()
    free[: layout.n_sparse] = scales[: layout.n_sparse] > 0
    loose = problem.with_penalty(1, free)
    loose.settings = replace(problem.settings, tol=None, max_iter=max_iter)
    spreads = problem.moments.variances[size:, None] ** 0.5
    random = (core.random_integers(0, size) / 2.0**64 - 0.5) / np.where(free, scales, np.inf)
    random = random * spreads / size**0.5
    random[:, -1] = problem.means[size:]
    references = encoding.reference_levels(layout.to_coefficients(problem.means[: size - 1]), True)
    found = []
    for start in (problem.uncentre(random), None):
        if not (solution := fit(loose, passes, start)).converged:
            return None
        thetas = solution.thetas.copy()
        thetas[:, :-1] = layout.to_coefficients(thetas[:, :-1])
        for position, reference in zip(encoding.categories, references, strict=True):
            thetas[:, -1] += thetas[:, reference]
            thetas[:, slice(*encoding.offsets[position : position + 2])] -= thetas[:, [reference]]
        found.append(layout.from_thetas(thetas))
    if (np.abs(found[0] - found[1]) * scales > 1e-9 * spreads / size**0.5)[:, :-1].any():
        return None
    return solution._replace(problem=problem, thetas=found[1])

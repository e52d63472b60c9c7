"""From rows, a loss and a penalty to a `Fit`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from fastml._engine.linear.design import Design
from fastml._engine.linear.encoding import Encoding
from fastml._engine.linear.factor import solve_factored
from fastml._engine.linear.families import Family, TweedieLoss, likelihood_constant
from fastml._engine.linear.fit import Fit
from fastml._engine.linear.inference import Inference
from fastml._engine.linear.losses import HuberLoss, Loss, SquaredLoss
from fastml._engine.linear.passes import MAX_GRAM_WIDTH, Passes, Weighting
from fastml._engine.linear.problem import Penalty, Problem, Settings, Solution
from fastml._engine.linear.solvers import direct
from fastml._engine.linear.solvers.huber import fit_huber
from fastml._engine.linear.solvers.least_squares import (
    fit_least_squares,
    iterate_on_gram,
    with_gaps,
)
from fastml._engine.linear.solvers.likelihood import fit_likelihood
from fastml._engine.linear.solvers.rounding import fit_at_input_precision
from fastml._engine.linear.stream import Stream, make_room, sum_chunk
from fastml._errors import DataError, ParameterError
from fastml._scikit_learn import warn_convergence
from fastml._scores import explained_share

# Wider chunks are never summed precisely, which would take tens of times as long.
_MAX_PRECISE_WIDTH = 256


def solve(
    passes: Passes,
    loss: Loss,
    penalty: Penalty,
    start: Fit | None = None,
    settings: Settings | None = None,
) -> Fit:
    """Minimise the mean loss plus the penalty. `start` must have the same encoding and outputs."""
    settings = settings or Settings()
    thetas = None if start is None else passes.layout.from_thetas(start.thetas())
    if passes.has_offsets and not loss.is_likelihood:
        passes = passes.net_of_offsets()

    def fit(penalty: Penalty) -> Solution:
        if isinstance(loss, SquaredLoss):
            return fit_least_squares(passes, penalty, thetas, settings)
        if isinstance(loss, HuberLoss):
            return fit_huber(passes, loss, penalty, thetas, settings)
        return fit_likelihood(passes, loss, penalty, thetas, settings)

    if loss.scale != 1:
        penalty = penalty.times(1 / loss.scale)
    solution = fit_at_input_precision(fit, penalty, passes)
    result = make_fit(solution, loss, passes.encoding, passes.n_rows, passes.weighting)
    if solution.is_deferred:  # the rows take less room than the factor would
        assert isinstance(passes, Design)
        directly = replace(settings, solver="direct")
        return result._replace(
            deferred=cache(partial(solve, passes.copy(), loss, penalty, None, directly))
        )
    if not isinstance(loss, TweedieLoss):
        return result
    family = loss.family if result.inference is None else _with_dispersion(loss, passes, solution)
    history = None if result.history is None else result.history * loss.scale
    return result._replace(family=family, history=history)


def _with_dispersion(loss: TweedieLoss, passes: Passes, solution: Solution) -> Family:
    problem, family = solution.problem, loss.family
    if problem.settings.impute:
        passes = passes.filled(problem.means)
    theta = problem.centred(solution.thetas)[0]
    pearson = passes.gradient(TweedieLoss(family, True), problem.centre, theta).item(-1)
    constant = passes.target_sums(partial(likelihood_constant, family.power)).item()
    return family._replace(pearson=pearson / problem.moments.weight, constant=constant)


def solve_chunk(
    last: Fit | None,
    design: Design,
    code_maps: list[np.ndarray | None],
    penalty: Penalty,
    settings: Settings,
) -> Fit:
    """Fit squared loss to the rows of the last fit and these; `code_maps` renumber its levels."""
    encoding, width = design.encoding, design.encoding.n_coefficients
    if width > MAX_GRAM_WIDTH:
        raise DataError(
            f"partial_fit keeps a square matrix of the coefficients, and {width} is above its "
            f"limit of {MAX_GRAM_WIDTH}; use train, or drop a text column with many levels"
        )
    if penalty.by_target is not None:
        raise ParameterError("partial_fit takes one alpha for all the targets; use train")
    if settings.solver == "sgd":  # there are no rows left to shuffle
        settings = replace(settings, solver="auto", standardize=True, tol=None, max_iter=None)
    last = last and last.completed()
    earlier, gapped = make_room(last and _stream_of(last), design, code_maps, settings.impute)
    totals: list[Stream] = []

    def add_chunk(penalty: Penalty, precisely: bool) -> Problem:
        chunk = sum_chunk(design, gapped, precisely)
        totals[:] = [total := chunk if earlier is None else earlier.merged(chunk)]
        return Problem(penalty, settings, encoding, total.layout, total.moments())

    def fit(penalty: Penalty) -> Solution:
        problem = add_chunk(penalty, False)
        if not penalty.is_smooth or settings.solver == "gd":
            return iterate_on_gram(problem, None, None)
        solution, _, n_skipped = direct.solve_once(problem)
        can_be_precise = width <= _MAX_PRECISE_WIDTH and (earlier is None or earlier.is_precise)
        if direct.is_settled(solution) or not can_be_precise:
            return direct.finish(solution, n_skipped)
        return direct.solve_precisely(add_chunk(penalty, True), totals[0].precise_products)

    def weighting() -> Weighting:
        inference = last and last.inference
        return max(design.weighting(), inference.weighting if inference else Weighting.NONE)

    solution = with_gaps(fit_at_input_precision(fit, penalty, design), None)
    result = make_fit(solution, SquaredLoss(), encoding, totals[0].n_rows, weighting)
    return result._replace(stream=totals[0], moments=None)


def _stream_of(fit: Fit) -> Stream:
    if fit.stream is not None:
        return fit.stream
    if fit.moments is None:
        raise ParameterError(
            "partial_fit cannot continue this model: train keeps the sums that it needs only "
            "in memory, and only if its solver formed them. Use partial_fit for every chunk"
        )
    return Stream.from_moments(fit.encoding, *fit.moments)


def make_fit(
    solution: Solution,
    loss: Loss,
    encoding: Encoding,
    n_rows: int,
    weighting: Callable[[], Weighting],
) -> Fit:
    """Put a solution in the order of the coefficients, and warn of any trouble with it."""
    problem, thetas, factor = solution.problem, solution.thetas, solution.factor
    layout, moments, size = problem.layout, problem.moments, problem.size
    _warn_of_trouble(solution, loss)
    inference = score = None
    if factor is not None and problem.penalty.is_zero and not isinstance(loss, HuberLoss):
        null_losses, is_centred = _null_losses(problem, loss, factor)
        unbounded = np.zeros(thetas.shape, bool)
        if solution.unbounded is not None:
            unbounded[:, np.append(layout.coefficient_indices(), -1)] = solution.unbounded
        inference = Inference(
            factor,
            layout.order,
            n_rows,
            moments.weight,
            solution.losses,
            null_losses,
            solution.shortfalls or [0.0] * len(null_losses),
            is_centred,
            weighting(),
            unbounded,
        )
    if not loss.is_likelihood:
        shares = map(explained_share, solution.losses, moments.variances[size:].tolist())
        score = sum(shares) / len(thetas) if n_rows > 1 else math.nan
    means = layout.to_coefficients(problem.means[: size - 1])
    coefficients = np.ascontiguousarray(layout.to_coefficients(thetas[:, :-1]))
    encoding.average_weightless_levels(coefficients, means)
    return Fit(
        encoding,
        coefficients,
        thetas[:, -1].copy(),
        means,
        problem.settings.impute,
        solution.n_iter,
        solution.history,
        inference,
        score,
        solution.scales,
        moments=None if moments.covariances is None else (layout, moments, n_rows),
        gaps=solution.gaps if problem.settings.finds_gaps else None,
    )


def _null_losses(problem: Problem, loss: Loss, factor: np.ndarray) -> tuple[list[float], bool]:
    """Return the losses of a model without features, and whether that model has a constant."""
    if loss.is_likelihood:
        return [loss.null_model(True)[1]], True
    size, means, variances = problem.size, problem.means[: problem.size], problem.moments.variances
    # Without an intercept, the columns may still add up to a constant, as a category's levels do.
    if problem.settings.fit_intercept or (means * solve_factored(factor, means)).sum() > 1 - 1e-9:
        return variances[size:].tolist(), True
    return (variances[size:] + problem.means[size:] ** 2).tolist(), False


def _warn_of_trouble(solution: Solution, loss: Loss) -> None:
    if solution.unbounded is not None and isinstance(loss, TweedieLoss):
        warn_convergence(
            "y is 0 in all the rows of some level or range, so without a penalty some coefficients "
            "fall without limit; use an alpha above 0"
        )
    elif solution.unbounded is not None:
        warn_convergence(
            "the classes are separable, wholly or in part, so without a penalty some coefficients "
            "grow without limit; use a finite C"
        )
    elif not solution.converged:
        warn_convergence(
            f"the solver did not converge in {solution.n_iter} iterations; raise max_iter or tol"
            + (', or use solver="auto"' if solution.problem.settings.is_descent else "")
        )

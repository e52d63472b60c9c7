"""Fits under a falling sequence of penalties, each started from the one before."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.encoding import Encoding, Layout
from fastml._engine.linear.fit import Fit
from fastml._engine.linear.losses import Loss, SquaredLoss
from fastml._engine.linear.passes import NARROW, Moments, Objective, find_moments, measure
from fastml._engine.linear.problem import Penalty, Problem, Settings, Solution
from fastml._engine.linear.row_space import RowSpace, suits_row_space
from fastml._engine.linear.solvers.direct import solve_directly
from fastml._engine.linear.solvers.least_squares import iterate_on_gram, measured, with_gaps
from fastml._engine.linear.solvers.minimise import minimise
from fastml._engine.linear.solvers.working_set import MAX_SWEEPS, sweep_tolerance
from fastml._engine.linear.solving import make_fit, solve
from fastml._scikit_learn import warn_convergence

if TYPE_CHECKING:
    from fastml._core import PenaltyPath

_MAX_GRAM_WIDTH = 3000
_MAX_WORKING_SET = 2040  # no power of two, whose rows would share cache sets


class Rows(NamedTuple):
    """Rows without gaps, and their moments. If those have covariances, `design` is not needed."""

    encoding: Encoding
    layout: Layout
    moments: Moments
    design: Design | None
    space: RowSpace | None = None  # for the penalty that paths will follow, if it suits

    @classmethod
    def of(cls, design: Design, loss: Loss) -> "Rows":
        moments = find_moments(design, covariances=suits_gram(design, loss))
        return cls(design.encoding, design.layout, moments, design)

    def restated(self, problem: Problem) -> "Rows":
        """Add the row space, if that is the quicker way and is not there yet."""
        if self.space or self.design is None or self.moments.covariances is not None:
            return self
        is_suited = suits_row_space(problem, self.design)
        return self._replace(space=RowSpace(problem, self.design)) if is_suited else self

    def problem(self, penalty: Penalty, settings: Settings, n_outputs: int = 1) -> Problem:
        return Problem(penalty, settings, self.encoding, self.layout, self.moments, n_outputs)


def suits_gram(design: Design, loss: Loss) -> bool:
    """Tell whether a path is quickest on the Gram matrix of all the columns."""
    width = design.layout.n_columns
    is_tall = width <= min(design.length, _MAX_GRAM_WIDTH)
    return isinstance(loss, SquaredLoss) and (width <= NARROW or is_tall)


def without_gaps(design: Design, settings: Settings) -> Design:
    """View the rows with their gaps filled, if that is asked."""
    if not settings.impute:
        return design
    return design.filled(measure(design, True, covariances=False)[1].means)


def least_zeroing_strength(rows: Rows, penalty: Penalty, settings: Settings) -> float:
    """Return the least multiple of an L1 penalty on squared loss that zeroes all it applies to."""
    problem, design = rows.problem(penalty, settings), rows.design
    assert design is not None
    lassos, theta = problem.penalty.strengths()[0], np.zeros(problem.size)
    is_penalised = problem.penalty.free & (lassos > 0)
    theta[-1] = problem.means[-1] * settings.fit_intercept
    if (problem.penalty.free & ~is_penalised)[:-1].any():  # those columns are fitted first
        factors = rows.layout.to_coefficients(np.where(is_penalised[:-1], np.inf, 0))
        rest = solve(design, SquaredLoss(), penalty._replace(factors=factors), None, settings)
        theta = problem.centred(rows.layout.from_thetas(rest.thetas()))[0]
    if rows.moments.covariances is None:
        gradient = design.gradient(SquaredLoss(), problem.centre, theta)[:-2] / rows.moments.weight
    else:
        gram, linears = problem.quadratic()
        gradient = np.einsum("ij,j", gram, theta) - linears[0]
    slopes = -gradient if penalty.positive else np.abs(gradient)
    # The margin keeps rounding from letting a coefficient in.
    return float((slopes[is_penalised] / lassos[is_penalised]).max(initial=0)) * (1 + 1e-14)


def follow_path(
    rows: Rows, loss: Loss, penalty: Penalty, strengths: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each falling multiple of the penalty.

    Returns thetas as (strengths, outputs, coefficients + 1), and each fit's number of iterations.
    """
    problem, design = rows.problem(penalty, settings, loss.n_outputs), rows.design
    n_outputs = len(problem.means) - problem.size if loss.n_outputs == 1 else loss.n_outputs
    thetas = np.zeros((len(strengths), n_outputs, problem.size))
    counts, n_done = np.zeros(len(strengths), np.int64), len(strengths)
    if space := rows.restated(problem).space:
        narrow, counts = follow_path(
            Rows.of(space.design, loss), loss, space.penalty, strengths, settings
        )
        thetas = space.widened(narrow.reshape(-1, narrow.shape[2])).reshape(thetas.shape)
    elif not isinstance(loss, SquaredLoss):
        assert design is not None
        _follow_likelihood(problem, design, loss, strengths, thetas, counts)
    elif rows.moments.covariances is not None:
        gram, linears = problem.quadratic()
        for target, linear in enumerate(linears):
            path = core.PenaltyPath(problem.penalty, problem.size)
            path.use_gram(gram, linear)
            _follow(path, settings, strengths, thetas[:, target], counts)
    elif (
        design is not None
        and isinstance(design.matrix, np.ndarray)
        and penalty.l1
        and _is_small(design)
    ):
        n_done = _follow_columns(problem, design, strengths, thetas[:, 0], counts)
    else:
        n_done = 0
    if (counts < 0).any():
        warn_convergence("the solver did not converge for some penalties; raise max_iter or tol")
    thetas[..., -1] -= np.einsum("aij,j->ai", thetas, problem.centre)
    if rows.layout.order is not None:
        thetas[..., :-1] = rows.layout.to_coefficients(thetas[..., :-1])
    means = rows.layout.to_coefficients(problem.means[: problem.size - 1])
    for at in range(n_done, len(strengths)):
        assert design is not None
        start = _as_start(rows.encoding, thetas[at - 1]) if at else None
        fit = solve(design, loss, penalty.times(strengths[at]), start, settings)
        thetas[at], counts[at] = fit.thetas(), fit.n_iter
    rows.encoding.average_weightless_levels(thetas.reshape(-1, problem.size)[:, :-1], means)
    return thetas, np.abs(counts)


def fit_at(
    rows: Rows, loss: Loss, penalty: Penalty, thetas: np.ndarray, n_iter: int, settings: Settings
) -> Fit:
    """Return the whole fit at a point that a path reached in `n_iter` iterations."""
    design, problem = rows.design, rows.problem(penalty, settings, loss.n_outputs)
    assert design is not None
    start = rows.layout.from_thetas(thetas)
    solution = Solution(problem, start, [], n_iter)
    if rows.moments.covariances is not None:
        route = solve_directly if penalty.is_smooth else iterate_on_gram
        solution = with_gaps(route(problem, design, start), design)
    elif isinstance(loss, SquaredLoss):
        solution = measured(solution, design)
        # Rows that are nearly alike cost the row space digits, which `solve` takes care of.
        limits = [1e-18 * problem.penalty.value(theta) for theta in problem.centred(start)]
        if penalty.is_smooth and not np.less(solution.gaps or [], limits).all():
            return solve(design, loss, penalty, _as_start(rows.encoding, thetas), settings)
    return make_fit(solution, loss, rows.encoding, design.n_rows, design.weighting)


def _as_start(encoding: Encoding, thetas: np.ndarray) -> Fit:
    means = np.zeros(encoding.n_coefficients)
    return Fit(encoding, thetas[:, :-1], thetas[:, -1], means, False, 0, None, None)


def _is_small(design: Design) -> bool:
    """Tell whether levels may be spelled out as dense columns."""
    return design.layout.n_columns <= max(2 * design.row_cost, 2**24 / design.length)


def _follow(
    path: "PenaltyPath", settings: Settings, strengths: np.ndarray, *out: np.ndarray
) -> int:
    return path.follow(strengths, sweep_tolerance(settings), settings.max_iter or MAX_SWEEPS, *out)


def _follow_columns(
    problem: Problem, design: Design, strengths: np.ndarray, thetas: np.ndarray, counts: np.ndarray
) -> int:
    """Follow squared loss on a copy of wide rows, for as long as the working set has room."""
    origin = problem.means[-1] * problem.is_centred
    columns, target = design.weighted_columns(problem.centre, origin)
    summed = problem.with_penalty(problem.moments.weight, problem.penalty.free)
    path = core.PenaltyPath(summed.penalty, min(problem.size, _MAX_WORKING_SET))
    path.use_columns(columns[:-1], target)
    thetas[:, -1] = origin
    return _follow(path, problem.settings, strengths, thetas, counts)


def _follow_likelihood(
    problem: Problem,
    design: Design,
    loss: Loss,
    strengths: np.ndarray,
    thetas: np.ndarray,
    counts: np.ndarray,
) -> None:
    objective = Objective(design, loss, problem.centre, problem.moments.weight)
    theta, n_outputs = np.zeros(thetas[0].size), loss.n_outputs
    theta[-n_outputs:] = loss.null_model(problem.settings.fit_intercept)[0]
    for at, strength in enumerate(strengths):
        if at > 1 and problem.penalty.is_smooth and strengths[at - 1] < strengths[at - 2]:
            # Under a weak ridge, the optimum moves in proportion to the strength.
            ratio = (strength - strengths[at - 1]) / (strengths[at - 1] - strengths[at - 2])
            theta = theta + min(ratio, 1) * (theta - thetas[at - 2].T.ravel())
        result = minimise(problem.with_penalty(strength, problem.penalty.free), objective, theta)
        theta, counts[at] = result.theta, result.n_iter if result.converged else -result.n_iter
        thetas[at] = theta.reshape(-1, n_outputs).T
    if n_outputs > 1:  # as in `fit_likelihood`
        common = problem.penalty.strengths()[0][::n_outputs] == 0
        thetas[..., common] -= thetas[..., common].mean(axis=1, keepdims=True)

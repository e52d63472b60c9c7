"""Batch and stochastic gradient descent.

Standardising is done by the centre and by a rate for each parameter, so theta stays in the user's
units and the penalties keep their meaning.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastml import _costs
from fastml._dispatch import core
from fastml._engine.linear.design import RUN_LENGTH, Design
from fastml._engine.linear.losses import SquaredLoss
from fastml._engine.linear.passes import Objective
from fastml._engine.linear.problem import Problem, Result
from fastml._errors import ParameterError

# Rows are shuffled singly for as long as they fit in cache.
_MAX_SINGLY_SHUFFLED = 2**16


def _unit_rates(problem: Problem, scales: np.ndarray) -> np.ndarray:
    """Return each parameter's step for a learning rate of 1."""
    penalty = problem.penalty
    if not problem.settings.standardize:
        return penalty.free.astype(float)
    squares = scales * scales + penalty.strengths()[1]
    return np.divide(1, squares, out=np.zeros(len(squares)), where=penalty.free)


def _too_large(problem: Problem, safe: float) -> ParameterError:
    return ParameterError(
        f"learning_rate={problem.settings.learning_rate:g} is too large for this data, so the "
        f'descent diverges; learning_rate={safe:.2g} or "auto" would work'
    )


def _largest_eigenvalue(
    multiply: Callable[[np.ndarray], np.ndarray], rates: np.ndarray, slack: float
) -> float:
    """Estimate that of the rates times a matrix, from below, until it grows by under `slack`."""
    roots, length = np.sqrt(rates), 0.0
    vector = core.random_integers(0, len(rates)) / 2.0**64 - 0.4
    for turn in range(60):  # power iteration
        vector = roots * multiply(roots * vector)
        before, length = length, float(np.hypot.reduce(vector, initial=0))
        if length == 0 or (turn > 4 and length < (1 + slack) * before):
            break
        vector /= length
    return length


def descend_on_gram(
    problem: Problem, gram: np.ndarray, linear: np.ndarray, theta: np.ndarray, factor: np.ndarray
) -> Result:
    """Descend squared loss in place. The result's history holds each step's change of loss."""
    settings, penalty, size = problem.settings, problem.penalty, problem.size
    gram, scales = np.ascontiguousarray(gram), problem.scales()
    rates = _unit_rates(problem, scales)
    hessian = gram + np.diag(penalty.strengths()[1]) if penalty.l2 else gram
    curvature = _largest_eigenvalue(partial(core.column_products, hessian), rates, 1e-4) or 1.0
    rate = settings.learning_rate or 1 / curvature
    if rate * curvature > 2 * (1 + settings.momentum):
        raise _too_large(problem, 1 / curvature)
    rates *= rate
    tol = settings.tolerance(1e-9)
    least = core.least_eigenvalue(factor) if tol else 1.0
    descent = core.LinearDescent(theta, penalty, rates, scales, settings.momentum, tol, least, True)
    remaining = settings.max_iter or min(2_000_000, max(10_000, 10**11 // size**2))
    parts = []
    while remaining and not descent.converged:  # each turn is short, so that Ctrl-C gets through
        changes = np.empty(min(remaining, 65_536, 1 + 10**8 // size**2))
        parts.append(changes[: descent.run_on_gram(gram, linear, changes)])
        remaining -= len(parts[-1])
        if not parts[-1].sum() <= 0 and not sum(part.sum() for part in parts) <= 0:
            raise _too_large(problem, 0.5 / curvature)
    changes = np.concatenate(parts)
    return Result(theta, len(changes), descent.converged or tol == 0, history=changes)


def _curvature_bound(problem: Problem, objective: Objective, rates: np.ndarray) -> float:
    """Estimate the largest curvature that the loss can have."""
    passes, n_outputs, bare = objective.passes, problem.n_outputs, objective.bare()
    if passes.layout.n_sparse < passes.n_rows / 1000:
        bare = bare.sample(passes.n_rows // max(4000, 20 * problem.size))
    own = rates[n_outputs - 1 :: n_outputs]
    largest = _largest_eigenvalue(lambda vector: bare.evaluate(vector)[1], own, 0.02)
    ridges = problem.penalty.strengths()[1]
    return (largest * objective.loss.max_curvature + (ridges * rates).max()) or 1.0


def descend(problem: Problem, objective: Objective, start: np.ndarray) -> Result:
    """Descend any loss by whole passes, or by epochs of mini-batches."""
    settings, penalty, passes = problem.settings, problem.penalty, objective.passes
    scales = problem.scales()
    unit_rates = _unit_rates(problem, scales)
    curvature = _curvature_bound(problem, objective, unit_rates)
    is_stochastic, batch_size = settings.solver == "sgd", 0
    if is_stochastic:
        if not isinstance(passes, Design):
            raise ParameterError('solver="sgd" needs its rows in memory; use "gd" or "auto"')
        # Every batch updates every parameter, so it should hold about as many values.
        batch_size = settings.batch_size or max(32, int(problem.size / passes.row_cost))
        batch_size = min(batch_size, passes.length)
        # A batch is steeper than the whole by about the squared length of a row over its size.
        noise = 0.0 if batch_size == passes.length else 2 / batch_size
        row_length = (unit_rates * scales**2).sum() / problem.n_outputs
        curvature += noise * row_length * max(objective.loss.max_curvature, 0.5)
    safe = (1 - settings.momentum if is_stochastic else 1) / curvature
    rates = unit_rates * (settings.learning_rate or safe)
    tol = settings.tolerance(1e-4 if is_stochastic else 1e-8)
    default_count = int(np.clip(3e9 / (passes.n_rows * passes.row_cost), 1000, 30_000))
    max_iter = settings.max_iter or default_count

    theta, is_known = start.copy(), problem.moments.covariances is not None
    least = core.least_eigenvalue(problem.factor(problem.quadratic()[0])[0]) if is_known else 1
    descent = core.LinearDescent(
        theta, penalty, rates, scales, settings.momentum, tol, least, is_known
    )
    loss, centre = objective.loss, objective.centre
    task = None  # a pass that is worth sharing among threads goes through Python
    if isinstance(passes, Design):
        seconds = passes.length * passes.score_seconds(loss.n_outputs)
        task = passes.task(centre) if seconds < 2 * _costs.SHORTEST_PASS else None
    delegate = partial(passes.gradient, loss, centre)
    compiled = core.LinearObjective(task, loss.kernel(), objective.weight, delegate)
    if isinstance(passes, Design) and is_stochastic:
        length = passes.length
        task = core.LinearTask(passes.rows, centre, np.arange(length, dtype=np.int64), 0, length)
        run_length = 1 if length <= _MAX_SINGLY_SHUFFLED else RUN_LENGTH
        row_weight = objective.weight / length
        descent.use_batches(task, loss.kernel(), batch_size, row_weight, run_length, settings.seed)
    sums, has_gradient = _first_sums(problem, objective, theta)
    history, n_steps = np.array([sums[-2] + penalty.value(theta)]), 0
    is_automatic, slack = not settings.learning_rate, 100 * settings.rounding
    while n_steps < max_iter and not descent.converged:  # max_iter may be too many to allocate
        history = np.resize(history, min(max_iter, 2 * n_steps + 4096) + 1)
        n_steps = descent.run(compiled, sums, has_gradient, history, n_steps, is_automatic, slack)
        if n_steps < 0:
            raise _too_large(problem, safe / 2)
    if history[n_steps] > history[0] * (1 + 1e-9) and settings.learning_rate:
        raise _too_large(problem, safe / 2)
    converged = descent.converged or tol == 0
    return Result(theta, n_steps, converged, sums.item(-2), history[: n_steps + 1].copy())


def _first_sums(
    problem: Problem, objective: Objective, theta: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Return the mean gradient and loss, and whether the first is there: an epoch needs none."""
    loss, has_one_target = objective.loss, len(problem.means) == problem.size + 1
    is_plain = isinstance(loss, SquaredLoss) and has_one_target and not theta.any()
    if not is_plain or problem.settings.solver != "sgd":
        return objective.passes.gradient(loss, objective.centre, theta) / objective.weight, True
    assert isinstance(loss, SquaredLoss)
    sums = np.zeros(len(theta) + 2)
    sums[-2] = (problem.moments.variances[-1] + (problem.means[-1] - loss.origin) ** 2) / 2
    return sums, False

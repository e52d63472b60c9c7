"""Batch and stochastic gradient descent.

Standardising is done by the centre and by a rate for each parameter, so theta stays in the user's
units and the penalties keep their meaning.
"""

import numpy as np

from fastml._dispatch import core
from fastml._errors import ParameterError
from fastml.linear.design import RUN_LENGTH, Design, expand_runs
from fastml.linear.passes import Objective
from fastml.linear.solvers.factor import DEPENDENT_SHARE
from fastml.linear.solvers.problem import Problem, Result

# Rows are shuffled singly for as long as they fit in cache.
_MAX_SINGLY_SHUFFLED = 2**16


def _unit_rates(problem: Problem, scales: np.ndarray) -> np.ndarray:
    """Return each parameter's step for a learning rate of 1."""
    penalty = problem.penalty
    if not problem.settings.standardize:
        return penalty.free.astype(float)
    squares = scales * scales
    if penalty.l2:
        squares[: penalty.n_penalised] += penalty.l2
    return np.divide(1, squares, out=np.zeros(len(squares)), where=penalty.free)


def _too_large(problem: Problem, safe: float) -> ParameterError:
    return ParameterError(
        f"learning_rate={problem.settings.learning_rate:g} is too large for this data, so the "
        f'descent diverges; learning_rate={safe:.2g} or "auto" would work'
    )


def descend_on_gram(
    problem: Problem, gram: np.ndarray, linear: np.ndarray, flattest: float
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Descend squared loss from zero; return theta, each step's change of loss, and convergence."""
    settings, penalty, size = problem.settings, problem.penalty, problem.size
    scales = problem.scales()
    rates = _unit_rates(problem, scales)
    steepest = core.steepest_curvature(gram, np.sqrt(rates), penalty) or 1.0
    rate = settings.learning_rate or 1 / steepest
    if rate * steepest > 2 * (1 + settings.momentum):
        raise _too_large(problem, 1 / steepest)
    rates *= rate
    theta = np.zeros(size)
    tol = 1e-9 if settings.tol is None else settings.tol
    descent = core.LinearDescent(
        theta, penalty, rates, scales, settings.momentum, tol, flattest, True
    )
    remaining = settings.max_iter or min(2_000_000, max(10_000, 10**11 // size**2))
    parts = []
    while remaining and not descent.converged:  # each turn is short, so that Ctrl-C gets through
        changes = np.empty(min(remaining, 65_536, 1 + 10**8 // size**2))
        parts.append(changes[: descent.run_on_gram(gram, linear, changes)])
        remaining -= len(parts[-1])
        if not parts[-1].sum() <= 0 and not sum(part.sum() for part in parts) <= 0:
            raise _too_large(problem, 0.5 / steepest)
    return theta, parts[0] if len(parts) == 1 else np.concatenate(parts), descent.converged


def flattest_curvature(problem: Problem, factor: np.ndarray | None) -> float:
    """Return the least curvature of the quadratic that descent must wait for."""
    if factor is None:
        factor = problem.penalty.factor(problem.quadratic()[0], DEPENDENT_SHARE)[0]
    return core.flattest_curvature(factor)


def _curvature_bound(problem: Problem, objective: Objective, rates: np.ndarray) -> float:
    """Estimate the largest curvature that the loss can have, by power iteration."""
    passes, n_outputs, n_classes = objective.passes, problem.n_outputs, objective.loss.n_classes
    bare = Objective(passes.for_target(None), core.LinearLoss(), objective.centre, objective.weight)
    if passes.layout.n_sparse < passes.n_rows / 1000:
        bare = bare.sample(passes.n_rows // max(4000, 20 * problem.size))
    roots = np.sqrt(rates[n_outputs - 1 :: n_outputs])
    vector = core.random_integers(0, problem.size) / 2.0**64 - 0.4
    length = 0.0
    for turn in range(30):
        vector = roots * bare.evaluate(roots * vector)[1]
        before, length = length, core.inner_product(vector, vector) ** 0.5
        if length == 0 or (turn > 4 and length < 1.02 * before):
            break
        vector /= length
    bound = length * (1 if n_classes == 0 else 0.25 if n_classes == 2 else 0.5)
    penalty = problem.penalty
    return (bound + penalty.l2 * rates[: penalty.n_penalised].max()) or 1.0


def descend(problem: Problem, objective: Objective, start: np.ndarray) -> Result:
    """Descend any loss by whole passes, or by epochs of mini-batches."""
    settings, penalty, passes = problem.settings, problem.penalty, objective.passes
    scales = problem.scales()
    unit_rates = _unit_rates(problem, scales)
    steepest = _curvature_bound(problem, objective, unit_rates)
    epochs = None
    if settings.solver == "sgd":
        if not isinstance(passes, Design):
            raise ParameterError('solver="sgd" needs its rows in memory; use "gd" or "auto"')
        epochs = _Epochs(problem, objective, passes)
        # A batch is steeper than the whole by about the squared length of a row over its size.
        row_length = (unit_rates * scales**2).sum() / problem.n_outputs
        steepest += epochs.noise * row_length * (0.5 if objective.loss.n_classes else 1)
    safe = (1 - settings.momentum if epochs else 1) / steepest
    rates = unit_rates * (settings.learning_rate or safe)
    tol = settings.tolerance(1e-4 if epochs else 1e-8)
    default_count = int(np.clip(3e9 / (passes.n_rows * passes.row_cost), 1000, 30_000))
    max_iter = settings.max_iter or default_count

    theta = start.copy()
    is_known = problem.moments.covariances is not None
    flattest = flattest_curvature(problem, None) if is_known else 1
    descent = core.LinearDescent(
        theta, penalty, rates, scales, settings.momentum, tol, flattest, is_known
    )
    loss, gradient = _first_evaluation(problem, objective, theta, epochs is not None)
    history = [loss + penalty.value(theta)]
    while (gradient is None or not descent.check(gradient)) and len(history) <= max_iter:
        before = theta.copy()
        if epochs:
            epochs.run(descent, gradient if len(history) > 1 else None)
        else:
            descent.step_once()
        new_loss, new_gradient = objective.evaluate(theta)
        value = new_loss + penalty.value(theta)
        if settings.learning_rate and not value <= 4 * history[0]:
            raise _too_large(problem, safe / 2)
        ceiling = history[0 if settings.momentum and not epochs else -1] * (
            1 + 100 * settings.rounding
        )
        if not settings.learning_rate and not value <= ceiling:
            # The estimate of the curvature missed something, such as a few extreme rows.
            theta[:], value = before, history[-1]
            rates *= 0.5 if value < np.inf and new_loss < 4 * history[0] else 0.1
            descent.forget_step()
            if gradient is None:
                gradient = objective.evaluate(theta)[1]
        else:
            loss, gradient = new_loss, new_gradient
        history.append(value)
    if history[-1] > history[0] * (1 + 1e-9) and settings.learning_rate:
        raise _too_large(problem, safe / 2)
    converged = descent.converged or tol == 0
    return Result(theta, len(history) - 1, converged, loss, np.array(history))


def _first_evaluation(
    problem: Problem, objective: Objective, theta: np.ndarray, is_stochastic: bool
) -> tuple[float, np.ndarray | None]:
    """Return the loss and gradient; a first epoch needs no gradient, and so perhaps no pass."""
    loss = objective.loss
    is_plain = not loss.n_classes and loss.threshold == np.inf and not theta.any()
    if is_stochastic and is_plain and len(problem.means) == problem.size + 1:
        return (problem.moments.variances[-1] + (problem.means[-1] - loss.origin) ** 2) / 2, None
    return objective.evaluate(theta)


class _Epochs:
    """Shuffles the rows and runs mini-batches over them."""

    def __init__(self, problem: Problem, objective: Objective, design: Design) -> None:
        self.objective, self.design = objective, design
        # Every batch updates every parameter, so it should hold about as many values.
        self.batch_size = min(
            problem.settings.batch_size or max(32, int(problem.size / design.row_cost)),
            design.length,
        )
        self.noise = 0.0 if self.batch_size == design.length else 2 / self.batch_size
        self.generator = np.random.default_rng(problem.settings.seed)

    def run(self, descent: "core.LinearDescent", gradient: np.ndarray | None) -> None:
        length, objective = self.design.length, self.objective
        if length <= _MAX_SINGLY_SHUFFLED:
            order = self.generator.permutation(length)
        else:
            runs = self.generator.permutation(-(-length // RUN_LENGTH))
            order = expand_runs(runs * RUN_LENGTH, length)
        descent.run_epoch(
            self.design.rows,
            objective.centre,
            order,
            objective.loss,
            self.batch_size,
            objective.weight / length,
            gradient,
        )

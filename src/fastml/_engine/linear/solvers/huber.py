"""Huber's loss, minimised together with the scale σ of the residuals.

At the best σ, the residuals clipped at ±εσ have a root mean square of σ. That is one equation in
log σ, solved by secant steps around fits at a fixed σ.
"""

import math
from dataclasses import replace

import numpy as np

from fastml._engine.linear.factor import shorten
from fastml._engine.linear.losses import HuberLoss
from fastml._engine.linear.passes import Objective, Passes, measure
from fastml._engine.linear.problem import Penalty, Problem, Result, Settings, Solution
from fastml._engine.linear.solvers.least_squares import fit_each_target
from fastml._engine.linear.solvers.minimise import MAX_HESSIAN_SIZE, minimise


def fit_huber(
    passes: Passes, loss: HuberLoss, penalty: Penalty, start: np.ndarray | None, settings: Settings
) -> Solution:
    """Fit every target, each with its own scale."""
    passes, moments = measure(passes, settings.impute, covariances=False)
    problem = Problem(penalty, settings, passes.encoding, passes.layout, moments)
    size = problem.size
    # An outlier drags the mean away, so targets are measured from a value that they take.
    origins = passes.typical_values()[size:] * problem.is_centred
    spreads = np.hypot(moments.variances[size:] ** 0.5, problem.means[size:] - origins)

    def fit(at: int, squared: Objective, theta: np.ndarray) -> Result:
        result = _fit_target(problem, squared.passes, loss.epsilon, origins[at], spreads[at], theta)
        return result._replace(loss=squared.evaluate(result.theta)[0])

    return fit_each_target(problem, passes, start, origins, fit)


def _fit_target(
    problem: Problem,
    passes: Passes,
    epsilon: float,
    origin: float,
    spread: float,
    theta: np.ndarray,
) -> Result:
    """Fit one target, whose root mean square about `origin` is `spread`."""
    weight, n_iter = problem.moments.weight, 0
    if spread == 0:
        return Result(0 * theta, 0, True, scale=0.0)
    histories: list[np.ndarray] = []
    low, high, log_scale = -math.inf, math.inf, math.log(spread)
    previous, fitted = None, 0.0
    for _ in range(100):
        scale = math.exp(log_scale)
        loss = HuberLoss(epsilon, scale, origin)
        # The loss is divided by σ, which is the same as multiplying the penalty.
        objective = Objective(passes, loss, problem.centre, weight)
        scaled = problem.with_penalty(scale, problem.penalty.free)
        # Tolerances are relative to the coefficients, which may dwarf the residuals that set σ.
        sharpness = min(1, 100 * scale / fitted) if fitted else 1
        scaled.settings = replace(problem.settings, sharpness=sharpness)
        result = minimise(scaled, objective, theta)
        theta, n_iter = result.theta, n_iter + result.n_iter
        if result.history is not None:
            histories.append(result.history[1 if histories else 0 :] / scale + scale / 2)

        clipped = passes.gradient(loss, problem.centre, theta)[-1] / weight
        excess = 0.5 * math.log(max(clipped / scale**2, 1e-12))
        low, high = (log_scale, high) if excess > 0 else (low, log_scale)
        # When most rows fit exactly the best σ is zero, and rounding sets a floor under it.
        fitted = np.abs(theta * problem.scales()).sum()
        floor = max(1e-13 * fitted, 1e-14 * abs(origin), 1e-30 * spread, 1e-150)
        is_exact = excess < 0 and clipped**0.5 <= floor
        is_settled = abs(excess) < 1e-6 or high - low < 1e-6 or is_exact
        if is_settled or not result.converged:
            break
        move = excess
        if previous is not None:  # a flat stretch must not send the secant too far
            slope = (previous[1] - excess) / (log_scale - previous[0])
            move = excess / max(slope, min(1, abs(excess) / 2))
        previous = log_scale, excess
        log_scale += move
        if not low < log_scale < high:
            log_scale = (low + high) / 2
    hessian = None
    can_shorten = problem.size <= MAX_HESSIAN_SIZE and not problem.settings.is_descent
    if problem.penalty.is_zero and can_shorten:
        hessian = objective.hessian(theta)[0] if result.hessian is None else result.hessian
        theta = shorten(theta[None], problem.factor(hessian)[0])[0]
    history = np.concatenate(histories) if histories else None
    converged = result.converged and is_settled
    scale = min(scale, clipped**0.5)
    return Result(theta, n_iter, converged, history=history, hessian=hessian, scale=scale)

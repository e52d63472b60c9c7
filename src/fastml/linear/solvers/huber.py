"""Huber's loss, minimised together with the scale σ of the residuals.

At the best σ, the residuals clipped at ±εσ have a root mean square of σ. That is one equation in
log σ, solved by secant steps around fits at a fixed σ.
"""

import math
from dataclasses import replace

import numpy as np

from fastml._dispatch import core
from fastml.linear.passes import Objective, Passes
from fastml.linear.solvers.factor import shorten
from fastml.linear.solvers.general import minimise
from fastml.linear.solvers.problem import Problem, Result


def fit_huber(
    problem: Problem, passes: Passes, origin: float, spread: float
) -> tuple[Result, float]:
    """Fit one target, whose root mean square about `origin` is `spread`; also return σ."""
    epsilon, base, weight = problem.settings.huber_epsilon, problem.penalty, problem.moments.weight
    assert epsilon is not None
    theta, n_iter = np.zeros(problem.size), 0
    if spread == 0:
        return Result(theta, 0, True), 0.0
    histories: list[np.ndarray] = []
    low, high, log_scale = -math.inf, math.inf, math.log(spread)
    previous, fitted = None, 0.0
    for _ in range(100):
        scale = math.exp(log_scale)
        loss = core.LinearLoss(0, epsilon * scale, origin)
        # The loss is divided by σ, which is the same as multiplying the penalty.
        objective = Objective(passes, loss, problem.centre, weight)
        scaled = problem.with_penalty(scale, base.free)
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
    hessian = result.hessian if problem.settings.is_unpenalised else None
    if hessian is not None:
        theta = shorten(theta[None], problem.factor(hessian)[0])[0]
    history = np.concatenate(histories) if histories else None
    converged = result.converged and is_settled
    return Result(theta, n_iter, converged, history=history, hessian=hessian), min(
        scale, clipped**0.5
    )

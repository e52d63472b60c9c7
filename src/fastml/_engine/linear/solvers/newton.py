"""Newton's method, proximal where there is an L1 penalty. Samples of the rows save passes."""

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.passes import Objective
from fastml._engine.linear.problem import Problem, Result

# A Hessian from this many rows for each parameter shrinks the error about tenfold a step.
_ROWS_PER_PARAMETER = 300
# Below this many multiplications, a Hessian costs less than deciding whether to reuse it.
_CHEAP_HESSIAN = 2e6
# With this many values in a row, a Hessian costs several passes.
_LONG_ROW = 40


def is_enough_descent(
    before: float,
    after: float,
    expected: float,
    rounding: float,
    step: np.ndarray,
    *gradients: np.ndarray,
) -> bool:
    """Tell whether a step lowered the objective by a fair part of the `expected` linear decrease.

    `gradients` are the loss's before and after. They decide when the values are too close to.
    """
    if abs(after - before) > rounding * before or after != after:
        return after <= before - 1e-4 * expected
    return core.inner_product(step, gradients[1] - gradients[0]) <= 1.99 * expected


def sample_stride(objective: Objective, size: int) -> int:
    """Return how thinly the rows may be sampled for `size` parameters."""
    passes = objective.passes
    # A sample would miss rare levels, and products of sparse columns are cheap in any case.
    if passes.layout.n_sparse > passes.n_rows / 3000:
        return 1
    # A row tells of every class at once, though not equally.
    stride = int(passes.n_rows / max(_ROWS_PER_PARAMETER * size / objective.loss.n_outputs, 8000))
    return stride if stride > 2 else 1


def _bfgs_update(hessian: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Correct a Hessian so that it maps the step to the change of gradient that it caused."""
    image = core.column_products(hessian, step)
    found, assumed = core.inner_product(change, step), core.inner_product(image, step)
    if not min(found, assumed) > 0:
        return hessian
    return hessian + np.outer(change, change) / found - np.outer(image, image) / assumed


def newton(
    problem: Problem,
    objective: Objective,
    theta: np.ndarray,
    tol: float | None = None,
    max_iter: int | None = None,
    *,
    stride: int = 1,
    first: tuple[float, np.ndarray] | None = None,
) -> Result:
    """Minimise from theta, until a step changes it by less than `tol` of its size.

    Hessians come from one row in `stride` for as long as that works well. `first` is the
    objective's value and gradient at theta, if known.
    """
    settings, penalty, scales = problem.settings, problem.anchored().penalty, problem.scales()
    tol = settings.tolerance(objective.loss.tolerance) if tol is None else tol
    max_iter = max_iter or settings.max_iter or 300
    n_rows, rounding = objective.passes.n_rows, settings.rounding
    # With an L1 penalty, a step takes several factorisations, each as dear as a short Hessian.
    is_cheap = n_rows * len(theta) ** 2 < _CHEAP_HESSIAN or (
        not penalty.is_smooth and n_rows < 4 * len(theta)
    )
    # Without a real penalty, only the exact Hessian shows every direction; inference needs it too.
    ends_exactly = penalty.is_smooth and penalty.l2 < 1e-10 * scales.max() ** 2
    # Far from the optimum, a BFGS update may then stand in for every other Hessian.
    alternates = penalty.is_smooth and stride == 1 and not (is_cheap or ends_exactly)
    alternates &= objective.loss.is_likelihood and objective.passes.row_cost >= _LONG_ROW
    may_be_unbounded = objective.loss.may_be_unbounded and penalty.is_zero
    loss, gradient = first or objective.evaluate(theta)
    value = loss + penalty.value(theta)
    hessian, damping = np.empty(0), 0.3 / objective.loss.max_slope
    is_fresh, was_close, n_slow, last_decrease = True, False, 0, np.inf
    for n_iter in range(1, max_iter + 1):
        if is_fresh:
            hessian = objective.sample(stride).hessian(theta)[0]
        is_exact = is_fresh and stride == 1
        damped = hessian
        if not penalty.is_smooth:
            # Where few rows have curvature, the plain step is vast, dense and slow to find.
            # Levenberg-Marquardt damping by the gradient's size prevents that, and then fades.
            slopes = penalty.subgradient(theta, gradient) / np.where(scales, scales, 1)
            damped = hessian + np.diag(damping * np.abs(slopes).max() * scales**2)
        target, decrease = core.minimise_quadratic(damped, gradient, theta, penalty, 1e-9, 2000)[:2]
        change = core.relative_change(theta, target, scales)
        # Near an optimum the decrease collapses; on the way to infinity it only shrinks e-fold.
        unit = objective.loss.unit(value)
        is_slow = decrease > 0.03 * last_decrease and decrease > 1e-20 * unit
        share = 1e-6 if is_slow else 0.1 if alternates and not is_fresh else 1
        is_close = change <= share * tol or decrease <= rounding**2 * unit
        if is_close and (not ends_exactly or (is_exact and (was_close or change < 1e-7))):
            return Result(target, n_iter, True, loss - decrease / 2, hessian=hessian)
        n_slow = n_slow + 1 if is_slow and is_exact else 0
        if may_be_unbounded and n_slow > 2 and decrease < 1e-11:
            return Result(theta, n_iter, True, loss, hessian=hessian, is_unbounded=True)

        fraction, trial = 1.0, target
        while True:
            trial_loss, trial_gradient = objective.evaluate(trial)
            trial_value = trial_loss + penalty.value(trial)
            step, expected = trial - theta, fraction * decrease
            if is_enough_descent(
                value, trial_value, expected, rounding, step, gradient, trial_gradient
            ):
                break
            fraction *= 0.5 if fraction > 0.2 else 0.1
            if fraction < 1e-14 or (fraction < 0.2 and not is_exact):
                trial, trial_loss, trial_gradient, trial_value = theta, loss, gradient, value
                break
            trial = theta + fraction * (target - theta)
        if is_exact and (trial is theta or (n_slow > 2 and decrease < 1e-14 * unit)):
            # Rounding hides any further gain.
            converged = change <= tol or decrease < 1e-9 * unit
            return Result(theta, n_iter, converged, loss, hessian=hessian)
        if alternates and trial is not theta:
            hessian = _bfgs_update(hessian, step, trial_gradient - gradient)
        theta, loss, gradient, value = trial, trial_loss, trial_gradient, trial_value

        damping *= 4 if fraction < 1 else 0.25
        went_badly = fraction < 1 or (is_slow and change < 0.05)
        if went_badly and is_fresh:
            stride = max(1, stride // 4)
        if is_close:
            stride = 1
        skips = alternates and is_fresh and change > 0.02
        is_fresh = is_cheap or is_close or (not skips and (went_badly or change > 0.02))
        was_close, last_decrease = is_close, decrease
    return Result(theta, max_iter, False, loss, hessian=hessian)

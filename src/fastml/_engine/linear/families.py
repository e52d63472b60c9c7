"""Generalised linear models with a log link: Poisson, gamma and the rest of the Tweedie family."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.losses import Loss
from fastml._engine.linear.passes import Passes
from fastml._errors import DataError, ModelFileError

if TYPE_CHECKING:
    from fastml._core import LinearLoss

_MAX_OFFSET = 100


class Family(NamedTuple):
    """What a fit with a log link keeps. The last two are known only beside an `Inference`."""

    power: float  # the variance is the dispersion times this power of the mean
    unit: float  # the mean of y, in which the loss and the factor of its Hessian are measured
    pearson: float = 0.0  # the mean squared Pearson residual, in that unit
    constant: float = 0.0  # the sum of the log-likelihood's terms in y alone

    @property
    def name(self) -> str:
        return {1.0: "Poisson", 2.0: "Gamma"}.get(self.power, f"Tweedie (power {self.power:g})")

    @property
    def scale(self) -> float:
        """The deviance of y over the deviance of y / unit."""
        return self.unit ** (2 - self.power)

    @classmethod
    def from_state(cls, state: Any) -> "Family":
        """Rebuild from a list of the fields, trusting none of it."""
        if not all(type(value) is float and math.isfinite(value) for value in state):
            raise ModelFileError("the family is not valid")
        family = cls(*state)
        if family.unit <= 0 or family.pearson < 0:
            raise ModelFileError("the family's unit or dispersion is not valid")
        return family


class TweedieLoss(Loss):
    """Half the deviance. Measuring y by its mean spares solvers' thresholds from its units."""

    tolerance, is_zero_at_infinity = 1e-4, False

    def __init__(self, family: Family, for_inference: bool = False) -> None:
        self.family, self.for_inference, self.scale = family, for_inference, family.scale
        self.may_be_unbounded = family.power < 2  # only then may y be 0
        self.null = (0.0, 0.0)

    def kernel(self) -> "LinearLoss":
        return core.TweedieLoss(self.family.power, self.family.unit, self.for_inference)

    def null_model(self, fit_intercept: bool) -> tuple[list[float], float]:
        return ([self.null[0]], self.null[1]) if fit_intercept else ([0.0], math.inf)

    def as_expected(self) -> "TweedieLoss":
        return self if self.family.power == 1 else TweedieLoss(self.family, for_inference=True)


def tweedie_loss(passes: Passes, power: float) -> TweedieLoss:
    """Return the loss for these rows, refusing targets outside its range."""
    weight, total, observed, fitted = passes.target_sums(partial(_null_sums, power)).tolist()
    if not (total > 0 and observed > 0):
        raise DataError(f"a log link needs y to have a mean above 0, but it is {total / weight:g}")
    unit = total / weight
    if not abs(math.log(unit)) * max(1, abs(2 - power)) < 300:
        raise DataError(f"y has a mean of {unit:.3g}, which is too far from 1; rescale it")
    loss = TweedieLoss(Family(power, unit))
    loss.neutral_intercept = intercept = math.log(observed / fitted)
    bare = passes.select(np.empty(0, np.int64))
    loss.null = intercept, bare.gradient(loss, np.zeros(1), np.array([intercept])).item(-2) / weight
    return loss


def check_range(power: float, y: np.ndarray) -> None:
    """Name the first target that the family cannot produce."""
    if power >= 1 and (y.min() < 0 or (power >= 2 and y.min() == 0)):
        row = int((y <= 0 if power >= 2 else y < 0).argmax())
        raise DataError(
            f"the {Family(power, 1).name} family needs y {'above' if power >= 2 else 'of at least'}"
            f" 0, but y is {y[row]:g} in row {row}"
        )


def _null_sums(
    power: float, y: np.ndarray, weights: np.ndarray | None, offsets: np.ndarray | None
) -> np.ndarray:
    """Sum the weights, y, and the two sides of the equation for a lone intercept."""
    check_range(power, y)
    weighted = y if weights is None else y * weights
    sums = [len(y) if weights is None else weights.sum(), weighted.sum()]
    if offsets is None:
        return np.array([*sums, *sums[::-1]])
    if (largest := max(offsets.max(), -offsets.min())) * max(1, abs(power) - 1) > _MAX_OFFSET:
        raise DataError(
            f"an offset of size {largest:g} is too large: it is added to the logarithm of the "
            "mean, so pass np.log(exposure)"
        )
    observed = weighted if power == 1 else weighted * np.exp((1 - power) * offsets)
    fitted = np.exp((2 - power) * offsets)
    return np.array(
        [*sums, observed.sum(), (fitted if weights is None else fitted * weights).sum()]
    )


def likelihood_constant(
    power: float, y: np.ndarray, weights: np.ndarray | None, offsets: np.ndarray | None
) -> np.ndarray:
    """Sum the terms of Poisson's or gamma's log-likelihood that depend on y alone."""
    if power == 2:
        terms = -np.log(y)
    elif power == 1:
        from scipy.special import gammaln, xlogy

        if y.max() < len(y) and np.array_equal(counts := y.astype(np.int64), y):
            weights = np.bincount(counts, weights)  # each count once
            y = np.arange(len(weights), dtype=float)
        terms = xlogy(y, y) - y - gammaln(y + 1)
    else:
        return np.zeros(1)
    return np.array([(terms if weights is None else terms * weights).sum()])


def deviance(
    power: float, y: np.ndarray, log_means: np.ndarray, weights: np.ndarray | None
) -> float:
    """Return the summed deviance of y from these means."""
    rows = core.LinearRows(np.empty((len(y), 0)), y[:, None], weights, log_means)
    family, sums = Family(power, float(np.abs(y).mean()) or 1.0), np.zeros(3)
    task = core.LinearTask(rows, np.zeros(1), None, 0, len(y))
    core.linear_gradient(task, TweedieLoss(family).kernel(), np.zeros(1), sums)
    return 2 * family.scale * max(sums.item(-2), 0.0)

"""What solvers are asked, and what they answer."""

from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastml._dispatch import core
from fastml.linear.encoding import Encoding, Layout
from fastml.linear.passes import Moments
from fastml.linear.solvers.factor import DEPENDENT_SHARE

if TYPE_CHECKING:
    from fastml._core import LinearPenalty

# A square matrix of this many columns takes 288 MB.
MAX_GRAM_WIDTH = 6000


@dataclass(slots=True)
class Settings:
    """An estimator's checked parameters. None leaves `tol` and the like to the solver."""

    l1: float
    l2: float
    is_summed: bool  # whether the penalties stand beside the summed loss, rather than the mean
    fit_intercept: bool
    positive: bool
    impute: bool
    tol: float | None
    max_iter: int | None
    solver: str = "auto"
    huber_epsilon: float | None = None
    learning_rate: float | None = None
    momentum: float = 0.0
    standardize: bool = True
    batch_size: int | None = None
    seed: int = 0
    held: np.ndarray | None = None  # design columns whose coefficients stay at zero
    sharpness: float = 1.0  # below 1 where the scores dwarf the residuals, and cancel in them

    def tolerance(self, default: float) -> float:
        """Return the relative error at which a solver with this default should stop."""
        return self.sharpness * (default if self.tol is None else self.tol)

    @property
    def rounding(self) -> float:
        """Rounding blurs the difference between losses that are closer than this share."""
        return 1e-12 / self.sharpness

    @property
    def is_unpenalised(self) -> bool:
        return not (self.l1 or self.l2 or self.positive)

    @property
    def is_smooth(self) -> bool:
        return not (self.l1 or self.positive)


class Problem:
    """The settings, applied to columns whose moments are known."""

    def __init__(
        self,
        settings: Settings,
        encoding: Encoding,
        layout: Layout,
        moments: Moments,
        n_outputs: int = 1,
    ) -> None:
        self.settings, self.moments, self.n_outputs = settings, moments, n_outputs
        self.size = size = layout.n_columns + 1
        self.means = means = moments.means
        # Solvers work on columns less this, so their intercept is the score at the centre.
        is_centred = settings.fit_intercept and settings.standardize
        self.centre = means[:size] if is_centred else np.zeros(size)
        free = core.free_parameters(means[:size], moments.variances, settings.fit_intercept)
        if encoding.categories and settings.is_unpenalised:
            in_order = layout.to_coefficients(means[: size - 1])
            references = encoding.reference_levels(in_order, settings.fit_intercept)
            free[:-1] &= ~np.isin(layout.coefficient_indices(), references)
        if settings.held is not None:
            free[settings.held] = False
        divisor = moments.weight if settings.is_summed else 1.0
        self.penalty: LinearPenalty = core.LinearPenalty(
            settings.l1 / divisor,
            settings.l2 / divisor,
            settings.positive,
            free if n_outputs == 1 else free.repeat(n_outputs),
            n_outputs,
        )

    def with_penalty(self, factor: float, free: np.ndarray) -> "Problem":
        """Return the problem with its penalty multiplied, and these parameters free."""
        other, old = copy(self), self.penalty
        other.penalty = core.LinearPenalty(
            old.l1 * factor, old.l2 * factor, old.positive, free, self.n_outputs
        )
        return other

    def with_settings(self, settings: Settings) -> "Problem":
        """Return the same penalty, centre and columns under other settings."""
        other = copy(self)
        other.settings = settings
        return other

    def factor(self, hessian: np.ndarray) -> tuple[np.ndarray, int]:
        """Factor a Hessian; its rounding leaves no pivot to a small difference of large columns."""
        lowered = hessian - np.diag(1e-14 * hessian.diagonal())
        return self.anchored().penalty.factor(lowered, DEPENDENT_SHARE)

    def anchored(self) -> "Problem":
        """Hold the first class still, wherever adding the same to all classes changes nothing."""
        if self.n_outputs == 1:
            return self
        free = self.penalty.free.copy()
        free[0 if self.settings.is_unpenalised else -self.n_outputs :: self.n_outputs] = False
        return self.with_penalty(1, free)

    def select(self, kept: np.ndarray) -> "Problem":
        """Return the problem on some columns, the last of which is the ones, without targets."""
        other = self.with_penalty(1, self.penalty.free.reshape(self.size, -1)[kept].ravel())
        weight, shift, offsets, variances, _ = self.moments
        other.moments = Moments(weight, shift[kept], offsets[kept], variances[kept])
        other.size, other.means, other.centre = len(kept), self.means[kept], self.centre[kept]
        return other

    def scales(self) -> np.ndarray:
        """Return the root mean square of each parameter's column about the centre."""
        size = self.size
        squares = self.moments.variances[:size]
        if not (self.settings.fit_intercept and self.settings.standardize):
            squares = squares + self.means[:size] ** 2
        return np.sqrt(squares if self.n_outputs == 1 else squares.repeat(self.n_outputs))

    def quadratic(self) -> tuple[np.ndarray, np.ndarray]:
        """Return G and, for each target, b, where the mean squared loss is θᵀGθ/2 − b·θ + c."""
        size, means, products = self.size, self.means, self.moments.covariances
        assert products is not None
        if self.settings.fit_intercept and self.settings.standardize:
            linear = products[size:, :size].copy()
            linear[:, -1] = means[size:]
            return products[:size, :size], linear
        means = means.copy()
        means[size - 1] = 1
        products = products + np.outer(means, means)
        products[size - 1, size - 1] = 1
        return products[:size, :size], products[size:, :size].copy()

    def uncentre(self, thetas: np.ndarray) -> np.ndarray:
        """Move the intercepts of (outputs, size) parameters from the centre to zero, in place."""
        for theta in thetas:
            theta[-1] -= core.inner_product(theta, self.centre)
        return thetas


class Result(NamedTuple):
    """Where an iterative solver stopped."""

    theta: np.ndarray
    n_iter: int
    converged: bool
    loss: float = 0.0  # the mean loss there, without the penalty
    history: np.ndarray | None = None
    hessian: np.ndarray | None = None  # exact, and at theta to within the tolerance
    is_unbounded: bool = False  # the loss keeps falling as theta grows


class Solution(NamedTuple):
    """A fit, with its design columns still in the order of the layout."""

    problem: Problem
    thetas: np.ndarray  # (outputs, columns + 1), in the user's units
    losses: list[float]  # each target's mean squared residual, or the mean log loss
    n_iter: int = 1
    history: np.ndarray | None = None
    factor: np.ndarray | None = None  # of the mean Hessian about the means, for inference
    scale: np.ndarray | None = None  # Huber's, for each target
    converged: bool = True
    shortfalls: list[float] | None = None  # as in Inference; None at the optimum
    unbounded: np.ndarray | None = None  # like thetas: those that grow without limit, if any do

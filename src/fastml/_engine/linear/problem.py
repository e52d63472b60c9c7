"""What solvers are asked, and what they answer."""

from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.encoding import Encoding, Layout
from fastml._engine.linear.factor import DEPENDENT_SHARE
from fastml._engine.linear.passes import Moments

if TYPE_CHECKING:
    from fastml._core import LinearPenalty


class Penalty(NamedTuple):
    """Σ factor × (l1 |w| + l2 w² / 2) over the coefficients, and w ≥ 0 if `positive`."""

    l1: float = 0.0
    l2: float = 0.0
    positive: bool = False
    is_summed: bool = False  # whether it stands beside the summed loss, rather than the mean
    factors: np.ndarray | None = None  # None for all 1; infinity holds a coefficient at zero
    is_standardised: bool = False  # whether w is first multiplied by its column's spread
    by_target: np.ndarray | None = None  # its multiple for each target of squared loss

    @property
    def is_uniform(self) -> bool:
        return self.factors is None and not self.is_standardised

    def times(self, multiple: float) -> "Penalty":
        return self._replace(l1=self.l1 * multiple, l2=self.l2 * multiple)

    @property
    def is_zero(self) -> bool:
        return not (self.l1 or self.l2 or self.positive)

    @property
    def is_smooth(self) -> bool:
        return not (self.l1 or self.positive)


@dataclass(slots=True)
class Settings:
    """How to fit. None leaves `tol` and the like to the solver."""

    fit_intercept: bool = True
    impute: bool = False
    tol: float | None = None
    max_iter: int | None = None
    solver: str = "auto"
    learning_rate: float | None = None
    momentum: float = 0.0
    standardize: bool = True
    batch_size: int | None = None
    seed: int = 0
    sharpness: float = 1.0  # below 1 where the scores dwarf the residuals, and cancel in them
    finds_gaps: bool = False  # whether a fit of squared loss reports its duality gaps

    def tolerance(self, default: float) -> float:
        """Return the relative error at which a solver with this default should stop."""
        return self.sharpness * (default if self.tol is None else self.tol)

    @property
    def rounding(self) -> float:
        """Rounding blurs the difference between losses that are closer than this share."""
        return 1e-12 / self.sharpness

    @property
    def is_descent(self) -> bool:
        return self.solver in ("gd", "sgd")


class Problem:
    """A penalty and settings, applied to columns whose moments are known."""

    def __init__(
        self,
        penalty: Penalty,
        settings: Settings,
        encoding: Encoding,
        layout: Layout,
        moments: Moments,
        n_outputs: int = 1,
    ) -> None:
        self.given, self.settings, self.layout = penalty, settings, layout
        self.moments, self.n_outputs = moments, n_outputs
        self.size = size = layout.n_columns + 1
        self.means = means = moments.means
        # Solvers work on columns less the centre, so their intercept is the score there.
        self.is_centred = settings.fit_intercept and settings.standardize
        self.centre = means[:size] if self.is_centred else np.zeros(size)
        free, self.largest_offset = core.free_parameters(
            means[:size], moments.variances, settings.fit_intercept
        )
        if encoding.categories and penalty.is_zero:
            in_order = layout.to_coefficients(means[: size - 1])
            references = encoding.reference_levels(in_order, settings.fit_intercept)
            free[:-1] &= ~np.isin(layout.coefficient_indices(), references)
        factors: Any = penalty.factors
        if factors is not None:
            factors = np.append(layout.from_coefficients(factors), 0)
            free &= factors < np.inf
            factors = np.where(free, factors, 0.0).repeat(n_outputs)
        ridge_factors = None
        if penalty.is_standardised:
            variances = moments.variances[:size].repeat(n_outputs)
            factors = 1.0 if factors is None else factors
            factors, ridge_factors = factors * np.sqrt(variances), factors * variances
        divisor = moments.weight if penalty.is_summed else 1.0
        self.penalty: LinearPenalty = core.LinearPenalty(
            penalty.l1 / divisor,
            penalty.l2 / divisor,
            penalty.positive,
            free if n_outputs == 1 else free.repeat(n_outputs),
            n_outputs,
            factors,
            ridge_factors,
        )

    def with_penalty(self, multiple: float, free: np.ndarray) -> "Problem":
        """Return the problem with its penalty multiplied, and these parameters free."""
        other, old = copy(self), self.penalty
        other.penalty = core.LinearPenalty(
            old.l1 * multiple,
            old.l2 * multiple,
            old.positive,
            free,
            self.n_outputs,
            old.factors,
            old.ridge_factors,
        )
        return other

    def about_means(self) -> "Problem":
        """Return the problem centred as inference needs it, whatever descent was asked to do."""
        if self.is_centred or not self.settings.fit_intercept:
            return self
        other = copy(self)
        other.settings = replace(self.settings, standardize=True)
        other.is_centred, other.centre = True, self.means[: self.size]
        return other

    def anchored(self) -> "Problem":
        """Hold the first class still, wherever adding the same to all classes changes nothing."""
        if self.n_outputs == 1:
            return self
        free = self.penalty.free.copy()
        free[:: self.n_outputs] &= np.add(*self.penalty.strengths())[:: self.n_outputs] > 0
        return self.with_penalty(1, free)

    def select(self, kept: np.ndarray) -> "Problem":
        """Return the problem on some columns, the last of which is the ones, without targets."""
        other, n_outputs = copy(self), self.n_outputs
        parameters = (kept[:, None] * n_outputs + np.arange(n_outputs)).ravel()
        other.penalty = select_penalty(self.penalty, parameters, n_outputs)
        other.moments = self.moments.select(kept)
        other.size, other.means, other.centre = len(kept), self.means[kept], self.centre[kept]
        return other

    def factor(self, hessian: np.ndarray) -> tuple[np.ndarray, int]:
        """Factor a Hessian; its rounding leaves no pivot to a small difference of large columns."""
        lowered = hessian - np.diag(1e-14 * hessian.diagonal())
        return self.anchored().penalty.factor(lowered, DEPENDENT_SHARE)

    def scales(self) -> np.ndarray:
        """Return the root mean square of each parameter's column about the centre."""
        squares = self.moments.variances[: self.size]
        if not self.is_centred:
            squares = squares + self.means[: self.size] ** 2
        return np.sqrt(squares if self.n_outputs == 1 else squares.repeat(self.n_outputs))

    def quadratic(self) -> tuple[np.ndarray, np.ndarray]:
        """Return G and, for each target, b, where the mean squared loss is θᵀGθ/2 − b·θ + c."""
        size, means, products = self.size, self.means, self.moments.covariances
        assert products is not None
        if self.is_centred:
            linear = products[size:, :size].copy()
            linear[:, -1] = means[size:]
            return products[:size, :size], linear
        means = means.copy()
        means[size - 1] = 1
        products = products + np.outer(means, means)
        products[size - 1, size - 1] = 1
        return products[:size, :size], products[size:, :size].copy()

    def centred(self, thetas: np.ndarray) -> np.ndarray:
        """Return (outputs, size) parameters in the user's units as the solvers hold them."""
        thetas = thetas * self.penalty.free[self.n_outputs - 1 :: self.n_outputs]
        thetas[:, -1] += np.einsum("ij,j", thetas, self.centre)
        return np.ascontiguousarray(thetas)

    def uncentre(self, thetas: np.ndarray) -> np.ndarray:
        """Move the intercepts of (outputs, size) parameters from the centre to zero, in place."""
        for theta in thetas:
            theta[-1] -= core.inner_product(theta, self.centre)
        return thetas


def select_penalty(penalty: "LinearPenalty", kept: np.ndarray, n_outputs: int) -> "LinearPenalty":
    """Return the penalty on some parameters, of which the last `n_outputs` are intercepts."""
    factors = [
        None if own is None else own[kept] for own in (penalty.factors, penalty.ridge_factors)
    ]
    free = penalty.free[kept]
    return core.LinearPenalty(penalty.l1, penalty.l2, penalty.positive, free, n_outputs, *factors)


class Result(NamedTuple):
    """Where an iterative solver stopped."""

    theta: np.ndarray
    n_iter: int
    converged: bool
    loss: float = 0.0  # the mean loss there, without the penalty
    history: np.ndarray | None = None
    hessian: np.ndarray | None = None  # exact, and at theta to within the tolerance
    is_unbounded: bool = False  # the loss keeps falling as theta grows
    scale: float | None = None  # Huber's
    gradient: np.ndarray | None = None  # of the loss, if the solver has it at hand


class Solution(NamedTuple):
    """A fit, with its design columns still in the order of the layout."""

    problem: Problem
    thetas: np.ndarray  # (outputs, columns + 1), in the user's units
    losses: list[float]  # each target's mean squared residual, or the mean log loss
    n_iter: int = 1
    history: np.ndarray | None = None
    factor: np.ndarray | None = None  # of the mean Hessian about the means, for inference
    converged: bool = True
    scales: np.ndarray | None = None  # Huber's, for each target
    shortfalls: list[float] | None = None  # as in Inference; None at the optimum
    unbounded: np.ndarray | None = None  # like thetas: those that grow without limit, if any do
    least_curvature: float = 0.0  # of that factor, if it is known and skips no column
    gaps: list[float] | None = None  # each target's duality gap
    is_deferred: bool = False  # whether a factor was spared that inference can still ask for

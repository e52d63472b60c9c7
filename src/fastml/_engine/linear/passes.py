"""All that solvers know of the rows: sums over them, which add up across partitions.

Vectors follow `Layout`, with the intercept's column of ones after the design columns, and then the
targets. Parameters (theta) are flat, with a design column's outputs adjacent.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple, NoReturn, Protocol, Self

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.encoding import Encoding, Layout
from fastml._engine.linear.losses import Loss, SquaredLoss
from fastml._errors import DataError

# A square matrix of this many columns takes 288 MB.
MAX_GRAM_WIDTH = 6000
# Up to this many columns, the Gram matrix costs only a few passes.
NARROW = 256
_OFF_CENTRE, _OUT_OF_RANGE = 1, 2


class Weighting(IntEnum):
    """What inference may take the weights to be. Rows from several sources have the highest."""

    NONE, WHOLE, FRACTIONAL, BY_CLASS = range(4)


class Passes(Protocol):
    """Rows that can be visited again. `Design` holds them in memory.

    For partitions that share one layout, each pass is the sum of theirs, and each view is the
    collection of their views.
    """

    encoding: Encoding
    layout: Layout
    n_rows: int  # of positive weight
    n_targets: int
    row_cost: float  # the number of values in a row
    has_offsets: bool  # whether each row adds a number of its own to its score

    def weighting(self) -> Weighting:
        """Describe the weights."""

    def rounded_columns(self) -> np.ndarray:
        """Mark the design columns whose values were rounded to float32; any partition's will do."""

    def typical_values(self) -> np.ndarray:
        """Return a shift near the means; any partition's will do."""

    def raise_fault(self) -> NoReturn:
        """Raise the error that names the value which made a sum unusable."""

    def target_sums(self, function: Callable[..., np.ndarray]) -> np.ndarray:
        """Sum what `function` makes of the first target, the weights and the offsets."""

    def column_sums(self, shift: np.ndarray, skip_gaps: bool) -> np.ndarray:
        """Sum three rows: each column less `shift`, its square, and the weight of its gaps."""

    def products(self, shift: np.ndarray) -> np.ndarray:
        """Sum the upper triangle of the products of the columns less `shift`."""

    def precise_products(self, origin: np.ndarray) -> np.ndarray:
        """Sum the products as (high, low), with the ones first; `core.add_precisely` adds them."""

    def gradient(self, loss: Loss, centre: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """Sum the gradient, followed by the loss and by Huber's clipped squared residuals."""

    def hessian(
        self, loss: Loss, centre: np.ndarray, theta: np.ndarray, by_class: bool, negligible: float
    ) -> np.ndarray:
        """Sum the Hessian, or each class's block of it, as `core.linear_hessian` does."""

    def hessian_diagonal(self, loss: Loss, centre: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """Sum the Hessian's diagonal."""

    def filled(self, means: np.ndarray) -> Self:
        """View the rows with each gap replaced by its column's mean."""

    def for_target(self, target: int | None) -> Self:
        """View the rows with only this target; with None, it and any offsets are zero."""

    def net_of_offsets(self) -> Self:
        """View the rows with their offsets taken off the targets, as a loss of residuals allows."""

    def select(self, columns: np.ndarray) -> Self:
        """View only these design columns, given in rising order."""

    def sample(self, stride: int) -> Self:
        """View about one row in `stride`, for `gradient` and the Hessians, scaled up to all."""


class Moments(NamedTuple):
    """Weighted means and variances; the ones have mean 0 and variance 1, as they are uncentred."""

    weight: float
    shift: np.ndarray
    offsets: np.ndarray  # the means less the shift, which keeps their last digits
    variances: np.ndarray
    covariances: np.ndarray | None = None

    @property
    def means(self) -> np.ndarray:
        return self.shift + self.offsets

    def select(self, kept: np.ndarray) -> "Moments":
        """Return the moments of these columns and targets."""
        products = None if self.covariances is None else self.covariances[np.ix_(kept, kept)]
        vectors = self.shift[kept], self.offsets[kept], self.variances[kept]
        return Moments(self.weight, *vectors, products)


def find_moments(passes: Passes, *, covariances: bool, skip_gaps: bool = False) -> Moments:
    """Measure the columns and targets, refusing values that are not finite."""
    n_sparse, ones = passes.layout[:2]
    shift = passes.typical_values()
    for is_last in (False, False, True):
        if covariances:
            products = passes.products(shift)
            weight, offsets, status = core.centre_products(products, shift, n_sparse, ones)
            moments = Moments(weight, shift, offsets, products.diagonal(), products)
        else:
            sums = passes.column_sums(shift, skip_gaps)
            weight, status = core.centre_column_sums(sums, shift, n_sparse, ones)
            if skip_gaps and weight:  # a gap filled with the mean adds no variance
                sums[1] *= sums[2] / weight
            moments = Moments(weight, shift, sums[0], sums[1])
        if not 1e-100 < weight < 1e100:
            raise DataError(f"the weights must sum to between 1e-100 and 1e100, not {weight:.3g}")
        if status == _OUT_OF_RANGE:
            passes.raise_fault()
        if status != _OFF_CENTRE or is_last:
            break
        shift = moments.means
        shift[:n_sparse] = 0
    return moments


def exact_origin(shift: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return the shifts that are so near all their column's values as to subtract exactly."""
    return np.where(shift**2 > 100 * variances, shift, 0)


def measure(passes: Passes, impute: bool, *, covariances: bool) -> tuple[Passes, Moments]:
    """Return the rows, with gaps filled if that is asked, and their moments."""
    if impute:
        # A view that claims to be filled does not blame gaps for a fault.
        nothing = np.full(passes.layout.n_columns, np.nan)
        present = find_moments(passes.filled(nothing), covariances=False, skip_gaps=True)
        passes = passes.filled(present.means)
        if not covariances:
            return passes, present
    return passes, find_moments(passes, covariances=covariances)


class Objective:
    """The mean loss of some rows, as a function of theta on columns less `centre`."""

    def __init__(self, passes: Passes, loss: Loss, centre: np.ndarray, weight: float) -> None:
        self.passes, self.loss, self.centre, self.weight = passes, loss, centre, weight

    def sample(self, stride: int) -> "Objective":
        """Return an estimate of this objective from one row in `stride`."""
        if stride <= 1:
            return self
        return Objective(self.passes.sample(stride), self.loss, self.centre, self.weight)

    def bare(self) -> "Objective":
        """Return half the mean squared score, whose gradient is the Gram matrix times theta."""
        return Objective(self.passes.for_target(None), SquaredLoss(), self.centre, self.weight)

    def evaluate(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient."""
        sums = self.passes.gradient(self.loss, self.centre, theta)
        sums /= self.weight
        return sums.item(-2), sums[:-2]

    def hessian(
        self, theta: np.ndarray, *, by_class: bool = False, negligible: float = 0.0
    ) -> np.ndarray:
        """Return the Hessian in a stack of one, or the stack of each class's own block."""
        blocks = self.passes.hessian(self.loss, self.centre, theta, by_class, negligible)
        blocks /= self.weight
        width = 1 if by_class else self.loss.n_outputs
        n_sparse = self.passes.layout.n_sparse
        for block in blocks:
            core.mirror_upper(block, width)
            for side in (block, block.T) if n_sparse else ():  # kernels leave those uncentred
                side[: n_sparse * width] -= np.kron(self.centre[:n_sparse, None], side[-width:])
        return blocks

    def hessian_diagonal(self, theta: np.ndarray) -> np.ndarray:
        """Return the Hessian's diagonal."""
        return self.passes.hessian_diagonal(self.loss, self.centre, theta) / self.weight

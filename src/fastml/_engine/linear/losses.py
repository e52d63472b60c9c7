"""The losses, as solvers see them. Their arithmetic is in _kernels/linear/losses.pxi."""

import math
from typing import TYPE_CHECKING

import numpy as np

from fastml._dispatch import core

if TYPE_CHECKING:
    from fastml._core import LinearLoss


class Loss:
    """A convex loss of each row's scores. It must pickle, to reach a cluster.

    A subclass defines `kernel`, and overrides whatever else does not suit it. `solve` then fits it
    as a negative log-likelihood, with any penalty and solver.
    """

    n_outputs = 1  # the scores of a row
    max_curvature = 1.0  # by the scores; descent starts from this, and slows down if it must
    max_slope = 1.0  # roughly; damping is measured against it
    tolerance = 1e-4  # Newton's default; its last step lands far inside
    is_likelihood = True  # its Hessian gives standard errors
    may_be_unbounded = True  # without a penalty, its optimum may be at infinity
    is_zero_at_infinity = True  # and nowhere else
    neutral_intercept = 0.0  # gives every row a fair curvature; descent starts there
    scale = 1.0  # the loss that the penalty stands beside, over the one that the kernel sums

    def kernel(self) -> "LinearLoss":
        """Return the compiled loss."""
        raise NotImplementedError

    def unit(self, value: float) -> float:
        """Return the size against which a change is small, where the mean loss has this value."""
        return max(value, 1e-3)

    def null_model(self, fit_intercept: bool) -> tuple[list[float], float]:
        """Return the best intercepts (or zeros) of a model without features, and its mean loss."""
        raise NotImplementedError

    def as_expected(self) -> "Loss":
        """Return the loss whose Hessian is this one's expected value, as inference uses."""
        return self


class LogLoss(Loss):
    """The log loss of classes that have these total weights. The target is a class's number."""

    def __init__(self, class_totals: list[float]) -> None:
        self.class_totals = class_totals
        self.n_outputs = len(class_totals) if len(class_totals) > 2 else 1
        self.max_curvature = 0.25 if self.n_outputs == 1 else 0.5

    def kernel(self) -> "LinearLoss":
        return core.BinomialLoss() if self.n_outputs == 1 else core.MultinomialLoss(self.n_outputs)

    def null_model(self, fit_intercept: bool) -> tuple[list[float], float]:
        if not fit_intercept:
            return [0.0] * self.n_outputs, math.log(len(self.class_totals))
        weight = sum(self.class_totals)
        shares = [max(total / weight, 1e-30) for total in self.class_totals]
        intercepts = [math.log(share / shares[0]) for share in shares[-self.n_outputs :]]
        return intercepts, -sum(share * math.log(share) for share in shares)


def class_scores(scores: np.ndarray) -> np.ndarray:
    """Give the first of two classes its score of zero."""
    if scores.shape[1] > 1:
        return scores
    both = np.zeros((len(scores), 2))
    both[:, 1:] = scores
    return both


def probabilities(scores: np.ndarray) -> np.ndarray:
    """Return each class's probability, overwriting the scores."""
    scores = class_scores(scores)
    core.softmax_in_place(scores)
    return scores


class SquaredLoss(Loss):
    """Half the squared residual. Measuring the target from `origin` keeps a small one's digits."""

    max_slope, tolerance = math.inf, 1e-7
    is_likelihood = may_be_unbounded = False

    def __init__(self, origin: float = 0.0) -> None:
        self.origin = origin

    def kernel(self) -> "LinearLoss":
        return core.ResidualLoss(self.origin)

    def unit(self, value: float) -> float:
        return max(value, 1e-300)


class HuberLoss(Loss):
    """Squared loss that turns linear past `epsilon` times a scale, which `solve` fits too."""

    tolerance = 1e-7
    is_likelihood = may_be_unbounded = False

    def __init__(self, epsilon: float, scale: float = 1.0, origin: float = 0.0) -> None:
        self.epsilon, self.max_slope, self.origin = epsilon, epsilon * scale, origin

    def kernel(self) -> "LinearLoss":
        return core.ResidualLoss(self.origin, self.max_slope)

    def unit(self, value: float) -> float:
        return max(min(value, self.max_slope**2), 1e-300)  # outliers must not inflate it

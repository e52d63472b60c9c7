"""What boosting minimises: squared error on standardised targets, or log loss on logits."""

import math
from copy import copy

import numpy as np

from fastml._dispatch import core
from fastml._engine.auto.part import Part
from fastml._engine.linear.losses import probabilities
from fastml._engine.trees import TrainingSet

_MOST_WEIGHING_ROWS = 1 << 16
_MOST_NEWTON_STEPS = 12


class Objective:
    """The loss of rows × outputs scores. A model's own scores are `origin + unit × scores`."""

    def __init__(self, data: TrainingSet) -> None:
        weights, classes = data.weights, data.outputs.classes
        self.weights = np.ones(data.n_rows) if weights is None else weights / weights.mean()
        self.is_logit = classes is not None
        if classes is None:
            # Counting from one of the values keeps a constant exact, and the squares in range.
            first = data.targets[0]
            spans = np.abs(data.targets - first).max(axis=0)
            targets = (data.targets - first) / np.where(spans > 0, spans, 1)
            mean = self.mean(targets)
            deviation = np.sqrt(self.mean((targets - mean) ** 2))
            self.targets = (targets - mean) / np.where(deviation > 0, deviation, 1)
            self.origin, self.unit = first + mean * spans, deviation * spans
            self.base = np.zeros(len(mean))
            return
        n_classes = max(len(classes[0]), 2)
        indicators = (data.targets == np.arange(n_classes)).astype(np.float64)
        # One more row, shared by all classes, keeps every optimum finite, as in Platt's scaling.
        indicators += (1 / n_classes - indicators) / (data.n_rows + 1)
        logs = np.log(self.mean(indicators))
        self.targets = indicators if n_classes > 2 else indicators[:, 1:].copy()
        self.base = logs if n_classes > 2 else logs[1:] - logs[0]
        self.origin, self.unit = np.zeros(len(self.base)), np.ones(len(self.base))

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("i,ik", self.weights, values) / len(values)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """Return what `targets` are compared with."""
        return probabilities(scores.copy())[:, -scores.shape[1] :] if self.is_logit else scores

    def derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the negative gradients and the curvatures, before the rows' weights."""
        predicted = self.predictions(scores)
        curvatures = predicted * (1 - predicted) if self.is_logit else np.ones(scores.shape)
        return self.targets - predicted, curvatures

    def loss(self, scores: np.ndarray) -> float:
        if not self.is_logit:
            return float(self.mean((self.targets - scores) ** 2).sum() / 2)
        logs = np.log(np.maximum(probabilities(scores.copy()), 1e-300))
        if scores.shape[1] == 1:
            return float(-self.mean(self.targets * scores + logs[:, :1]).sum())
        return float(-self.mean(self.targets * logs).sum())

    def deviance_removed(self, base: np.ndarray, scores: np.ndarray) -> float:
        """Return the likelihood-ratio statistic of `scores` against `base`, for one row."""
        before, after = max(self.loss(base), 1e-300), max(self.loss(scores), 1e-300)
        return 2 * (before - after) if self.is_logit else math.log(before / after)

    def weigh(
        self, offsets: np.ndarray, parts: list[Part], start: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Return the best non-negative multiples of parts to add to `offsets`, and the gain.

        The gain is the share of the loss that they remove. Newton's method, on a sample of rows.
        """
        rows, sample = slice(None, None, 1 + len(offsets) // _MOST_WEIGHING_ROWS), copy(self)
        sample.targets, sample.weights = self.targets[rows], self.weights[rows]
        offsets, stack = offsets[rows], np.array([part.held_out[rows] for part in parts])
        positive = core.LinearPenalty(0, 0, True, np.array([part.any() for part in stack]), 0)

        def scores_at(multiples: np.ndarray) -> np.ndarray:
            return offsets + np.einsum("m,mik", multiples, stack)

        def newton_step(gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray:
            return core.minimise_quadratic(hessian, gradient, multiples, positive, 1e-6, 1000)[0]

        multiples = start * positive.free
        scores, first = scores_at(multiples), sample.loss(offsets)
        lowest = sample.loss(scores)
        for _ in range(_MOST_NEWTON_STEPS if self.is_logit else 0):
            aim = newton_step(*sample.expand(scores, stack))
            for share in (1, 0.3, 0.1):
                tried = multiples + share * (aim - multiples)
                if (loss := sample.loss(tried_scores := scores_at(tried))) < lowest:
                    break
            else:
                break
            is_done = loss > lowest * (1 - 1e-3)
            multiples, scores, lowest = tried, tried_scores, loss
            if is_done:
                break
        # The held-out predictions' extra noise makes the multiples too small. Only this last step
        # allows for it, since the log loss less a square has no minimum.
        gradient, hessian = sample.expand(scores, stack)
        curvatures = sample.derivatives(scores)[1]
        noises = np.array([sample.mean(curvatures * part.noise[rows]).sum() for part in parts])
        noise = _at_most_half(np.diag(noises), hessian)
        before, slope = multiples, gradient - noise @ multiples
        multiples = newton_step(slope, hessian - noise)
        step = multiples - before
        lowest += step @ (slope + (hessian - noise) @ step / 2) - before @ noise @ before / 2
        return (multiples, 1 - lowest / first) if lowest < first else (0 * multiples, 0.0)

    def expand(self, scores: np.ndarray, stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and Hessian of the loss by the multiples of the parts."""
        predicted, weights = self.predictions(scores), self.weights[:, None] / len(scores)
        gradient = np.einsum("mik,ik->m", stack, weights * (predicted - self.targets))
        if not self.is_logit:
            return gradient, np.einsum("mik,lik->ml", stack * weights, stack)
        weighed = stack * predicted
        means = weighed.sum(axis=2)
        hessian = np.einsum("mik,lik->ml", weighed * weights, stack)
        return gradient, hessian - np.einsum("mi,li->ml", means * weights.T, means)


def _at_most_half(noise: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    """Return `noise`, cut down in each direction where it is over half of `hessian`."""
    sizes, axes = np.linalg.eigh(hessian)
    is_kept = sizes > 1e-12 * sizes[-1]
    roots, axes = np.sqrt(sizes[is_kept]), axes[:, is_kept]
    shares, turns = np.linalg.eigh((axes / roots).T @ noise @ (axes / roots))
    directions = (axes * roots) @ turns
    return (directions * np.minimum(shares, 0.5)) @ directions.T

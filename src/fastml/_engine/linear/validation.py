"""Cross-validation of a path. Where a Gram matrix serves, one pass gives every fold's."""

from collections.abc import Iterator

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.losses import LogLoss, Loss
from fastml._engine.linear.passes import Moments, find_moments
from fastml._engine.linear.path import Rows, follow_path, suits_gram
from fastml._engine.linear.problem import Penalty, Settings
from fastml._errors import DataError
from fastml._threads import row_blocks

# The rows to train on, and those held out. None stands for those that other folds hold out.
Fold = tuple[np.ndarray | None, np.ndarray]
_SCORES_AT_ONCE = 2**21


class Validation:
    """Rows without gaps, cut into folds."""

    def __init__(self, design: Design, loss: Loss, folds: list[Fold]) -> None:
        self.design, self.loss, self.folds, self.parts = design, loss, folds, []
        is_partition = all(train is None for train, _ in folds)
        is_roomy = len(folds) * design.layout.n_columns**2 < 2**26
        if is_partition and is_roomy and suits_gram(design, loss):
            try:
                self.parts = [
                    find_moments(design.take(test), covariances=True) for _, test in folds
                ]
            except DataError:
                find_moments(design, covariances=False)  # names the row as the user counts it
                raise
            self.whole = Rows(design.encoding, design.layout, pool(self.parts), design)
        else:
            self.whole = Rows.of(design, loss)

    def errors(
        self, penalties: list[Penalty], grid: np.ndarray, settings: Settings, scorer: str
    ) -> np.ndarray:
        """Return (penalties, strengths, folds) errors, for each penalty's row of `grid`."""
        errors = np.empty((*grid.shape, len(self.folds)))
        for at, (rows, loss, held_out) in enumerate(self._splits()):
            for own, penalty, strengths in zip(errors, penalties, grid, strict=True):
                thetas = follow_path(rows, loss, penalty, strengths, settings)[0]
                if rows.layout.order is not None:
                    thetas = thetas[..., np.append(rows.layout.order, -1)]
                if isinstance(held_out, Moments):
                    own[:, at] = _errors_from_moments(held_out, thetas, scorer)
                else:
                    own[:, at] = _errors_on_rows(held_out, thetas, scorer)
        return errors

    def _splits(self) -> Iterator[tuple[Rows, Loss, Moments | Design]]:
        design, loss = self.design, self.loss
        for at, (train, test) in enumerate(self.folds):
            if self.parts:
                moments = pool(self.parts[:at] + self.parts[at + 1 :])
                yield self.whole._replace(moments=moments, design=None), loss, self.parts[at]
                continue
            own = design.take(np.delete(np.arange(design.length), test) if train is None else train)
            if isinstance(loss, LogLoss):
                assert own.targets is not None
                codes = own.targets[:, 0].astype(np.int64)
                loss = LogLoss(np.bincount(codes, own.weights, len(loss.class_totals)).tolist())
            yield Rows.of(own, loss), loss, design.take(test)


def pool(parts: list[Moments]) -> Moments:
    """Return the moments of all the parts' rows (Chan's formula). Constants stay exactly so."""
    weights = np.array([part.weight for part in parts])
    shares, shift = weights / weights.sum(), parts[0].shift
    offsets = np.array([part.shift - shift + part.offsets for part in parts])
    mean = offsets[0] + np.einsum("i,ij", shares, offsets - offsets[0])
    covariances = np.einsum("ij,ik->jk", shares[:, None] * (offsets - mean), offsets - mean)
    for share, part in zip(shares, parts, strict=True):
        covariances += share * part.covariances
    return Moments(float(weights.sum()), shift, mean, covariances.diagonal(), covariances)


def _relative(squares: np.ndarray, variances: np.ndarray, scorer: str) -> np.ndarray:
    """Average over the targets, which are the last axis, their squared errors or 1 − R²."""
    if scorer == "r2":
        squares = np.where(variances > 0, squares / np.where(variances, variances, 1), squares > 0)
    return squares.mean(axis=-1)


def _errors_from_moments(moments: Moments, thetas: np.ndarray, scorer: str) -> np.ndarray:
    products, means, size = moments.covariances, moments.means, thetas.shape[2]
    assert products is not None
    squares = [
        core.mean_squared_residuals(products, means, np.zeros(size), own)
        for own in np.ascontiguousarray(thetas)
    ]
    return _relative(np.array(squares), moments.variances[size:], scorer)


def _errors_on_rows(design: Design, thetas: np.ndarray, scorer: str) -> np.ndarray:
    """Score many fits in each pass, on only the columns that any of them uses."""
    targets, weights = design.targets, design.weights
    assert targets is not None
    used = np.flatnonzero(thetas[..., :-1].any(axis=(0, 1)))
    design, thetas = design.select(used), thetas[..., np.append(used, -1)]
    errors, (n_fits, n_outputs, size) = [], thetas.shape
    for start, stop in row_blocks(n_fits, max(_SCORES_AT_ONCE // (design.length * n_outputs), 1)):
        scores = design.scores(np.zeros(size), thetas[start:stop].reshape(-1, size).T.ravel())[0]
        scores = scores.reshape(design.length, -1, n_outputs)
        errors.append(np.average(_row_errors(scores, targets[:, None], scorer), 0, weights))
    variances = np.average((targets - np.average(targets, 0, weights)) ** 2, 0, weights)
    return _relative(np.concatenate(errors), variances, scorer)


def _row_errors(scores: np.ndarray, targets: np.ndarray, scorer: str) -> np.ndarray:
    """Turn (rows, fits, outputs) scores into (rows, fits, targets) errors."""
    if scorer in ("neg_mean_squared_error", "r2"):
        return (scores - targets) ** 2
    if scores.shape[2] == 1:
        if scorer == "accuracy":
            return (scores > 0) != targets
        against = scores * (1 - 2 * targets)
        return np.log1p(np.exp(-np.abs(against))) + np.maximum(against, 0)
    if scorer == "accuracy":
        return scores.argmax(axis=2, keepdims=True) != targets
    own = np.take_along_axis(scores, targets.astype(np.int64), axis=2)
    return np.logaddexp.reduce(scores, axis=2, keepdims=True) - own

"""Explain linear models, whose scores are sums of one effect for each column."""

from typing import Any

import numpy as np

from fastml import _costs
from fastml._data import Matrix
from fastml._engine.linear.fit import Fit
from fastml._engine.linear.losses import probabilities
from fastml._threads import row_blocks
from fastml.explain._shared import dense_columns, run_with_progress

_CELLS_PER_TASK = 1 << 18


def name_scores(model: Any) -> list[str] | None:
    """Name a linear model's scores; None if it has only one."""
    n_scores = len(model.fit_.intercepts)
    if n_scores == 1:
        return None
    if hasattr(model, "classes_"):
        return list(map(str, model.classes_))
    return [f"output {at}" for at in range(n_scores)]


class _Effects:
    """What each column adds to each score, less its mean in training."""

    def __init__(self, fit: Fit) -> None:
        self.encoding, self.means, self.coefficients = fit.encoding, fit.means, fit.coefficients.T
        starts = self.encoding.offsets[:-1]
        self.mean_effects = np.add.reduceat(self.coefficients * self.means[:, None], starts)
        self.gap_effects = self.encoding.missing_effects(fit.coefficients, self.means).T
        self.base = fit.intercepts + self.mean_effects.sum(axis=0)

    def of(self, cells: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Return rows × columns × scores, for cells of the columns at `positions`."""
        starts, is_gap = self.encoding.offsets[positions], np.isnan(cells)
        effects = (cells - self.means[starts])[:, :, None] * self.coefficients[starts]
        effects[is_gap] = 0
        for at in np.flatnonzero(self.encoding.schema.level_counts[positions]):
            position, codes = positions[at], np.nan_to_num(cells[:, at]).astype(np.int64)
            effects[:, at] = self.coefficients[starts[at] + codes]
            effects[is_gap[:, at], at] = self.gap_effects[position]
            effects[:, at] -= self.mean_effects[position]
        return effects


def linear_shap_values(model: Any, X: Any, matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return rows × features × scores values, and the base."""
    fit = model.fit_
    effects = _Effects(fit)
    fit.scores(X, matrix, model.n_jobs)  # refuses whatever `predict` refuses
    cells = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return effects.of(cells, np.arange(fit.schema.n_features)), effects.base


def linear_dependence(
    model: Any,
    X: Any,
    matrix: Matrix,
    positions: list[int],
    grids: list[np.ndarray],
    weights: np.ndarray | None,
    verbose: bool | None,
) -> np.ndarray:
    """Return the mean prediction or probabilities in each cell, with an axis for them last."""
    fit = model.fit_
    effects = _Effects(fit)
    rest = fit.scores(X, matrix, model.n_jobs)
    rest -= effects.of(dense_columns(matrix, positions), np.array(positions)).sum(axis=1)
    points = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1).reshape(-1, len(grids))
    varied, shape = effects.of(points, np.array(positions)).sum(axis=1), (*map(len, grids), -1)
    if fit.family is not None:  # effects multiply
        top = rest.max()
        mean = np.average(np.exp(rest - top), axis=0, weights=weights)
        return (mean * np.exp(varied + top)).reshape(shape)
    if fit.classes is None:
        return (np.average(rest, axis=0, weights=weights) + varied).reshape(shape)

    means = np.empty((len(points), len(fit.classes)))

    def average(block: tuple[int, int], cancel: bytearray) -> None:
        scores = varied[slice(*block), None] + rest
        shares = probabilities(scores.reshape(-1, rest.shape[1])).reshape(*scores.shape[:2], -1)
        means[slice(*block)] = np.average(shares, axis=1, weights=weights)

    blocks = row_blocks(len(points), 1 + _CELLS_PER_TASK // rest.size)
    seconds = len(points) * rest.size * _costs.SOFTMAX_CELL
    run_with_progress(average, blocks, model.n_jobs, seconds=seconds, verbose=verbose)
    return means.reshape(shape)

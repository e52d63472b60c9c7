"""Explain linear models, whose scores are sums of one effect for each column."""

from typing import Any

import numpy as np

from fastml._data import Matrix
from fastml._threads import row_blocks
from fastml.explain._shared import dense_columns, run_with_progress

_CELLS_PER_TASK = 1 << 18


def name_scores(model: Any) -> list[str] | None:
    """Name a linear model's scores; None if it has only one."""
    n_scores = len(model._thetas())
    if n_scores == 1:
        return None
    if hasattr(model, "classes_"):
        return list(map(str, model.classes_))
    return [f"output {at}" for at in range(n_scores)]


class _Effects:
    """What each column adds to each score, less its mean in training."""

    def __init__(self, model: Any) -> None:
        thetas, self.encoding, self.means = model._thetas(), model.encoding_, model.design_means_
        self.coefficients = thetas[:, :-1].T
        starts = self.encoding.offsets[:-1]
        self.mean_effects = np.add.reduceat(self.coefficients * self.means[:, None], starts)
        self.gap_effects = self.encoding.missing_effects(thetas[:, :-1], self.means).T
        self.base = thetas[:, -1] + self.mean_effects.sum(axis=0)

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
    effects = _Effects(model)
    model._scores(X, model._open_rows(matrix))  # refuses whatever `predict` refuses
    cells = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return effects.of(cells, np.arange(model.n_features_in_)), effects.base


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
    effects = _Effects(model)
    rest = model._scores(X, model._open_rows(matrix))
    rest -= effects.of(dense_columns(matrix, positions), np.array(positions)).sum(axis=1)
    points = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1).reshape(-1, len(grids))
    varied, shape = effects.of(points, np.array(positions)).sum(axis=1), (*map(len, grids), -1)
    if not hasattr(model, "classes_"):
        return (np.average(rest, axis=0, weights=weights) + varied).reshape(shape)

    from fastml.linear.logistic import probabilities_from_scores

    means = np.empty((len(points), len(model.classes_)))

    def average(block: tuple[int, int], cancel: bytearray) -> None:
        scores = varied[slice(*block), None] + rest
        shares = probabilities_from_scores(scores.reshape(-1, rest.shape[1])).reshape(
            *scores.shape[:2], -1
        )
        means[slice(*block)] = np.average(shares, axis=1, weights=weights)

    blocks = row_blocks(len(points), 1 + _CELLS_PER_TASK // rest.size)
    seconds = len(points) * rest.size * 3e-8
    run_with_progress(average, blocks, model.n_jobs, seconds=seconds, verbose=verbose)
    return means.reshape(shape)

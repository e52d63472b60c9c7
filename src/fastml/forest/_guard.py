"""Choose the categories that must clearly beat chance in every node, as they may be identifiers.

A node's bootstrap sample of thin levels is too small to prove anything, so a column that clearly
explains part of the target in the whole table is spared the test.
"""

import numpy as np

from fastml.forest._training_set import TrainingSet

_FEW_LEVELS = 32
_THIN_LEVEL_ROWS = 10
_CLEAR_MARGIN = 3.0  # standard deviations
_LEAST_SHARE = 0.1  # of the variation


def find_guarded(data: TrainingSet, ranks: np.ndarray) -> np.ndarray:
    """Mark the guarded features. A category's ranks number its levels."""
    level_counts = data.schema.level_counts
    is_guarded = level_counts > _FEW_LEVELS
    for feature in is_guarded.nonzero()[0]:
        if data.n_rows <= _THIN_LEVEL_ROWS * int(level_counts[feature]):
            levels = ranks[:, feature].astype(np.int64)
            is_guarded[feature] = not any(
                _is_explained(target, levels, data.outputs.classes is not None)
                for target in data.targets.T
            )
    return is_guarded


def _is_explained(target: np.ndarray, levels: np.ndarray, has_classes: bool) -> bool:
    """Compare the mean distance between two rows of a level with that between any two rows."""
    sizes = np.bincount(levels)
    is_repeated = sizes > 1
    if not is_repeated.any() or target.min() == target.max():
        return False
    measure = _class_distances if has_classes else _squared_distances
    sums, mean, variance = measure(target, levels, sizes)
    # Each level counts once, so that one common level cannot speak for many identifiers.
    within = sums[is_repeated] / (sizes * (sizes - 1))[is_repeated]
    margin = _CLEAR_MARGIN * (variance / len(within)) ** 0.5
    return bool(within.mean() < mean - max(margin, _LEAST_SHARE * mean))


def _class_distances(
    target: np.ndarray, levels: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """Return the sum over each level's ordered pairs, and the mean and variance for any pair."""
    codes = target.astype(np.int64)
    shares = np.bincount(codes) / len(codes)
    cells, counts = np.unique(levels * len(shares) + codes, return_counts=True)
    mean = 1 - np.sum(shares**2)
    return sizes**2 - np.bincount(cells // len(shares), counts**2), mean, mean * (1 - mean)


def _squared_distances(
    target: np.ndarray, levels: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """The same for numbers, in units that cannot overflow."""
    scaled = (target - target.mean()) / np.ptp(target)
    squares = scaled**2
    sums = sizes * np.bincount(levels, squares) - np.bincount(levels, scaled) ** 2
    return sums, squares.mean(), (np.mean(squares**2) + squares.mean() ** 2) / 2

"""Measure, in the whole table, how much independent evidence a category's levels rest on.

docs/categories.md has the rule. The grower applies the rest of it in each node, in
_kernels/forest/categories.pxi.
"""

from dataclasses import dataclass

import numpy as np

from fastml._data import Schema
from fastml._dispatch import core

FEW_LEVELS = 32
# Two rows of a level repeat each other if at most this share of unrelated pairs are as close.
_NEAR_SHARE = 0.015
_FAR_SHARE = 0.3  # ... and not at all if this share are
_N_PAIRS = 2000
_MOST_COMPARED_COLUMNS = 32


@dataclass(frozen=True, eq=False)
class RareLevels:
    """What the grower needs to know about each feature's levels."""

    other_ranks: np.ndarray  # the rank of "other", which unseen levels share
    # How much of an independent row each further row of a level is; 0 for a column of few levels.
    independence: np.ndarray
    dropout: np.ndarray  # the share of the rare levels that each tree counts as "other"


def pool_rare_levels(schema: Schema, ranks: np.ndarray, groups: np.ndarray | None) -> RareLevels:
    """Give each level of one independent row the rank of "other", in place.

    `ranks` is rows × features; a category's are 0 for a gap, and else its code plus one.
    """
    counts, n_features = schema.level_counts, schema.n_features
    rare = RareLevels(np.zeros(n_features, np.uint32), np.zeros(n_features), np.zeros(n_features))
    has_many = np.zeros(n_features, bool)
    categories = counts.nonzero()[0].tolist()
    for feature in categories:
        has_other = schema.columns[feature].has_other
        rare.other_ranks[feature] = counts[feature] * has_other
        has_many[feature] = counts[feature] - has_other > FEW_LEVELS
    compared = np.flatnonzero(~has_many)
    compared = compared[:: len(compared) // (_MOST_COMPARED_COLUMNS + 1) + 1]
    # Columns of many levels come first, as they are compared with ranks that groups may change.
    for feature in sorted(categories, key=lambda at: not has_many[at]):
        if groups is None and not has_many[feature]:
            continue
        levels = np.ascontiguousarray(ranks[:, feature])
        sizes = n_independent = np.bincount(levels)
        if groups is not None:
            n_independent = np.bincount(np.unique(levels.astype(np.int64) << 32 | groups) >> 32)
        is_kept = n_independent > 1
        if has_many[feature] and is_kept.any():
            # Each level counts once, so that one common level cannot speak for the rest.
            shares = (n_independent[is_kept] - 1) / (sizes[is_kept] - 1)
            rare.independence[feature] = np.median(shares)
            is_rare = is_kept & (sizes * FEW_LEVELS < len(levels))
            if is_rare.any():
                closer = _share_as_close(levels, sizes, is_rare, ranks, compared, counts)
                rare.dropout[feature] = np.clip(_NEAR_SHARE * (1 / closer - 1 / _FAR_SHARE), 0, 1)
        pooled = np.where(is_kept, np.arange(len(sizes)), rare.other_ranks[feature])
        ranks[:, feature] = pooled.astype(ranks.dtype).take(levels)
    return rare


def _share_as_close(
    levels: np.ndarray,
    sizes: np.ndarray,
    is_chosen: np.ndarray,
    ranks: np.ndarray,
    features: np.ndarray,
    level_counts: np.ndarray,
) -> float:
    """Return the share of unrelated pairs of rows as close as a typical pair within a level."""
    draws = (core.random_integers(0, 5 * _N_PAIRS) >> np.uint64(1)).astype(np.int64).reshape(5, -1)
    chosen = np.flatnonzero(is_chosen)
    chosen = chosen[draws[0] % len(chosen)]
    lengths, order = sizes[chosen], levels.argsort(kind="stable")
    starts, places = sizes.cumsum()[chosen] - lengths, draws[1] % lengths
    others = (places + 1 + draws[2] % (lengths - 1)) % lengths
    unrelated = draws[3:] % len(levels)
    unrelated = unrelated[:, levels[unrelated[0]] != levels[unrelated[1]]]
    pairs = np.hstack([order[starts + np.array([places, others])], unrelated])

    first, second = (ranks[np.ix_(rows, features)].astype(np.int64) for rows in pairs)
    steps = np.where(level_counts[features] > 0, first != second, abs(first - second))
    # Whole numbers, so that every CPU finds the same distances.
    distances = steps @ ((1 << 44) // np.maximum(steps[_N_PAIRS:].sum(axis=0), 1) >> 4)
    typical = np.sort(distances[:_N_PAIRS])[_N_PAIRS // 2]
    return (np.count_nonzero(distances[_N_PAIRS:] <= typical) + 1) / (unrelated.shape[1] + 1)

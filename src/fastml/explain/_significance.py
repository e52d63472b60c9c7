"""P-values for permutation importance, from how steadily the rows agree on it.

A column's importance is a sum over rows of a centred target times a change in prediction. No tree
that predicts a row has seen its target, so each term has mean zero if the column is independent of
the target. The terms are still correlated: row i's target shapes row k's prediction, and k's shapes
i's. For a sum over pairs, that doubles the variance. Rows are added up in batches, to bound memory.
"""

import numpy as np

MAX_BATCHES = 256


def assign_batches(n_units: int, units: np.ndarray | None, seed: int) -> np.ndarray:
    """Return each row's batch. A group stays whole, since its rows are not independent."""
    batches = (np.random.default_rng(seed).permutation(n_units) % MAX_BATCHES).astype(np.uint8)
    return batches if units is None else batches[units]


def p_values(sums: np.ndarray) -> np.ndarray:
    """Test whether each row of features × batches sums adds up to more than zero."""
    from scipy.special import ndtr

    largest = np.abs(sums).max(axis=1)
    is_used = largest > 0
    terms, found = sums[is_used] / largest[is_used, None], np.ones(len(sums))
    # Squares about zero, rather than about the mean, keep a few large terms from proving much.
    found[is_used] = ndtr(-terms.sum(axis=1) / np.sqrt(2 * (terms**2).sum(axis=1)))
    return found


def benjamini_hochberg(values: np.ndarray) -> np.ndarray:
    """Return the lowest false discovery rate at which each p-value is a discovery."""
    order, adjusted = values.argsort()[::-1], np.empty(len(values))
    ranks = np.arange(len(values), 0, -1)
    adjusted[order] = np.minimum.accumulate(values[order] * len(values) / ranks)
    return adjusted

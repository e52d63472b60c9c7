"""Find the rows that repeat each other, as those of surveys and logs do, to search them as one."""

import math
from dataclasses import dataclass

import numpy as np

from fastml._dispatch import core

_FEWEST_ROWS = 1000
_MOST_DISTINCT = 0.7  # of the rows; above this, merging saves less than it costs


@dataclass(frozen=True, eq=False)
class Repeats:
    first_rows: np.ndarray  # one of each distinct row
    distinct_rows: np.ndarray  # for each row, its place in `first_rows`


def find_repeats(
    ranks: np.ndarray, labels: np.ndarray | None, row_order: np.ndarray | None
) -> Repeats | None:
    """Return the distinct rows in `row_order`, or None if few repeat. Labels must agree too."""
    n_rows = len(ranks)
    if n_rows < _FEWEST_ROWS or ranks.ndim != 2 or not ranks.flags.c_contiguous:
        return None
    cells, numbers = ranks.view(np.uint8), np.empty(n_rows, np.int32)
    # The birthday problem: if enough rows repeat, a sample this large holds about 75 repeats.
    size = min(16 * math.isqrt(n_rows), n_rows)
    sample = np.unique(core.random_integers(0, size) % np.uint64(n_rows)).astype(np.int32)
    if len(sample) - len(core.number_distinct_rows(cells, labels, sample, numbers)) < 30:
        return None
    rows = np.arange(n_rows, dtype=np.int32) if row_order is None else row_order
    first_rows = core.number_distinct_rows(cells, labels, rows, numbers)
    return Repeats(first_rows, numbers) if len(first_rows) <= _MOST_DISTINCT * n_rows else None

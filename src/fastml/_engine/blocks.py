"""Take a matrix in blocks of rows, so as never to hold a number for every row and class."""

from collections.abc import Callable

import numpy as np

from fastml._data import Matrix
from fastml._threads import row_blocks

MOST_SCORES = 1 << 22  # held at once


def by_row(matrix: Matrix) -> Matrix:
    """Return the matrix in a form whose rows are quick to take."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.tocsr()


def label_in_blocks(
    label: Callable[[Matrix], np.ndarray], matrix: Matrix, n_scores: int
) -> np.ndarray:
    """Return `label(matrix)`, for a function that holds `n_scores` numbers for each row."""
    if matrix.shape[0] * n_scores <= MOST_SCORES:
        return label(matrix)
    matrix = by_row(matrix)
    blocks = row_blocks(matrix.shape[0], 1 + MOST_SCORES // n_scores)
    return np.concatenate([label(matrix[slice(*rows)]) for rows in blocks])

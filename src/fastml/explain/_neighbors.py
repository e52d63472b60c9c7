"""The rows that a forest takes to be alike."""

from typing import Any, NamedTuple

import numpy as np

from fastml import _costs
from fastml._dispatch import core
from fastml._engine.trees.averaging import view_rows
from fastml._engine.trees.bagging import MAX_ROWS
from fastml._engine.trees.leaf_index import find_leaves_by_tree, index_leaves, query_blocks
from fastml._errors import DataError
from fastml._estimator import read_rows
from fastml._parameters import check_integer
from fastml.explain._shared import check_model, run_with_progress


class Neighbors(NamedTuple):
    """The pair `(indices, shares)`.

    Attributes
    ----------
    indices : ndarray of shape (n_rows, k)
        Positions in `X_train`, nearest first. A tie goes to the earlier row.
    shares : ndarray of shape (n_rows, k)
        The share of the trees, by their votes, in which the two rows reach the same leaf. It is 0
        for rows that only fill the list.
    """

    indices: np.ndarray
    shares: np.ndarray


def neighbors(
    model: Any, X_train: Any, X: Any, k: int = 5, *, verbose: bool | None = None
) -> Neighbors:
    """Find the rows of `X_train` that most often share a leaf with each row of X.

    Parameters
    ----------
    model : estimator
        A trained tree or forest. Its `n_jobs` is used.
    X_train : table
        The rows to search: usually the training rows, but any will do.
    X : table
        The rows whose neighbours are wanted.
    k : int
        How many to find for each.
    verbose : bool, optional
        Show a progress bar on standard error; by default, only on long runs.
    """
    model = check_model(model, "neighbors", needs_trees=True)
    searched, matrix = read_rows(model, X_train), read_rows(model, X)
    n_searched, n_rows, n_jobs = searched.shape[0], matrix.shape[0], model.n_jobs
    if n_searched > MAX_ROWS:
        raise DataError(f"X_train has {n_searched:,} rows, but the most is {MAX_ROWS:,}")
    k = check_integer("k", k, 1, n_searched)
    trees, walker, view = model.ensemble.voters[0], model.ensemble.walker, view_rows(matrix)
    found = Neighbors(np.empty((n_rows, k), np.int64), np.empty((n_rows, k)))
    leaves = find_leaves_by_tree(walker, len(trees), searched, n_jobs)
    index = index_leaves(walker, trees, leaves, np.arange(n_searched, dtype=np.int32), None, n_jobs)
    n_members = sum(n_searched / tree.n_leaves for tree in trees)

    def search(block: tuple[int, int], cancel: bytearray) -> None:
        core.find_neighbors(index, view, *block, found.indices, found.shares, cancel)

    seconds = n_rows * (3 * len(trees) + n_members / 3 + 10 * k) * _costs.WALK
    blocks = query_blocks(n_rows, len(trees), n_jobs)
    run_with_progress(search, blocks, n_jobs, seconds=seconds, verbose=verbose)
    return found

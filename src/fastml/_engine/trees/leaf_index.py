"""Which training rows lie in each leaf."""

from collections.abc import Sequence

import numpy as np

from fastml import _costs
from fastml._data import Matrix
from fastml._dispatch import core
from fastml._engine.trees.averaging import view_rows
from fastml._engine.trees.tree import Tree
from fastml._threads import even_blocks, row_blocks, run_tasks


def find_leaves_by_tree(
    walker: core.Walker, n_trees: int, matrix: Matrix, n_jobs: int | None
) -> np.ndarray:
    """Return trees × rows node indices."""
    view, n_rows = view_rows(matrix), matrix.shape[0]
    leaves = np.empty((n_trees, n_rows), np.int32)
    run_tasks(
        lambda block, cancel: core.find_leaves_by_tree(walker, view, *block, leaves, cancel),
        even_blocks(n_rows, 1 << 14, n_jobs),
        n_jobs,
        seconds=leaves.size * _costs.WALK,
    )
    return leaves


def index_leaves(
    walker: core.Walker,
    trees: Sequence[Tree],
    leaves: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray | None,
    n_jobs: int | None,
) -> core.LeafIndex:
    """List each leaf's rows, as their positions in `order`."""
    weights = None if weights is None else weights[order]
    index = core.LeafIndex(walker, [tree.node_count for tree in trees], len(order), weights)

    def fill(block: tuple[int, int], cancel: bytearray) -> None:
        for tree in range(*block):
            index.fill(tree, leaves[tree], order)

    blocks = row_blocks(len(trees), 1 + 100_000 // len(order))
    run_tasks(fill, blocks, n_jobs, seconds=leaves.size * _costs.INDEX_ROW)
    return index


def query_blocks(n_rows: int, n_trees: int, n_jobs: int | None) -> list[tuple[int, int]]:
    """Cut rows into tasks for a leaf index, which needs scratch for each row and tree."""
    return even_blocks(n_rows, min((1 << 19) // n_trees, 1 << 13), n_jobs)

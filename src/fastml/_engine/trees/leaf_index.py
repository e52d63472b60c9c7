"""Which training rows lie in each leaf."""

from collections.abc import Sequence

import numpy as np

from fastml import _costs
from fastml._data import Matrix
from fastml._dispatch import core
from fastml._engine.trees.averaging import walk_rows
from fastml._engine.trees.tree import Tree
from fastml._threads import even_blocks, row_blocks, run_tasks


def find_leaves_by_tree(
    walker: core.Walker, n_trees: int, matrix: Matrix, n_jobs: int | None, dtype: type = np.int32
) -> np.ndarray:
    """Return trees × rows node indices."""
    leaves = np.empty((n_trees, matrix.shape[0]), dtype)
    return walk_rows(walker.find_leaves, matrix, leaves, n_jobs, n_trees * _costs.WALK)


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

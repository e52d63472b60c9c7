"""Average trees' values over rows, with whichever layout of the trees is quicker."""

from collections.abc import Callable, Sequence

import numpy as np

from fastml import _costs
from fastml._data import Matrix
from fastml._dispatch import core
from fastml._engine.blocks import by_row
from fastml._engine.trees.tree import Tree
from fastml._threads import even_blocks, run_tasks

_MOST_ROWS_PER_TASK = 1 << 18
# Compact trees take rows by the tile, and converting a row must cost less than its walks save.
_FEWEST_COMPACT_ROWS = 8
_MOST_FEATURES_PER_TREE = 8


class Averager:
    """Makes compact trees once it has been asked for enough walks to repay that."""

    def __init__(self, trees: Sequence[Tree], walker: core.Walker) -> None:
        self.trees, self.walker, self.width = trees, walker, trees[0].outputs.width
        n_features = trees[0].schema.n_features
        self.row_seconds = len(trees) * _costs.WALK + n_features * _costs.LOAD_CELL
        self.compact: core.CompactWalker | None = None
        self.may_compact = n_features <= _MOST_FEATURES_PER_TREE * (len(trees) + 2)
        self.walks_left = sum(len(tree.nodes) for tree in trees) + 10_000

    def average(self, matrix: Matrix, n_jobs: int | None) -> np.ndarray:
        """Return rows × width mean values."""
        walker: core.RowAverager = self.walker
        if type(matrix) is np.ndarray:
            if len(matrix) >= _FEWEST_COMPACT_ROWS:
                walker = self.compact or self._consider_compacting(len(matrix), n_jobs) or walker
            if len(matrix) * self.row_seconds < _costs.INLINE:
                return walker.average_all(matrix)
        means = np.empty((matrix.shape[0], self.width))
        return walk_rows(walker.average, matrix, means, n_jobs, self.row_seconds)

    def _consider_compacting(self, n_rows: int, n_jobs: int | None) -> "core.CompactWalker | None":
        self.walks_left -= n_rows * len(self.trees)
        if self.may_compact and self.walks_left <= 0:
            self.may_compact = False  # other threads go on with the plain trees meanwhile
            self.compact = make_compact(self.trees, self.walker, n_jobs)
        return self.compact


def make_compact(
    trees: Sequence[Tree], walker: core.Walker, n_jobs: int | None
) -> "core.CompactWalker | None":
    """Return the walker's trees in the compact layout, or None if they do not suit it."""
    compact = core.CompactWalker(walker, trees, trees[0].schema.level_counts)
    if not compact.fits:
        return None
    n_nodes = sum(len(tree.nodes) for tree in trees)
    results = run_tasks(
        lambda block, cancel: compact.build(*block),
        even_blocks(len(trees), (len(trees) << 20) // n_nodes, n_jobs),
        n_jobs,
        seconds=n_nodes * _costs.COMPACT_NODE,
    )
    return compact if all(results) else None


def walk_rows(
    kernel: Callable[..., None],
    matrix: Matrix,
    out: np.ndarray,
    n_jobs: int | None,
    seconds_per_row: float,
) -> np.ndarray:
    """Have a kernel fill `out` for blocks of rows, on threads."""
    view, n_rows = view_rows(matrix), matrix.shape[0]
    run_tasks(
        lambda block, cancel: kernel(view, *block, out, cancel),
        even_blocks(n_rows, _MOST_ROWS_PER_TASK, n_jobs),
        n_jobs,
        seconds=n_rows * seconds_per_row,
    )
    return out


def view_rows(matrix: Matrix) -> core.MatrixView:
    """Return the view of a matrix that walking needs."""
    return core.MatrixView(by_row(matrix))

"""Partial dependence where no walk of the trees can give it: through a link, or for a date."""

import numpy as np

from fastml import _costs
from fastml._data import Matrix
from fastml._engine.auto import StagedForest
from fastml._engine.blocks import by_row
from fastml._threads import row_blocks
from fastml.explain._shared import run_with_progress

_CELLS_PER_TASK = 1 << 18


def dependence_by_predicting(
    forest: StagedForest,
    matrix: Matrix,
    positions: list[int],
    grids: list[np.ndarray],
    weights: np.ndarray | None,
    n_jobs: int | None,
    verbose: bool | None,
) -> np.ndarray:
    """Return the mean prediction or probabilities in each cell, with an axis for them last."""
    points = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1).reshape(-1, len(grids))
    (n_rows, width), classes = matrix.shape, forest.outputs.classes
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    matrix = by_row(matrix)
    predict = forest.scores if classes is None else forest.probabilities
    means = np.zeros((len(points), forest.outputs.width if classes is None else len(classes[0])))

    def add_up(task: tuple[slice, slice], cancel: bytearray) -> tuple[slice, np.ndarray]:
        rows, cells = task
        block = matrix[rows] if isinstance(matrix, np.ndarray) else matrix[rows].toarray()
        varied = np.tile(block.astype(np.float64), (len(points[cells]), 1))
        varied[:, positions] = points[cells].repeat(len(block), axis=0)
        predicted = predict(varied, 1).reshape(len(points[cells]), len(block), -1)
        return cells, np.einsum("i,cik->ck", shares[rows], predicted)

    def add(result: tuple[slice, np.ndarray]) -> None:
        means[result[0]] += result[1]

    most = 1 + _CELLS_PER_TASK // (width + means.shape[1])
    tasks = [
        (slice(*rows), slice(*cells))
        for rows in row_blocks(n_rows, most)
        for cells in row_blocks(len(points), 1 + most // n_rows)
    ]
    seconds = len(points) * n_rows * len(forest.ensemble.trees) * _costs.WALK
    run_with_progress(add_up, tasks, n_jobs, seconds=seconds, verbose=verbose, on_result=add)
    return means.reshape(*map(len, grids), -1)

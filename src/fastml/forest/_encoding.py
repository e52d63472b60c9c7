"""Encode a matrix as ranks, once for all trees."""

from dataclasses import dataclass

import numpy as np

from fastml._data import Matrix
from fastml._dispatch import core
from fastml._threads import count_threads, row_blocks, run_tasks

_SECONDS_PER_CELL = 5e-9
_CELLS_PER_TASK = 1 << 17
# A node reads a few features of many rows. Whole rows are quicker to fetch up to about this size.
_MOST_ROW_BYTES = 256


@dataclass(frozen=True, eq=False)
class Encoding:
    view: core.MatrixView  # the values, from which thresholds are taken
    ranks: np.ndarray  # rows × features, or one for each stored entry of a sparse matrix
    zero_ranks: np.ndarray | None  # the rank of zero in each column of a sparse matrix
    fingerprint: int


def encode(matrix: Matrix, level_counts: np.ndarray, n_jobs: int | None) -> Encoding:
    n_rows, n_features = matrix.shape
    if isinstance(matrix, np.ndarray):
        n_cells, sparse_ranks = matrix.size, None
    else:
        matrix = matrix.tocsc()
        n_cells, sparse_ranks = matrix.nnz + n_features, np.empty(matrix.nnz, np.uint32)
    view, zero_ranks = core.MatrixView(matrix), np.empty(n_features, np.uint32)

    def encode_block(block: tuple[int, int], cancel: bytearray) -> tuple[np.ndarray, int]:
        first, last = block
        ranks = sparse_ranks
        if ranks is None:
            ranks = np.empty((last - first) * n_rows, np.uint32)
        highest, fingerprint = core.encode_columns(
            view, level_counts, first, last, ranks, zero_ranks, cancel
        )
        if sparse_ranks is None:
            ranks = ranks.astype(np.min_scalar_type(highest), copy=False).reshape(-1, n_rows)
        return ranks, fingerprint

    cells_per_task = min(_CELLS_PER_TASK, n_cells // count_threads(n_jobs) + 20_000)
    blocks = row_blocks(n_features, max(1, cells_per_task * n_features // n_cells))
    parts = run_tasks(encode_block, blocks, n_jobs, seconds=n_cells * _SECONDS_PER_CELL)
    fingerprint = sum(part for _, part in parts) % 2**64
    if sparse_ranks is not None:
        return Encoding(view, sparse_ranks, zero_ranks, fingerprint)
    return Encoding(view, _assemble([ranks for ranks, _ in parts], n_jobs), None, fingerprint)


def _assemble(parts: list[np.ndarray], n_jobs: int | None) -> np.ndarray:
    """Join blocks of features × rows, in the narrowest type that holds them all."""
    n_rows, n_features = parts[0].shape[1], sum(map(len, parts))
    dtype = max((part.dtype for part in parts), key=lambda dtype: dtype.itemsize)
    is_narrow = n_features * dtype.itemsize <= _MOST_ROW_BYTES
    ranks = np.empty((n_rows, n_features), dtype, order="C" if is_narrow else "F")

    def copy_rows(block: tuple[int, int], cancel: bytearray) -> None:
        rows = slice(*block)
        np.concatenate([part[:, rows] for part in parts], out=ranks[rows].T)

    rows_per_task = (1 << 19) // (n_features * dtype.itemsize) if is_narrow else 1 << 14
    run_tasks(copy_rows, row_blocks(n_rows, rows_per_task), n_jobs, seconds=ranks.size * 3e-10)
    return ranks

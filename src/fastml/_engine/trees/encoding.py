"""Encode a matrix as ranks, once for all trees."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from fastml import _costs
from fastml._data import Matrix
from fastml._dispatch import core
from fastml._threads import count_threads, row_blocks, run_tasks

_CELLS_PER_TASK = 1 << 17
# A node reads a few features of many rows. Whole rows are quicker to fetch up to about this size.
_MOST_ROW_BYTES = 256


@dataclass(frozen=True, eq=False)
class Encoding:
    matrix: Matrix  # the values, from which thresholds are taken; dense or CSC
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
    # Features × rows, for each type too wide to store by row. Only the parts written take memory.
    tables: dict[np.dtype, np.ndarray] = {}

    def store(ranks: np.ndarray, first: int, dtype: np.dtype) -> np.ndarray:
        if n_features * dtype.itemsize <= _MOST_ROW_BYTES:
            return ranks.astype(dtype, copy=False)
        if dtype not in tables:
            tables.setdefault(dtype, np.empty((n_features, n_rows), dtype))
        place = tables[dtype][first : first + len(ranks)]
        place[:] = ranks
        return place

    def encode_block(block: tuple[int, int], cancel: bytearray) -> tuple[np.ndarray, int]:
        first, last = block
        ranks = sparse_ranks
        if ranks is None:
            ranks = np.empty((last - first) * n_rows, np.uint32)
        highest, fingerprint = core.encode_columns(
            view, level_counts, first, last, ranks, zero_ranks, cancel
        )
        if sparse_ranks is None:
            ranks = store(ranks.reshape(-1, n_rows), first, np.min_scalar_type(highest))
        return ranks, fingerprint

    cells_per_task = min(_CELLS_PER_TASK, n_cells // count_threads(n_jobs) + 20_000)
    blocks = row_blocks(n_features, max(1, cells_per_task * n_features // n_cells))
    parts = run_tasks(encode_block, blocks, n_jobs, seconds=n_cells * _costs.ENCODE_CELL)
    fingerprint = sum(part for _, part in parts) % 2**64
    if sparse_ranks is not None:
        return Encoding(matrix, sparse_ranks, zero_ranks, fingerprint)
    dense = [ranks for ranks, _ in parts]
    if not tables:
        return Encoding(matrix, _join_by_row(dense, n_jobs), None, fingerprint)
    widest = max(tables.values(), key=lambda table: table.itemsize)
    return Encoding(matrix, _join_by_column(dense, widest, n_jobs), None, fingerprint)


def list_values(encoding: Encoding, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return every feature's values in order of rank, end to end; and where each one's start."""
    matrix, ranks, zero_ranks = encoding.matrix, encoding.ranks, encoding.zero_ranks
    if zero_ranks is not None:
        features = np.repeat(np.arange(len(zero_ranks)), np.diff(matrix.indptr))
        highest = zero_ranks.copy()
        np.maximum.at(highest, features, ranks)
    else:
        highest = ranks.max(axis=0)
    starts = np.append(0, np.cumsum(highest.astype(np.int64) + 1))
    values = np.zeros(starts[-1])
    if zero_ranks is not None:
        values[starts[features] + ranks] = matrix.data
        return values, starts

    def fill(block: tuple[int, int], cancel: bytearray) -> None:
        columns = slice(*block)
        values[starts[columns] + ranks[:, columns]] = matrix[:, columns]

    blocks = row_blocks(len(highest), 1 + _CELLS_PER_TASK // len(ranks))
    run_tasks(fill, blocks, n_jobs, seconds=ranks.size * _costs.ENCODE_CELL)
    return values, starts


def _join_by_row(parts: list[np.ndarray], n_jobs: int | None) -> np.ndarray:
    """Copy blocks of features × rows into whole rows, in the narrowest type that holds them all."""
    dtype = max((part.dtype for part in parts), key=lambda dtype: dtype.itemsize)
    ranks = np.empty((parts[0].shape[1], sum(map(len, parts))), dtype)

    def copy_rows(block: tuple[int, int], cancel: bytearray) -> None:
        rows = slice(*block)
        np.concatenate([part[:, rows] for part in parts], out=ranks[rows].T)

    blocks = row_blocks(len(ranks), (1 << 19) // ranks[0].nbytes)
    run_tasks(copy_rows, blocks, n_jobs, seconds=ranks.size * _costs.COPY_CELL)
    return ranks


def _join_by_column(parts: list[np.ndarray], widest: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Complete the widest table with the blocks of narrower types."""
    ends = accumulate(map(len, parts))
    strays = [(part, end) for part, end in zip(parts, ends, strict=True) if part.base is not widest]

    def copy_block(stray: tuple[np.ndarray, int], cancel: bytearray) -> None:
        part, end = stray
        widest[end - len(part) : end] = part

    seconds = sum(part.size for part, _ in strays) * _costs.COPY_CELL
    run_tasks(copy_block, strays, n_jobs, seconds=seconds)
    return widest.T

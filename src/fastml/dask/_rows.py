"""Encoded rows as they live on workers and travel between them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from fastml._data import Matrix
from fastml._errors import DataError


class Rows(NamedTuple):
    """A tuple, so that Dask can tell its size and spill it to disk."""

    matrix: Matrix
    targets: np.ndarray  # float64 rows × outputs: numbers, or class indices
    weights: np.ndarray | None

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive, tuple(self)

    def take(self, indices: np.ndarray) -> "Rows":
        weights = None if self.weights is None else self.weights[indices]
        return Rows(self.matrix[indices], self.targets[indices], weights)


def _receive(*fields: Any) -> Rows:
    """Dask lays arrays end to end in one buffer, but kernels need them aligned."""

    def aligned(value: Any) -> Any:
        if value is None:
            return None
        is_dense = isinstance(value, np.ndarray)
        arrays = [value] if is_dense else [value.data, value.indices, value.indptr]
        if all(array.flags.aligned for array in arrays):
            return value
        return value.copy("K") if is_dense else value.copy()

    return Rows(*map(aligned, fields))


def join_rows(pieces: Sequence[Rows]) -> Rows:
    """Stack pieces, which must all have weights."""
    from scipy.sparse import vstack

    matrices, targets, weights = zip(*pieces, strict=True)
    matrix = np.concatenate(matrices) if isinstance(matrices[0], np.ndarray) else vstack(matrices)
    return Rows(matrix, np.concatenate(targets), np.concatenate(weights))


@contextmanager
def in_partition(number: int) -> Iterator[None]:
    """Say where a fault in the data is, since its row is counted from the partition's start."""
    try:
        yield
    except DataError as error:
        raise DataError(f"in partition {number}: {error}") from None

"""Encoded rows as they live on workers and travel between them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass, replace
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


def _receive(*arrays: Any) -> Rows:
    return Rows(*map(aligned, arrays))


def aligned(value: Any) -> Any:
    """Dask lays arrays end to end in one buffer, but kernels need them aligned."""
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: aligned(getattr(value, f.name)) for f in fields(value)})
    if isinstance(value, np.ndarray):
        return value if value.flags.aligned else value.copy("K")
    if hasattr(value, "indptr"):
        arrays = value.data, value.indices, value.indptr
        return value if all(array.flags.aligned for array in arrays) else value.copy()
    return value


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

"""Write columns into the float matrix that kernels read."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from operator import not_
from typing import Any, TypeAlias

import numpy as np

from fastml._data.categories import FAMILIES, UNSEEN, factorise, family
from fastml._data.column import Column
from fastml._data.frames import borrow, read_vector
from fastml._data.table import MAX_FEATURES, map_columns
from fastml._data.vector import EXACT_INTEGER_LIMIT, Vector, blank_vector
from fastml._data.words import read_text
from fastml._dispatch import core
from fastml._errors import DataError

# A 2-D float32 or float64 ndarray of any strides, or a canonical SciPy CSR or CSC matrix.
Matrix: TypeAlias = Any
_FLOATS = {np.dtype(np.float64), np.dtype(np.float32)}


def is_matrix(X: Any) -> bool:
    """Tell at little cost whether X is an array that kernels can read as it is."""
    is_table = type(X) is np.ndarray and X.ndim == 2 and X.size > 0
    return is_table and X.dtype in _FLOATS and X.flags.aligned and X.shape[1] <= MAX_FEATURES


def encode_block(block: np.ndarray) -> np.ndarray:
    """Return a numeric array as a matrix: itself, if it already is one."""
    is_single = block.itemsize <= 4
    if block.dtype.kind in "iu" and block.itemsize > 2:
        is_single = core.are_float32([Vector(block.ravel("K")).borrow()])
    return block.astype(np.float32 if is_single else np.float64, copy=not block.flags.aligned)


def conform(vector: Vector, column: Column, spelling: int | None = None) -> Vector:
    """Return the values in the type that the column had in training, or say why they cannot be.

    `spelling` chooses between the two readings of 1,234 or 01/02/2024, if the caller knows.
    """
    wanted, found = FAMILIES[column.value_kind], family(vector.values)
    if found == wanted:
        return vector
    typeless = column.blank or (column.levels is not None and not len(column.levels))
    if typeless or vector.is_blank():
        return blank_vector(len(vector))
    if (wanted, found) == ("text", "numbers"):
        return vector  # the level index matches these by their spelling
    if found == "text":
        vector, fault = read_text(vector, column.value_kind, column.unit, spelling)
        if not fault:
            return vector
        found = f"the text {fault}"
    raise DataError(f"{column.what} held {wanted} in training, but now holds {found}")


class Encoder:
    """Writes columns of any library into a new column-major matrix."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns, self.coders = columns, list(map(_coder, columns))
        self._are_numbers = [column.levels is None for column in columns]
        self._may_be_single = all(map(_may_be_single, columns))

    def encode(self, sources: Sequence[Any], n_rows: int, n_jobs: int | None) -> np.ndarray:
        """Coders take the cells that plainly have the right type; others must conform first."""
        columns = self._columns
        chunks: list[Any] = list(map(core.open_cells, sources))
        for at in compress(range(len(chunks)), map(not_, chunks)):
            chunks[at] = borrow(sources[at]) or read_vector(sources[at], columns[at].what).borrow()
        is_single = self._may_be_single and core.are_float32([*compress(chunks, self._are_numbers)])
        matrix = np.empty((n_rows, len(chunks)), np.float32 if is_single else np.float64, "F")
        write = partial(core.write_column, matrix, self.coders, chunks)
        for at in compress(range(len(chunks)), map_columns(write, matrix.shape, n_jobs)):
            vector = conform(read_vector(sources[at], columns[at].what), columns[at])
            vector = vector if self._are_numbers[at] else _as_codes(vector, columns[at])
            matrix[:, at] = as_numbers(vector, columns[at].origin)
        return matrix


def _coder(column: Column) -> core.Coder:
    wanted = FAMILIES[column.value_kind]
    if column.levels is None:
        return core.Coder(wanted, column.origin)
    keys = column.index.codes
    are_floats = wanted == "numbers" and all(abs(key) < EXACT_INTEGER_LIMIT for key in keys)
    if keys and (wanted == "text" or are_floats):
        return core.Coder(wanted, 0, column.index, column.unknown_code)
    return core.Coder("text")  # which, having no levels, refuses every value


def _may_be_single(column: Column) -> bool:
    if column.levels is not None:
        return len(column.levels) <= 2**24  # every integer up to this size is a float32
    return FAMILIES[column.kind] == "numbers" and not column.origin


def _as_codes(vector: Vector, column: Column) -> Vector:
    vector = factorise(vector)
    codes = column.index.match(vector.values, column.what)
    numbers = np.where(codes == UNSEEN, column.unknown_code, np.where(codes < 0, np.nan, codes))
    return Vector(vector.data, levels=numbers)


def as_numbers(vector: Vector, origin: int = 0) -> np.ndarray:
    """Return numbers, or times as seconds, less `origin`, as float64; gaps become NaN."""
    numbers = np.empty((len(vector), 1))
    core.write_column(numbers, [core.Coder(family(vector.values), origin)], [vector.borrow()], 0)
    return numbers[:, 0]

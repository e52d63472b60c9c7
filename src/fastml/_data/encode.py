"""Write columns into the float matrix that kernels read."""

from collections.abc import Sequence
from itertools import starmap
from typing import Any, TypeAlias

import numpy as np

from fastml._data.categories import FAMILIES, UNSEEN, factorise, family
from fastml._data.column import Column
from fastml._data.table import map_columns
from fastml._data.vector import TICKS_PER_SECOND, Vector, blank_vector
from fastml._data.words import read_text
from fastml._errors import DataError

# A 2-D float32 or float64 ndarray of any strides, or a canonical SciPy CSR or CSC matrix.
Matrix: TypeAlias = Any

_SINGLE_LIMIT = 2**24  # every integer up to this size is a float32


def fits_float32(values: np.ndarray) -> bool:
    """Tell whether float32 holds these values exactly, without looking at floats."""
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind in "iu" and size > 2:
        return bool(
            not values.size or (values.min() >= -_SINGLE_LIMIT and values.max() <= _SINGLE_LIMIT)
        )
    return kind in "fiub" and size <= 4


def encode_block(block: np.ndarray) -> np.ndarray:
    """Return a numeric array as a matrix: itself, if it already is one."""
    dtype = np.float32 if fits_float32(block) else np.float64
    return block.astype(dtype, copy=not block.flags.aligned)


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
    raise DataError(f"column {column.name!r} held {wanted} in training, but now holds {found}")


def encode_columns(
    vectors: Sequence[Vector], columns: Sequence[Column], n_jobs: int | None
) -> np.ndarray:
    """Write conforming columns into a new column-major matrix."""
    # Integers have to be scanned, so they come last: in most tables another column decides.
    pairs = sorted(zip(vectors, columns, strict=True), key=lambda p: p[0].data.dtype.kind in "iu")
    dtype = np.float32 if all(starmap(_is_single, pairs)) else np.float64
    matrix = np.empty((len(vectors[0]), len(columns)), dtype, order="F")

    def write(position: int) -> None:
        vector, column, out = vectors[position], columns[position], matrix[:, position]
        if column.levels is not None:
            _write_category(vector, column, out)
        else:
            write_numbers(vector, column.origin, out)

    map_columns(write, matrix.shape, n_jobs)
    return matrix


def _is_single(vector: Vector, column: Column) -> bool:
    if column.levels is not None:
        return len(column.levels) <= _SINGLE_LIMIT
    return not column.origin and vector.levels is None and fits_float32(vector.data)


def _write_category(vector: Vector, column: Column, out: np.ndarray) -> None:
    if vector.levels is None or vector.levels.dtype != object or len(vector.levels) > len(out):
        vector = factorise(vector)
    assert vector.levels is not None
    codes = column.index.match(vector.levels, f"column {column.name!r}")
    table = np.append(np.where(codes == UNSEEN, column.unknown_code, codes), -1).astype(out.dtype)
    table[table < 0] = np.nan
    table.take(vector.data, out=out, mode="wrap")  # "raise" would write through a buffer


def write_numbers(vector: Vector, origin: int, out: np.ndarray) -> None:
    """Write numbers, or times as seconds, less `origin`; gaps become NaN."""
    data = vector.data
    if vector.levels is not None:
        table = np.full(len(vector.levels) + 1, np.nan, out.dtype)
        write_numbers(Vector(vector.levels), origin, table[:-1])
        table.take(data, out=out, mode="wrap")
        return
    if data.dtype.kind in "Mm":
        # Whole seconds and the rest are converted apart, so that every unit gives the same bits.
        rate = TICKS_PER_SECOND[np.datetime_data(data.dtype)[0]]
        ticks = data.view(np.int64)
        seconds = ticks // rate
        write_numbers(Vector(seconds), origin, out)
        out += (ticks - seconds * rate) / rate
        out[np.isnat(data)] = np.nan
    elif not origin:
        out[:] = data
    elif data.dtype.kind == "f":
        rounded = float(origin)
        out[:] = (data.astype(np.float64) - rounded) - (origin - int(rounded))
    else:
        # Each half of the difference is exact in float64, and neither can overflow.
        whole = data.astype(np.uint64 if data.dtype.kind == "u" else np.int64)
        high = (whole >> 32).astype(np.float64) - (origin >> 32)
        out[:] = high * 2.0**32 + ((whole & 0xFFFFFFFF).astype(np.float64) - (origin & 0xFFFFFFFF))
    if vector.mask is not None:
        out[vector.mask] = np.nan

"""Read what comes with each row of X: numeric targets, class labels and groups."""

from typing import Any

import numpy as np

from fastml._data.categories import factorise, family, refuse_mixture
from fastml._data.encode import as_numbers
from fastml._data.frames import read_vector
from fastml._data.sparse import is_sparse
from fastml._data.table import open_table
from fastml._data.vector import Vector, object_array
from fastml._data.words import read_text
from fastml._errors import DataError
from fastml._scikit_learn import warn_column_vector


def _read_columns(values: Any, n_rows: int, what: str) -> tuple[list[Vector], bool]:
    """Return the columns of `values`, and whether it was a table rather than one column."""
    if values is None:
        raise DataError("this estimator requires y to be passed, but the target y is None")
    if is_sparse(values):
        raise DataError(f"{what} is sparse; pass it as a dense array")
    if isinstance(values, list | tuple):
        is_table = len(values) > 0 and isinstance(values[0], list | tuple | np.ndarray)
    elif isinstance(values, dict):
        is_table = True
    else:
        if not hasattr(values, "shape") and not hasattr(values, "null_count"):  # not Arrow's
            values = np.asarray(values)
        shape = getattr(values, "shape", (1,))
        if len(shape) not in (1, 2) or 0 in shape[1:]:
            raise DataError(f"{what} must have one value for each row, but has shape {shape}")
        is_table = len(shape) == 2
    if is_table:
        table = open_table(values, what)
        vectors = [table.read(position, what) for position in range(table.shape[1])]
    else:
        vectors = [read_vector(values, what)]
    if len(vectors[0].data) != n_rows:
        raise DataError(
            f"X has {n_rows} rows, but {what} has {len(vectors[0].data)}: "
            "inconsistent numbers of samples"
        )
    return vectors, is_table


def _check_single(n_outputs: int) -> None:
    if n_outputs > 1:
        raise DataError(f"y should be a 1d array, but has {n_outputs} columns")
    warn_column_vector()


def _as_numeric(vector: Vector, what: str) -> np.ndarray:
    """Read a column that must hold numbers."""
    found = family(vector.values)
    if found == "text":
        vector, fault = read_text(vector, "number")
        if fault:
            raise DataError(f"{what} must hold numbers, but holds {fault}")
    elif found != "numbers":
        raise DataError(f"{what} must hold numbers, but holds {found}; convert them")
    return as_numbers(vector)


def read_numbers(values: Any, n_rows: int, what: str) -> np.ndarray:
    """Return finite, C-contiguous float64 values of shape (n,) or (n, k)."""
    if (
        type(values) is np.ndarray
        and values.dtype.kind in "fiub"
        and values.ndim in (1, 2)
        and len(values) == n_rows
        and values.size
    ):
        numbers = values.astype(np.float64, order="C", copy=not values.flags.aligned)
    else:
        vectors, is_table = _read_columns(values, n_rows, what)
        columns = [_as_numeric(vector, what) for vector in vectors]
        numbers = np.column_stack(columns) if is_table else columns[0]
    finite = np.isfinite(numbers)
    if np.count_nonzero(finite) < finite.size:
        place = tuple(np.argwhere(~finite)[0])
        fault = "NaN (a missing value)" if np.isnan(numbers[place]) else "infinity"
        raise DataError(f"{what} contains {fault}, first in row {place[0]}")
    return numbers


def read_targets(y: Any, n_rows: int, *, multi_output: bool = True) -> np.ndarray:
    """Return finite float64 targets, (n,) or (n, k) as given; perhaps the user's own array.

    Without `multi_output` the shape is always (n,), and a one-column table warns.
    """
    targets = read_numbers(y, n_rows, "y")
    if multi_output or targets.ndim == 1:
        return targets
    _check_single(targets.shape[1])
    return targets.reshape(n_rows)


def read_labels(
    y: Any, n_rows: int, *, multi_output: bool = True
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return each output's sorted classes, and each row's index into them as int32 (n, k).

    Without `multi_output` k is always 1, and a one-column table warns.
    """
    vectors, is_table = _read_columns(y, n_rows, "y")
    if is_table and not multi_output:
        _check_single(len(vectors))
    classes, codes = [], np.empty((n_rows, len(vectors)), np.int32)
    for vector, out in zip(vectors, codes.T, strict=True):
        levels = _write_sorted_codes(vector, "y", out)
        if vector.levels is None and levels.dtype.kind == "f":
            _check_whole(levels)
        if isinstance(y, np.ndarray) and y.dtype.kind in "SU":
            levels = levels.astype(y.dtype.newbyteorder("="))
        classes.append(levels)
    return classes, codes


def _check_whole(labels: np.ndarray) -> None:
    if np.isinf(labels).any():
        raise DataError("y contains infinity, which is not a class")
    fractions = labels[labels != np.floor(labels)]
    if len(fractions):
        raise DataError(
            f"Unknown label type: continuous. y holds values such as {fractions[0]}; use a "
            "regressor, or pass the classes as text or as a categorical column"
        )


def _write_sorted_codes(vector: Vector, what: str, out: np.ndarray) -> np.ndarray:
    """Write each row's rank among the distinct values, and return those values."""
    coded = factorise(vector)
    codes, levels = coded.data, coded.values
    if codes.min() < 0:
        raise DataError(f"{what} contains NaN (a missing value), first in row {codes.argmin()}")
    if vector.levels is None:  # factorising has sorted them
        out[:] = codes
        return levels
    refuse_mixture(levels, what)
    try:
        order = levels.argsort()
    except TypeError:  # such as the members of an Enum
        order = object_array(list(map(repr, levels))).argsort()
    out[:] = order.argsort().astype(np.int32).take(codes)
    return levels[order]


def read_groups(groups: Any, n_rows: int) -> tuple[np.ndarray, int]:
    """Return each row's group as an int32 code, in the sorted order of groups, and their number."""
    vectors, _ = _read_columns(groups, n_rows, "groups")
    if len(vectors) > 1:
        raise DataError(f"groups must be one column, but has {len(vectors)}")
    codes = np.empty(n_rows, np.int32)
    return codes, len(_write_sorted_codes(vectors[0], "groups", codes))

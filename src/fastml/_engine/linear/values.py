"""Errors that name a value which a linear model cannot use."""

import numpy as np

from fastml._data import Matrix, Schema
from fastml._errors import DataError
from fastml._threads import row_blocks


def check_values(matrix: Matrix, schema: Schema, *, allow_gaps: bool) -> None:
    """Name the first number that a linear model cannot use, if there is one."""
    is_numeric = schema.level_counts == 0
    if not isinstance(matrix, np.ndarray):
        matrix = matrix.tocsr()
    for start, stop in row_blocks(matrix.shape[0], max(1024, 2**20 // matrix.shape[1])):
        part = matrix[start:stop]
        values = part if isinstance(part, np.ndarray) else part.data
        is_bad = np.abs(values) >= np.float64(1e140)
        if not allow_gaps:
            is_bad |= np.isnan(values)
        if isinstance(part, np.ndarray):
            is_bad &= is_numeric
        if not is_bad.any():
            continue
        first = int(is_bad.argmax())
        if isinstance(part, np.ndarray):
            row, column = divmod(first, part.shape[1])
        else:
            row, column = part.indptr.searchsorted(first, "right") - 1, part.indices[first]
        value, name = part[row, column], schema.names[column]
        if np.isnan(value):
            raise missing_value_error(name, start + row)
        fault = "infinity" if np.isinf(value) else f"{value:.3g}, above the limit of 1e140"
        raise DataError(f"column {name!r} contains {fault}, first in row {start + row}")


def missing_value_error(name: str, row: int) -> DataError:
    """Return the error for a gap in a model that does not impute."""
    return DataError(
        f"column {name!r} contains NaN (a missing value), first in row {row}; "
        'fill it in, or train with missing="impute"'
    )

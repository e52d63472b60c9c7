"""A short cut for one row of ordinary values, where handling columns as arrays is all overhead."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastml._data.column import Column
from fastml._data.frames import is_from
from fastml._data.vector import EXACT_INTEGER_LIMIT


def _as_record(X: Any) -> dict[Any, Any] | None:
    if type(X) is dict:
        return X
    if is_from("pandas", X, "DataFrame") and len(X) == 1 and X.columns.is_unique:
        return dict(zip(X.columns.tolist(), X.to_numpy(object)[0], strict=True))
    if is_from("polars", X, "DataFrame") and len(X) == 1:
        # Converting a time that Python cannot hold would fail, even in an unused column.
        plain = not any(dtype.is_temporal() or dtype.is_nested() for dtype in X.dtypes)
        return X.row(0, named=True) if plain else None
    return None


def read_single_row(X: Any, columns: Sequence[Column]) -> np.ndarray | None:
    """Return the matrix of one named row, or None if anything in it needs the general reader."""
    record = _as_record(X)
    if record is None:
        return None
    listed = record is X and type(record.get(columns[0].name)) is list
    row = []
    for column in columns:
        cell = record.get(column.name, record)  # an absent column fits none of the cases below
        if listed:
            if type(cell) is not list or len(cell) != 1:
                return None
            cell = cell[0]
        cell_type = type(cell)
        if cell is None or (cell_type is float and cell != cell):
            cell = np.nan
        elif column.levels is not None:
            if cell_type is not str or column.index.family != "text":
                return None
            cell = column.index.match_text(cell)
            cell = cell if cell >= 0 else np.nan if cell == -1 else column.unknown_code
        elif not (
            (cell_type is float or (cell_type in (int, bool) and abs(cell) <= EXACT_INTEGER_LIMIT))
            and column.kind in ("number", "boolean")
            and not column.origin
        ):
            return None
        row.append(cell)
    return np.array([row], np.float64)

"""What results share as tables: their two displays, and cells as the user gave them."""

from typing import Any

import numpy as np

from fastml._data import Column
from fastml._display import Table, as_html, as_text
from fastml.explain._shared import as_given

OUTPUTS_SHOWN = 8


class Displayed:
    """A result that prints as a table, and shows as one in a notebook."""

    def _table(self) -> tuple[str, Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(*self._table())

    def _repr_html_(self) -> str:
        return as_html(*self._table())


def outputs_left_off(names: list[str]) -> str:
    """Return the end of a title, if a table has no room for every class or output."""
    return f" ({OUTPUTS_SHOWN} of {len(names):,} outputs)" * (len(names) > OUTPUTS_SHOWN)


def written(value: Any) -> Any:
    """Return a time as text, without the zeros at its end; and anything else as it is."""
    if isinstance(value, np.datetime64):
        return np.datetime_as_string(value.astype("datetime64[s]"), unit="auto").replace("T", " ")
    if isinstance(value, np.timedelta64):
        return f"{value / np.timedelta64(1, 's'):.6g} s"
    return value


def written_cells(column: Column, cells: np.ndarray) -> np.ndarray:
    """Return a matrix's cells for people: as numbers, flags, levels, or text."""
    result = cells.astype(object)
    is_new = cells == column.unknown_code
    is_known = np.isfinite(cells) & ~is_new
    values = as_given(column, cells[is_known])
    result[is_known] = list(map(written, values)) if values.dtype.kind in "Mm" else values
    result[is_new], result[np.isnan(cells)] = "a new level", "missing"
    return result

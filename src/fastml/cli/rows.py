"""Join a table to a model: match their columns, and hand converted rows over as frames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from fastml._errors import DataError
from fastml.cli.console import counted, note
from fastml.cli.model import Model, feature_fields
from fastml.cli.table.convert import Categories, Converter, Values, as_column
from fastml.cli.table.fields import Field, find_name, listing
from fastml.cli.table.reader import Table
from fastml.cli.table.values import fold


def match_features(model: Model, table: Table, target: int | None = None) -> dict[int, Field]:
    """Return the model's fields by their position in the table."""
    fields = feature_fields(model)
    known = set(map(fold, table.names))
    absent = [field.name for field in fields if fold(field.name) not in known]
    others = [column for column in range(len(table.names)) if column != target]
    if absent and not model.schema_.named and len(others) == len(fields):
        note("the model's columns have no names, so the table's are taken in order")
        return dict(zip(others, fields, strict=True))
    if len(absent) > 1:
        raise DataError(
            f"{table.name} lacks the columns {listing(absent)}; it has {listing(table.names)}"
        )
    matched = {find_name(field.name, table.names, table.name): field for field in fields}
    if len(matched) < len(fields):
        lost = next(field.name for field in fields if field not in matched.values())
        raise DataError(f"{table.name} needs a column named exactly {lost!r}")
    return matched


def as_frame(fields: dict[int, Field], values: dict[int, Values]) -> pd.DataFrame:
    columns = {}
    for column, field in fields.items():
        converted = values[column]
        if isinstance(converted, Categories):
            levels = pd.Index(converted.levels, dtype=object)
            columns[field.name] = pd.Categorical.from_codes(converted.codes, levels)
        elif field.kind == "boolean":
            columns[field.name] = pd.arrays.BooleanArray(converted == 1, np.isnan(converted))
        else:
            columns[field.name] = as_column(field, converted)
    return pd.DataFrame(columns, copy=False)


def join_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack frames whose categorical columns have different categories."""
    columns = {}
    for name, first in frames[0].items():
        parts = [frame[name] for frame in frames]
        is_text = isinstance(first.dtype, pd.CategoricalDtype)
        columns[name] = union_categoricals(parts) if is_text else pd.concat(parts).array
    return pd.DataFrame(columns, copy=False)


def note_unseen(converter: Converter) -> None:
    for name, values in converter.unseen.items():
        note(
            f"{name}: {counted(values.total(), 'cell')} that the model never saw "
            f"({', '.join(values)}), treated as missing"
        )

"""Join a table to a model: match their columns, and hand converted rows over."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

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

# Columns by name. A DataFrame would cost more than the numbers do in a wide table.
Rows = dict[str, Any]


def match_features(model: Model, table: Table, target: int | None = None) -> dict[int, Field]:
    """Return the model's fields by their position in the table."""
    fields = feature_fields(model)
    known = Counter(map(fold, table.names))
    positions = {fold(name): column for column, name in enumerate(table.names)}
    absent = [field.name for field in fields if fold(field.name) not in known]
    others = [column for column in range(len(table.names)) if column != target]
    if absent and not (model.schema_.named and table.has_header) and len(others) == len(fields):
        note("with no names to match, the columns are taken in order")
        return dict(zip(others, fields, strict=True))
    if len(absent) > 1:
        raise DataError(
            f"{table.name} lacks the columns {listing(absent)}; it has {listing(table.names)}"
        )
    matched = {}
    for field in fields:
        if known[fold(field.name)] == 1:  # spares a search for each of thousands of columns
            matched[positions[fold(field.name)]] = field
        else:
            matched[find_name(field.name, table.names, table.name)] = field
    if len(matched) < len(fields):
        lost = next(field.name for field in fields if field not in matched.values())
        raise DataError(f"{table.name} needs a column named exactly {lost!r}")
    return matched


def as_rows(fields: dict[int, Field], values: dict[int, Values]) -> Rows:
    rows: Rows = {}
    for column, field in fields.items():
        converted = values[column]
        if isinstance(converted, Categories):
            levels = pd.Index(converted.levels, dtype=object)
            rows[field.name] = pd.Categorical.from_codes(converted.codes, levels)
        elif field.kind == "boolean":
            rows[field.name] = np.ma.MaskedArray(converted == 1, np.isnan(converted))
        else:
            rows[field.name] = as_column(field, converted)
    return rows


def take(rows: Rows, chosen: np.ndarray) -> Rows:
    return {name: column[chosen] for name, column in rows.items()}


def stack(parts: Sequence[tuple[Rows, np.ndarray]]) -> tuple[Rows, np.ndarray]:
    """Join blocks of rows and their targets; each block may have its own categories."""
    joins: dict[type, Any] = {
        pd.Categorical: partial(union_categoricals, sort_categories=True),
        np.ma.MaskedArray: np.ma.concatenate,
    }
    rows = {
        name: joins.get(type(first), np.concatenate)([X[name] for X, _ in parts])
        for name, first in parts[0][0].items()
    }
    return rows, np.concatenate([y for _, y in parts])


def note_unseen(converter: Converter) -> None:
    for name, values in converter.unseen.items():
        note(
            f"{name}: {counted(values.total(), 'cell')} that the model never saw "
            f"({', '.join(values)}), treated as missing"
        )

"""Learn the schema of training data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastml._data.column import Column
from fastml._data.encode import Matrix, encode_block, is_matrix
from fastml._data.frames import is_from
from fastml._data.infer import exceeds_float64, infer_column
from fastml._data.schema import Schema, check_distinct, default_names
from fastml._data.sparse import canonical, is_sparse
from fastml._data.table import Table, check_shape, map_columns, open_table
from fastml._data.vector import Vector
from fastml._errors import DataError, ParameterError

UNITS = "fastml_units"  # the key in a pandas frame's `attrs` under which `read_table` leaves them


def learn_schema(
    X: Any,
    categorical_features: Any = None,
    *,
    exact_integers: bool = False,
    n_jobs: int | None = 1,
) -> tuple[Schema, Matrix]:
    """Return the schema of the training data, and the data as a matrix.

    `categorical_features` gives, by name, position or mask, further columns that are categories.
    Trees, which need only the order of values, pass `exact_integers`: a column whose neighbouring
    values float64 would merge then gets an origin, and an ordered categorical stays ordered.
    Long columns are read on `n_jobs` threads.
    """
    if categorical_features is None and is_matrix(X):
        return Schema(X.shape[1]), X
    if is_sparse(X):
        check_shape(X.shape)
        if declared_positions(categorical_features, X.shape[1], None):
            raise DataError("a sparse X cannot have categorical_features; pass it as a dense table")
        return Schema(X.shape[1]), canonical(X)

    table = open_table(X)
    n_features, numbered = table.shape[1], table.is_numbered()
    names = None if numbered else table.names()
    if names is not None:
        check_distinct(names)
    declared = declared_positions(categorical_features, n_features, names)
    units = X.attrs.get(UNITS, {}) if is_from("pandas", X, "DataFrame") else {}
    if not declared and not units and _is_plain(table, exact_integers):
        assert table.block is not None
        return Schema(n_features, names, numbered=numbered), encode_block(table.block)

    column_names = names or default_names(n_features)
    infer = partial(infer_column, untyped=table.untyped, for_trees=exact_integers)

    def learn(position: int) -> tuple[Vector, Column]:
        name = column_names[position]
        vector = table.read(position, f"column {name!r}")
        vector, column = infer(vector, name, declared=position in declared)
        if name in units and column.kind == "number" and not column.blank:
            column = replace(column, unit=units[name])
        return vector, column

    vectors, columns = zip(*map_columns(learn, table.shape, n_jobs), strict=True)
    schema = Schema.from_columns(columns, named=names is not None, numbered=numbered)
    if table.block is not None and all(c.levels is None and not c.origin for c in columns):
        return schema, encode_block(table.block)
    return schema, schema.encoder.encode(vectors, table.shape[0], n_jobs)


def _is_plain(table: Table, exact_integers: bool) -> bool:
    """Tell whether every column is an ordinary number, without visiting the columns one by one."""
    block = table.block
    if block is None or block.dtype.kind == "b":
        return False
    if block.dtype.kind == "f":
        # In a frame, a column of NaN may be text that happens to be absent.
        return table.labels is None or not np.isnan(block[0]).any()
    return not (exact_integers and exceeds_float64(block))


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def declared_positions(
    features: Any, n_features: int, names: list[str] | None, parameter: str = "categorical_features"
) -> set[int]:
    """Return the columns that a parameter gives by name, position or mask."""
    if features is None or (isinstance(features, str) and features == "from_dtype"):
        return set()
    try:
        entries = [features] if isinstance(features, str) else list(features)
    except TypeError:
        raise ParameterError(
            f"{parameter} must list column names or positions, not {features!r}"
        ) from None
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != n_features:
            raise ParameterError(
                f"{parameter} is a mask of {len(entries)} columns, but X has {n_features}"
            )
        return {position for position, chosen in enumerate(entries) if chosen}
    by_name = {name: at for at, name in enumerate(names or default_names(n_features))}
    positions = set()
    for entry in entries:
        if isinstance(entry, str) and entry in by_name:
            positions.add(by_name[entry])
        elif _is_integer(entry) and -n_features <= int(entry) < n_features:
            positions.add(int(entry) % n_features)
        else:
            raise ParameterError(
                f"{parameter} lists {entry!r}, which is neither the name nor the "
                f"position of one of the {n_features} columns of X"
            )
    return positions

"""Decide what each column of the training data means."""

from typing import Any

import numpy as np

from fastml._data.categories import (
    as_text,
    factorise,
    mixed_example,
    parse_levels,
    parse_number,
    sorted_levels,
)
from fastml._data.column import Column
from fastml._data.encode import Matrix, encode_block, encode_columns, write_numbers
from fastml._data.schema import Schema, check_distinct, default_names
from fastml._data.sparse import canonical, is_sparse
from fastml._data.table import Table, check_shape, open_table
from fastml._data.vector import (
    EXACT_INTEGER_LIMIT,
    KIND_OF_DTYPE,
    Vector,
    blank_vector,
    coded_vector,
    from_objects,
)
from fastml._errors import DataError, ParameterError


def learn_schema(
    X: Any, categorical_features: Any = None, *, exact_integers: bool = False
) -> tuple[Schema, Matrix]:
    """Return the schema of the training data, and the data as a matrix.

    `categorical_features` gives, by name, position or mask, further columns that are categories.
    With `exact_integers`, a column whose neighbouring values float64 would merge gets an origin.
    """
    if is_sparse(X):
        check_shape(X.shape)
        if _declared_positions(categorical_features, X.shape[1], None):
            raise DataError("a sparse X cannot have categorical_features; pass it as a dense table")
        return Schema(X.shape[1]), canonical(X)

    table = open_table(X)
    n_features, numbered = table.shape[1], table.is_numbered()
    names = None if numbered else table.names()
    if names is not None:
        check_distinct(names)
    declared = _declared_positions(categorical_features, n_features, names)
    if not declared and _is_plain(table, exact_integers):
        assert table.block is not None
        return Schema(n_features, names, numbered=numbered), encode_block(table.block)

    vectors, columns = [], []
    for position, name in enumerate(names or default_names(n_features)):
        vector = table.read(position, f"column {name!r}")
        if position in declared:
            vector = factorise(vector)
        elif vector.is_blank():
            vector = blank_vector(table.shape[0])
        elif table.untyped:
            vector = _numbers_if_all_are(vector)
        vectors.append(vector)
        columns.append(
            learn_column(vector, name, declared=position in declared, exact=exact_integers)
        )
    schema = Schema.from_columns(columns, named=names is not None, numbered=numbered)
    if table.block is not None and all(c.levels is None and not c.origin for c in columns):
        return schema, encode_block(table.block)
    return schema, encode_columns(vectors, columns)


def _is_plain(table: Table, exact_integers: bool) -> bool:
    """Tell whether every column is an ordinary number, without visiting the columns one by one."""
    block = table.block
    if block is None or block.dtype.kind == "b":
        return False
    if block.dtype.kind == "f":
        # In a frame, a column of NaN may be text that happens to be absent.
        return table.labels is None or not np.isnan(block[0]).any()
    return not (exact_integers and _exceeds_float64(block))


def learn_column(vector: Vector, name: str, *, declared: bool, exact: bool = False) -> Column:
    """Describe one column; `declared` makes it a category whatever it holds."""
    if not declared and vector.is_blank():
        return Column(name, blank=True)
    if not declared and vector.levels is None:
        kind = KIND_OF_DTYPE[vector.data.dtype.kind]
        return Column(name, kind, origin=_choose_origin(vector) if exact else 0)
    levels = factorise(vector).levels
    assert levels is not None
    if not declared and (example := mixed_example(levels)):
        raise DataError(
            f"column {name!r} mixes text such as {example[0]!r} with values such as "
            f"{example[1]!r}; correct it, or name it in categorical_features"
        )
    return Column(name, "category", sorted_levels(levels))


def _numbers_if_all_are(vector: Vector) -> Vector:
    """Undo what `np.array` did to the numbers of a table that also has text."""
    assert vector.levels is not None
    for text in map(as_text, vector.levels):
        is_code = text[:1] == "0" and text[1:2].isdecimal()  # a postcode's leading zero
        if is_code or (text.strip() and parse_number(text) is None):
            return vector
    numbers = from_objects(parse_levels(vector.levels, "numbers", "X"), "X")
    codes, _, values = coded_vector(vector.data, numbers)
    assert values is not None
    return Vector(values.take(codes), codes < 0) if len(values) else blank_vector(len(codes))


def _exceeds_float64(integers: np.ndarray) -> bool:
    return integers.dtype.itemsize == 8 and bool(
        integers.max() > EXACT_INTEGER_LIMIT or integers.min() < -EXACT_INTEGER_LIMIT
    )


def _choose_origin(vector: Vector) -> int:
    """Return the origin that keeps the most values distinct in float64; 0 if none is needed."""
    dtype = vector.data.dtype
    if dtype.kind in "iu" and _exceeds_float64(vector.data):
        values = whole = np.unique(vector.present())
    elif dtype.kind in "Mm" and np.datetime_data(dtype)[0] == "ns":
        values = vector.present()
        if not (values.view(np.int64) % 1000).any():  # float64 seconds resolve microseconds
            return 0
        values = np.unique(values)
        whole = values.view(np.int64) // 10**9
    else:
        return 0
    shifted = np.empty(len(values))

    def count_merged(origin: int) -> int:
        write_numbers(Vector(values), origin, shifted)
        return int(np.count_nonzero(shifted[1:] == shifted[:-1]))

    low, high = int(whole[0]), int(whole[-1])
    if dtype.kind in "iu" and high - low <= EXACT_INTEGER_LIMIT:
        return low if _exceeds_float64(whole) else 0
    return min((0, low, (low + high) // 2, int(whole[len(whole) // 2])), key=count_merged)


def _declared_positions(features: Any, n_features: int, names: list[str] | None) -> set[int]:
    if features is None or (isinstance(features, str) and features == "from_dtype"):
        return set()
    try:
        entries = [features] if isinstance(features, str) else list(features)
    except TypeError:
        raise ParameterError(
            f"categorical_features must list column names or positions, not {features!r}"
        ) from None
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != n_features:
            raise ParameterError(
                f"categorical_features is a mask of {len(entries)} columns, but X has {n_features}"
            )
        return {position for position, chosen in enumerate(entries) if chosen}
    by_name = {name: at for at, name in enumerate(names or default_names(n_features))}
    positions = set()
    for entry in entries:
        is_position = isinstance(entry, int | np.integer) and not isinstance(entry, bool)
        if isinstance(entry, str) and entry in by_name:
            positions.add(by_name[entry])
        elif is_position and -n_features <= entry < n_features:
            positions.add(int(entry) % n_features)
        else:
            raise ParameterError(
                f"categorical_features lists {entry!r}, which is neither the name nor the "
                f"position of one of the {n_features} columns of X"
            )
    return positions

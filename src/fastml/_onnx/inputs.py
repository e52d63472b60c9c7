"""Declare a graph's inputs, and encode them as `Schema.read` encodes a table."""

from typing import Any

import numpy as np

from fastml._data import Column, Schema
from fastml._onnx.graph import ML, Graph

_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)
_NANOSECONDS = 10**9
# ONNX's text has no gaps. The last three are what onnxruntime makes of Python's.
_MISSING_TEXTS = ("", "None", "nan", "<NA>")


def add_inputs(graph: Graph, schema: Schema, dtype: np.dtype, first_code: int = 0) -> str:
    """Return a float64 rows × features matrix, with unordered codes from `first_code`."""
    columns = schema.columns
    types = [_input_type(column, dtype) for column in columns]
    if graph.is_step or (not schema.named and set(types) == {dtype}):
        return _add_matrix(graph, schema, dtype, first_code)
    names = [graph.input(column.name, kind) for column, kind in zip(columns, types, strict=True)]
    axis, encoded = graph.constant([1]), []
    for values, column, kind in zip(names, columns, types, strict=True):
        if kind == np.float32:
            values, kind = graph.cast(values, _FLOAT64), _FLOAT64
        if column.levels is not None:
            values = _find_codes(graph, values, column, kind, first_code)
        elif column.origin:
            values = _count_from_origin(graph, values, column, kind)
        encoded.append(graph.add("Unsqueeze", values, axis))
    return graph.add("Concat", *encoded, axis=1)


def _add_matrix(graph: Graph, schema: Schema, dtype: np.dtype, first_code: int) -> str:
    matrix, width = graph.input("X", dtype, (schema.n_features,)), schema.n_features
    if dtype != _FLOAT64:
        matrix = graph.cast(matrix, _FLOAT64)
    sources, parts = np.arange(width), [matrix]
    for position, column in enumerate(schema.columns):
        if column.levels is not None:
            sources[position] = width + len(parts) - 1
            values = graph.add("Gather", matrix, [position], axis=1)
            parts.append(_find_codes(graph, values, column, _FLOAT64, first_code))
    if len(parts) == 1:
        return matrix
    return graph.add("Gather", graph.add("Concat", *parts, axis=1), sources, axis=1)


def _input_type(column: Column, dtype: np.dtype) -> np.dtype:
    """Return `dtype`, or the type that the column needs to keep its values apart."""
    levels = column.levels
    if levels is None:
        if column.origin:
            return _INT64 if column.origin < 2**63 else np.dtype(np.uint64)
        return _FLOAT64 if column.kind in ("datetime", "duration") else dtype
    if levels.dtype == object:
        return levels.dtype
    if levels.dtype.kind in "Mm":
        has_fractions = any(key % _NANOSECONDS for key in column.index.codes)
        return _INT64 if has_fractions else _FLOAT64
    for kind in (dtype, _FLOAT64):
        with np.errstate(over="ignore"):
            found = list(map(column.index.codes.get, levels.astype(kind).tolist()))
        if found == list(range(len(levels))):
            return kind
    return levels.dtype


def _find_codes(graph: Graph, values: str, column: Column, kind: np.dtype, first_code: int) -> str:
    assert column.levels is not None
    known: dict[Any, Any] = column.index.codes
    if column.has_other and kind.kind == "O":
        known = dict.fromkeys(_MISSING_TEXTS, np.nan) | known
    first_code = 0 if column.ordered else first_code  # positions are compared with thresholds
    keys, codes = list(known), np.array(list(known.values()), _FLOAT64) + first_code
    if column.levels.dtype.kind in "Mm" and kind == _FLOAT64:
        keys = [key // _NANOSECONDS for key in keys]
    if not keys:  # the operator needs one
        keys, codes = ["" if kind.kind == "O" else 0], np.array([np.nan])
    table, given = np.array(keys, kind), values
    if kind == np.uint64:  # which the operator lacks; wrapping round keeps them distinct
        values, table = graph.cast(values, _INT64), table.view(_INT64)
    found = graph.add(
        "LabelEncoder",
        values,
        domain=ML,
        keys_tensor=table,
        values_tensor=codes,
        default_tensor=np.array([column.unknown_code + first_code], _FLOAT64),
    )
    if column.has_other and kind.kind != "O":
        return graph.add("Where", _is_missing(graph, given, kind), np.nan, found)
    return found


def _is_missing(graph: Graph, numbers: str, kind: np.dtype) -> str:
    if kind.kind == "f":
        return graph.add("IsNaN", numbers)
    return graph.add("Equal", numbers, kind.type(np.iinfo(kind).min))


def _count_from_origin(graph: Graph, integers: str, column: Column, kind: np.dtype) -> str:
    """Subtract the origin with the roundings of `core.Coder`; times come in nanoseconds."""

    def divide(values: str, divisor: int) -> tuple[str, str]:
        rest = graph.add("Mod", values, kind.type(divisor))
        whole = graph.add("Div", graph.add("Sub", values, rest), kind.type(divisor))
        return whole, graph.cast(rest, _FLOAT64)

    whole, ticks = (integers, None) if column.kind == "number" else divide(integers, _NANOSECONDS)
    high, low = divide(whole, 2**32)
    high_origin, low_origin = map(float, divmod(column.origin, 2**32))
    high = graph.add("Mul", graph.add("Sub", graph.cast(high, _FLOAT64), high_origin), 2.0**32)
    values = graph.add("Add", high, graph.add("Sub", low, low_origin))
    if ticks is not None:
        values = graph.add("Add", values, graph.add("Div", ticks, float(_NANOSECONDS)))
    return graph.add("Where", _is_missing(graph, integers, kind), np.nan, values)

"""Read one column of a list, an array, pandas, Polars or Arrow."""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from fastml._data.vector import Vector, blank_vector, coded_vector, from_array, from_objects
from fastml._dispatch import core
from fastml._errors import DataError

_FLOATS = {"halffloat": "f2", "float": "f4", "double": "f8"}


def is_from(module_name: str, value: Any, *class_names: str) -> bool:
    """Tell whether `value` is of one of a library's classes, without importing the library."""
    module = sys.modules.get(module_name)
    return module is not None and isinstance(value, attrgetter(*class_names)(module))


def _from_nullable(array: Any) -> Vector:
    return Vector(array.to_numpy(array.dtype.numpy_dtype, na_value=0), array.isna())


# How to get at what each of pandas' classes wraps; a Categorical stays as it is.
_PANDAS_CONTENTS: dict[str, Callable[[Any], Any] | None] = {
    **dict.fromkeys(["Series", "Index"], attrgetter("array")),
    **dict.fromkeys(["IntegerArray", "FloatingArray", "BooleanArray"], _from_nullable),
    **dict.fromkeys(["ExtensionArray", "MultiIndex"], np.asarray),
    "ArrowExtensionArray": methodcaller("__arrow_array__"),
    "DatetimeArray": lambda array: np.asarray(array, array.dtype.base),  # in UTC
    "PeriodArray": lambda array: np.asarray(array.to_timestamp()),
    "Categorical": None,
}


@lru_cache(maxsize=256)
def _way_into(cls: type) -> Callable[[Any], Any] | None:
    names = (base.__name__ for base in cls.__mro__ if base.__module__.startswith("pandas"))
    return next((_PANDAS_CONTENTS[name] for name in names if name in _PANDAS_CONTENTS), None)


@lru_cache(maxsize=256)
def _lender(cls: type) -> Callable[[Any], core.ColumnChunk | None]:
    if way := _way_into(cls):
        return lambda values: borrow(way(values))
    if cls.__name__ == "Categorical":
        return _borrow_categorical
    return core.open_arrow if hasattr(cls, "__arrow_c_stream__") else core.open_cells


def borrow(values: Any) -> core.ColumnChunk | None:
    """Lend a column's memory to the kernels as it lies; None unless they know its type."""
    return _lender(type(values))(values)  # type: ignore[arg-type]


def _borrow_categorical(array: Any) -> core.ColumnChunk | None:
    levels = borrow(array.dtype.categories.array)
    return levels and core.open_cells(array.codes, None, levels)


def list_of(index: Any) -> list[Any]:
    """Return the labels of a pandas index; pandas itself is slow to list Arrow text."""
    is_arrow_text = getattr(index.dtype, "storage", "") == "pyarrow"
    return index.array.__arrow_array__().to_pylist() if is_arrow_text else index.tolist()


def read_vector(values: Any, what: str) -> Vector:
    """Read one column from a list, an array or any library's series."""
    if way := _way_into(type(values)):  # type: ignore[arg-type]
        return read_vector(way(values), what)
    if isinstance(values, Vector):
        return values
    if isinstance(values, list | tuple):
        return from_objects(values, what)
    if not isinstance(values, np.ndarray):
        if is_from("pandas", values, "Categorical"):
            vector = coded_vector(values.codes, read_vector(values.categories, what))
            return replace(vector, declared=vector.levels, ordered=bool(values.ordered))
        if is_from("pyarrow", values, "Array", "ChunkedArray"):
            return from_arrow(values, what)
        if is_from("polars", values, "Series"):
            if str(values.dtype) in ("Int128", "UInt128", "Object"):  # which Arrow lacks
                return from_objects(values.to_list(), what)
            if str(values.dtype) == "String" and len(values):
                return _from_texts(values)
            table = values.to_frame().to_arrow()
            return from_arrow(periods_as_dates(table[0], table.field(0)), what)
        values = np.asanyarray(values)
    if values.ndim != 1:
        raise DataError(f"{what} must be one column of values, but has shape {values.shape}")
    return from_array(values, what)


def _from_texts(column: Any) -> Vector:
    codes, distinct = core.number_texts(core.open_arrow(column))
    return Vector(codes, None, np.array(distinct, object), all_used=True)


def from_arrow(array: Any, what: str = "a column") -> Vector:
    """Read an Arrow array through its buffers, since Arrow's own conversions import pandas."""
    import pyarrow as pa

    array = periods_as_dates(array, pa.field("", array.type))
    kind, name = array.type, str(array.type)
    if name == "null" or not len(array):
        return blank_vector(len(array))
    if name.removeprefix("large_").startswith("string"):
        return _from_texts(pa.chunked_array(getattr(array, "chunks", [array])))
    if name.removeprefix("large_").startswith("binary"):
        return replace(from_arrow(array.dictionary_encode()), declared=None)
    if name.startswith("decimal"):  # by way of text, each becomes the nearest float
        return from_arrow(array.cast(pa.string()).cast(pa.float64()))
    if name.startswith(("date", "time32")):
        return from_arrow(array.cast(pa.timestamp("ms") if name[0] == "d" else pa.time64("us")))
    if isinstance(array, pa.ChunkedArray):
        if pa.types.is_dictionary(kind) and array.num_chunks > 1:  # make room for all their levels
            array = array.cast(pa.dictionary(pa.int32(), kind.value_type))
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    gaps = arrow_values(array.is_null(), bool) if array.null_count else None
    if pa.types.is_dictionary(kind):
        codes = arrow_values(array.indices, str(array.type.index_type)).astype(np.intp)
        codes[gaps if array.null_count else []] = -1
        if "binary" in name:
            levels = from_objects(array.dictionary.to_pylist(), what)
        else:
            levels = from_arrow(array.dictionary, what)
        # An unordered dictionary lists its values as they happened to come, which is no order.
        vector = coded_vector(codes, levels, ordered=kind.ordered)
        return replace(vector, declared=vector.values if kind.ordered else vector.values[:0])
    if name.startswith(("time", "duration")):  # times with a zone are stored in UTC
        return Vector(arrow_values(array, f"{'M' if 'stamp' in name else 'm'}8[{kind.unit}]"), gaps)
    if name in _FLOATS or name == "bool" or pa.types.is_integer(kind):
        return Vector(arrow_values(array, _FLOATS.get(name, name)), gaps)
    return from_objects(array.to_pylist(), what)


def periods_as_dates(array: Any, field: Any, pandas_type: str = "") -> Any:
    """Return an Arrow array, but pandas' periods, which are stored as ordinals, as their starts.

    Until pandas has told Arrow of that type, only the field's metadata, or the file's, names it.
    """
    notes = field.metadata or {}
    if getattr(field.type, "extension_name", "") == "pandas.period":
        pandas_type = f"period[{field.type.freq}]"
    elif notes.get(b"ARROW:extension:name") == b"pandas.period":
        pandas_type = f"period[{json.loads(notes[b'ARROW:extension:metadata'])['freq']}]"
    if not pandas_type.startswith("period["):
        return array
    import pandas as pd
    import pyarrow as pa

    ordinals = array.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
    return pa.array(pd.arrays.PeriodArray(ordinals, dtype=pandas_type).to_timestamp())


def arrow_values(array: Any, dtype: Any) -> np.ndarray:
    """View the values of an Arrow array; those of its nulls are arbitrary."""
    array = array.cast("uint8") if np.dtype(dtype) == bool else array
    start = array.offset * np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1], dtype, len(array), start)

"""Read one column of a list, an array, pandas, Polars or Arrow."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from fastml._data.vector import Vector, blank_vector, coded_vector, from_array, from_objects
from fastml._errors import DataError

_FLOATS = {"halffloat": "f2", "float": "f4", "double": "f8"}


def is_from(module_name: str, value: Any, *class_names: str) -> bool:
    """Tell whether `value` is of one of a library's classes, without importing the library."""
    module = sys.modules.get(module_name)
    return module is not None and any(isinstance(value, getattr(module, n)) for n in class_names)


def read_vector(values: Any, what: str) -> Vector:
    """Read one column from a list, an array or any library's series."""
    if isinstance(values, Vector):
        return values
    if isinstance(values, list | tuple):
        return from_objects(values, what)
    if not isinstance(values, np.ndarray):
        if is_from("pandas", values, "Series", "Index"):
            return from_pandas(values, what)
        if is_from("pandas", values, "Categorical"):
            return from_pandas(sys.modules["pandas"].Series(values), what)
        if is_from("pyarrow", values, "Array", "ChunkedArray"):
            return from_arrow(values, what)
        if is_from("polars", values, "Series"):
            if str(values.dtype) in ("Int128", "UInt128", "Object"):  # which Arrow lacks
                return from_objects(values.to_list(), what)
            return from_arrow(values.to_arrow(), what)
        values = np.asanyarray(values)
    if values.ndim != 1:
        raise DataError(f"{what} must be one column of values, but has shape {values.shape}")
    return from_array(values, what)


def from_pandas(series: Any, what: str) -> Vector:
    """Read a Series or an Index."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_array(series.values, what)
    pandas, array = sys.modules["pandas"], series.array
    if isinstance(dtype, pandas.CategoricalDtype):
        vector = coded_vector(array.codes, from_pandas(dtype.categories, what))
        return replace(vector, declared=vector.levels, ordered=bool(dtype.ordered))
    if getattr(dtype, "storage", "").startswith("pyarrow"):
        return from_arrow(array.__arrow_array__(), what)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return from_array(array.tz_convert(None).to_numpy(), what)
    if isinstance(dtype, pandas.PeriodDtype):
        return from_array(array.to_timestamp().to_numpy(), what)
    if dtype.kind in "fiub" and hasattr(dtype, "numpy_dtype"):  # the nullable types
        return Vector(array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna())
    return from_array(np.asarray(array), what)


def from_arrow(array: Any, what: str = "a column") -> Vector:
    """Read an Arrow array through its buffers, since Arrow's own conversions import pandas."""
    import pyarrow as pa

    kind, name = array.type, str(array.type)
    if name == "null" or not len(array):
        return blank_vector(len(array))
    if pa.types.is_dictionary(kind) and isinstance(array, pa.ChunkedArray) and array.num_chunks > 1:
        array = array.cast(pa.dictionary(pa.int32(), kind.value_type))  # room for all their levels
    elif name.removeprefix("large_").startswith(("string", "binary")):
        array = array.dictionary_encode()
    elif name.startswith("decimal"):  # by way of text, each becomes the nearest float
        return from_arrow(array.cast(pa.string()).cast(pa.float64()))
    elif name.startswith(("date", "time32")):
        return from_arrow(array.cast(pa.timestamp("ms") if name[0] == "d" else pa.time64("us")))
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    gaps = arrow_values(array.is_null(), bool) if array.null_count else None
    if pa.types.is_dictionary(array.type):
        codes = arrow_values(array.indices, str(array.type.index_type)).astype(np.intp)
        codes[gaps if array.null_count else []] = -1
        if pa.types.is_temporal(array.type.value_type):
            levels = from_arrow(array.dictionary, what)
        else:
            levels = from_objects(array.dictionary.to_pylist(), what)
        if not pa.types.is_dictionary(kind):
            return coded_vector(codes, levels, all_used=True)
        # An unordered dictionary lists its values as they happened to come, which is no order.
        vector = coded_vector(codes, levels, ordered=kind.ordered)
        return replace(vector, declared=vector.values if kind.ordered else vector.values[:0])
    if name.startswith(("time", "duration")):  # times with a zone are stored in UTC
        return Vector(arrow_values(array, f"{'M' if 'stamp' in name else 'm'}8[{kind.unit}]"), gaps)
    if name in _FLOATS or name == "bool" or pa.types.is_integer(kind):
        return Vector(arrow_values(array, _FLOATS.get(name, name)), gaps)
    return from_objects(array.to_pylist(), what)


def arrow_values(array: Any, dtype: Any) -> np.ndarray:
    """View the values of an Arrow array; those of its nulls are arbitrary."""
    array = array.cast("uint8") if np.dtype(dtype) == bool else array
    start = array.offset * np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1], dtype, len(array), start)

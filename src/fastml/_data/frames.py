"""Read the columns of pandas, Polars, PyArrow and other frames that narwhals knows."""

import sys
from typing import Any

import numpy as np

from fastml._data.vector import (
    Vector,
    blank_vector,
    coded_vector,
    from_array,
    from_objects,
    object_array,
)
from fastml._errors import DataError


def is_pandas(value: Any, *class_names: str) -> bool:
    """Tell whether `value` is of one of pandas' classes, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and any(isinstance(value, getattr(pandas, n)) for n in class_names)


def to_narwhals(value: Any, what: str) -> Any:
    """Return `value` as a narwhals frame or series, or None if it is neither."""
    if isinstance(value, np.ndarray | list | tuple | range):
        return None
    import narwhals

    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is not None and isinstance(value, pyarrow.Array):
        value = pyarrow.chunked_array([value])
    elif pyarrow is not None and isinstance(value, pyarrow.RecordBatch):
        value = pyarrow.Table.from_batches([value])
    try:
        wrapped = narwhals.from_native(value, pass_through=True, allow_series=True)
    except narwhals.exceptions.DuplicateError as error:
        raise DataError(f"{what} has duplicate column names. {error}") from None
    if isinstance(wrapped, narwhals.LazyFrame):
        raise DataError(f"{what} is a lazy frame; collect or compute it first")
    return wrapped if isinstance(wrapped, narwhals.DataFrame | narwhals.Series) else None


def read_vector(values: Any, what: str) -> Vector:
    """Read one column from a list, an array or any library's series."""
    if isinstance(values, list | tuple):
        return from_objects(values, what)
    if not isinstance(values, np.ndarray):
        if is_pandas(values, "Series", "Index"):
            return from_pandas(values, what)
        if is_pandas(values, "Categorical"):
            return from_pandas(sys.modules["pandas"].Series(values), what)
        series = to_narwhals(values, what)
        if series is not None and len(series.shape) == 1:
            return from_narwhals(series, what)
        values = np.asanyarray(values)
    if values.ndim != 1:
        raise DataError(f"{what} must be one column of values, but has shape {values.shape}")
    return from_array(values, what)


def from_pandas(series: Any, what: str) -> Vector:
    """Read a Series or Index directly: through narwhals, each column would cost a copy."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_array(series.values, what)
    pandas, array = sys.modules["pandas"], series.array
    if isinstance(dtype, pandas.CategoricalDtype):
        vector = coded_vector(array.codes, from_pandas(dtype.categories, what))
        return vector._replace(declared=vector.levels, ordered=bool(dtype.ordered))
    if isinstance(dtype, pandas.StringDtype):
        if dtype.storage != "python":
            return _categories_from_arrow(array.__arrow_array__(), what)
        return from_array(np.asarray(array), what)
    if isinstance(dtype, pandas.ArrowDtype):
        return read_vector(array.__arrow_array__(), what)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return from_array(array.tz_convert(None).to_numpy(), what)
    if isinstance(dtype, pandas.PeriodDtype):
        return from_array(array.to_timestamp().to_numpy(), what)
    if dtype.kind in "fiub" and hasattr(dtype, "numpy_dtype"):  # the nullable types
        return Vector(array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna())
    return from_array(np.asarray(array), what)


def from_narwhals(series: Any, what: str) -> Vector:
    """Read a narwhals series."""
    import narwhals

    dtype, n_gaps = series.dtype, series.null_count()
    if n_gaps == len(series):
        return blank_vector(n_gaps)
    if dtype.is_decimal():  # by way of text, each becomes the nearest float
        return Vector(series.cast(narwhals.String).cast(narwhals.Float64).to_numpy())
    if dtype.is_float() or dtype in (narwhals.Date, narwhals.Datetime, narwhals.Duration):
        return from_array(series.to_numpy(), what)  # times with a zone come as UTC
    if dtype in (narwhals.String, narwhals.Categorical, narwhals.Enum):
        if series.implementation.is_polars():
            return _categories_from_polars(series.to_native())
        if series.implementation.is_pyarrow():
            return _categories_from_arrow(series.to_native(), what)
    if dtype.is_integer() or dtype == narwhals.Boolean:
        if dtype in (narwhals.Int128, narwhals.UInt128):
            return from_objects(series.to_list(), what)
        if not n_gaps:
            return Vector(series.to_numpy())
        filled = series.fill_null(False if dtype == narwhals.Boolean else 0)
        return Vector(filled.to_numpy(), series.is_null().to_numpy())
    return from_objects(series.to_list(), what)


def _categories_from_arrow(chunks: Any, what: str) -> Vector:
    pyarrow = sys.modules["pyarrow"]
    is_coded = pyarrow.types.is_dictionary(chunks.type)
    ordered = is_coded and chunks.type.ordered
    if is_coded:  # narrow indices could not count the levels of all chunks together
        chunks = chunks.cast(pyarrow.dictionary(pyarrow.int32(), chunks.type.value_type))
    else:
        chunks = chunks.dictionary_encode()
    encoded = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    codes = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    levels = from_array(encoded.dictionary.to_numpy(zero_copy_only=False), what)
    vector = coded_vector(codes.to_numpy(), levels, all_used=not is_coded)
    # An unordered dictionary lists its values as they happened to come, which declares nothing.
    return vector._replace(declared=vector.levels, ordered=True) if ordered else vector


def _categories_from_polars(series: Any) -> Vector:
    polars = sys.modules["polars"]
    ordered = series.dtype == polars.Enum
    if ordered:
        levels = series.dtype.categories
    else:
        levels = series.unique().drop_nulls().cast(polars.String)
        series = series.cast(polars.Enum(levels))
    codes = series.to_physical().cast(polars.Int32).fill_null(-1)
    vector = Vector(codes.to_numpy(), None, object_array(levels.to_list()), all_used=not ordered)
    return vector._replace(declared=vector.levels, ordered=True) if ordered else vector

"""Open any dense X as a table: a shape, perhaps names, and columns that are read on demand."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastml._data.frames import is_from, list_of, periods_as_dates, read_vector
from fastml._data.vector import EXACT_INTEGER_LIMIT, Vector, mask_of
from fastml._errors import DataError
from fastml._threads import run_tasks

Result = TypeVar("Result")

MAX_FEATURES = 2**31 - 1
_ROUNDING_STARTS = np.float64(EXACT_INTEGER_LIMIT)
# Shorter columns spend their time in Python, where threads only queue for the interpreter.
_ROWS_FOR_THREADS = 30_000


def map_columns(
    function: Callable[[int], Result], shape: tuple[int, ...], n_jobs: int | None
) -> list[Result]:
    """Return `function(position)` for each column; on threads if the columns are long."""
    if shape[0] < _ROWS_FOR_THREADS or n_jobs == 1:
        return list(map(function, range(shape[1])))
    seconds = shape[0] * shape[1] * 2e-9
    return run_tasks(
        lambda position, _: function(position), range(shape[1]), n_jobs, seconds=seconds
    )


class Table(NamedTuple):
    """Rows and columns of any origin.

    `labels` are the column labels as given, or None. `column(position)` gives one as it is.
    `block` is the whole table as one numeric array, where the source holds it that way.
    `untyped` marks an array of strings, in which numbers can only have arrived as text.
    """

    shape: tuple[int, ...]
    labels: Sequence[Any] | None
    column: Callable[[int], Any]
    block: np.ndarray | None = None
    untyped: bool = False

    def read(self, position: int, what: str) -> Vector:
        """Read one column; `what` names it in errors."""
        return read_vector(self.column(position), what)

    def names(self) -> list[str] | None:
        """Return the labels as text."""
        return None if self.labels is None else list(map(str, self.labels))

    def is_numbered(self) -> bool:
        """Tell whether the labels are just 0, 1, 2…, as in a frame made from an array."""
        labels = self.labels
        if labels is None or type(labels[0]) is not int:
            return False
        return self.names() == list(map(str, range(len(labels))))


def check_shape(shape: tuple[int, ...], what: str = "X") -> None:
    """Refuse an X that is not a table with at least one cell; the words are scikit-learn's."""
    if len(shape) != 2:
        raise DataError(
            f"{what} must have rows and columns, but has shape {shape}. Reshape your data: "
            "X.reshape(-1, 1) makes one feature, and X.reshape(1, -1) one row"
        )
    if 0 in shape:
        unit = "sample" if shape[0] == 0 else "feature"
        raise DataError(
            f"{what} has 0 {unit}(s) (shape={shape}) while a minimum of 1 is required: it is empty"
        )
    if shape[1] > MAX_FEATURES:
        raise DataError(f"{what} has {shape[1]} columns; the limit is {MAX_FEATURES}")


def open_table(X: Any, what: str = "X") -> Table:
    """Open an array, a list of rows, a dict of columns or a frame."""
    table = _open(X, what)
    check_shape(table.shape, what)
    return table


def as_record(X: Any) -> dict[Any, Any] | None:
    """Return X as a dict, which is quickest to read, if it may be one row and that is cheap."""
    if type(X) is dict:
        return X
    is_row = is_from("polars", X, "DataFrame") and X.height == 1
    # Converting a time that Python cannot hold would fail, even in an unused column.
    return X.row(0, named=True) if is_row and all(map(_is_plain, map(type, X.dtypes))) else None


@cache
def _is_plain(polars_type: Any) -> bool:
    return not (polars_type.is_temporal() or polars_type.is_nested())


def _open(X: Any, what: str) -> Table:
    if is_from("pandas", X, "DataFrame"):
        return _open_pandas(X)
    if isinstance(X, np.ndarray):
        return _open_array(X)
    if isinstance(X, list | tuple):
        return _open_rows(X, what)
    if isinstance(X, Mapping):
        return _open_columns(X)
    if is_from("pyarrow", X, "Table", "RecordBatch"):
        return Table(X.shape, X.column_names, lambda at: periods_as_dates(X[at], X.field(at)))
    if hasattr(type(X), "columns"):  # Polars, and other libraries' frames
        if hasattr(X, "collect") or hasattr(X, "compute"):
            raise DataError(f"{what} is a lazy frame; collect or compute it first")
        labels = list(X.columns)
        if is_from("polars", X, "DataFrame"):
            return Table(X.shape, labels, X.get_columns().__getitem__)
        return Table(X.shape, labels, lambda at: X[labels[at]])
    if not hasattr(X, "__array__") and np.ndim(X) == 0:
        raise DataError(
            f"{what} must be an array, a frame, a list of rows or a dict of columns, "
            f"not {type(X).__name__}"
        )
    return _open_array(np.asarray(X))


def _open_array(array: np.ndarray) -> Table:
    if array.dtype.names and array.ndim == 1:
        return _open_columns({name: array[name] for name in array.dtype.names})
    plain, masked = np.asarray(array), mask_of(array) is not None
    return Table(
        plain.shape,
        None,
        lambda at: (array if masked else plain)[:, at],
        plain if plain.dtype.kind in "fiub" and not masked else None,
        untyped=plain.dtype.kind in "STU",
    )


def _open_rows(rows: Sequence[Any], what: str) -> Table:
    if not rows:
        return _open_array(np.empty((0, 0)))
    if isinstance(rows[0], Mapping):
        if not all(isinstance(row, Mapping) for row in rows):
            raise DataError(f"{what} mixes dicts with other kinds of row")
        labels = dict.fromkeys(label for row in rows for label in row)
        return _open_columns({label: [row.get(label) for row in rows] for label in labels})
    # One dtype for all columns would turn numbers into text, or round large integers.
    first = rows[0]
    has_text = isinstance(first, list | tuple) and str in map(type, first)
    try:
        array = np.array(rows, object if has_text else None)
        kind = array.dtype.kind
        if kind in "SUm" or (kind == "f" and np.count_nonzero(abs(array) >= _ROUNDING_STARTS)):
            array = np.array(rows, object)
    except ValueError:
        array = None
    if array is None or (has_text and array.ndim == 1):
        raise DataError(f"the rows of {what} differ in length, or a cell is a sequence")
    return _open_array(array)


def _open_columns(columns: Mapping[Any, Any]) -> Table:
    labels = list(columns)
    values = [each if _is_column(each) else [each] for each in columns.values()]
    n_rows = len(values[0]) if values else 0
    for label, column in zip(labels, values, strict=True):
        if len(column) != n_rows:
            raise DataError(
                f"the columns differ in length: {labels[0]!r} has {n_rows} values "
                f"and {label!r} has {len(column)}"
            )
    return Table((n_rows, len(values)), labels, values.__getitem__)


def _is_column(value: Any) -> bool:
    has_length = hasattr(value, "__len__") and getattr(value, "ndim", 1) != 0
    return has_length and not isinstance(value, str | bytes)


def _open_pandas(frame: Any) -> Table:
    labels = list_of(frame.columns)
    try:
        blocks, places = _blocks_of(frame)
    except AttributeError:  # a later pandas may keep them elsewhere
        return Table(frame.shape, labels, lambda at: frame.iloc[:, at])
    is_uniform = all(type(each) is np.ndarray and each.dtype == blocks[0].dtype for each in blocks)
    if blocks and is_uniform and blocks[0].dtype.kind in "fiub":
        # A view, when pandas keeps the columns together.
        return _open_array(frame.to_numpy())._replace(labels=labels)
    columns = [blocks[at][row] if blocks[at].ndim == 2 else blocks[at] for at, row in places]
    return Table((len(frame), len(labels)), labels, columns.__getitem__)


def _blocks_of(frame: Any) -> tuple[list[Any], Iterable[tuple[int, int]]]:
    """Return pandas' own arrays, and each column's array and row: a Series of each is slow."""
    manager = frame._mgr  # noqa: SLF001
    places = zip(manager.blknos.tolist(), manager.blklocs.tolist(), strict=True)
    return [block.values for block in manager.blocks], places

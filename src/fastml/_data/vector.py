"""One column of any origin, reduced to plain NumPy arrays."""

import datetime
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from fastml._dispatch import core
from fastml._errors import DataError

# Every integer up to this size is a float64.
EXACT_INTEGER_LIMIT = 2**53
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class CellTypeError(DataError, TypeError):
    """A cell holds something that is neither a number nor a category."""


@dataclass(slots=True, eq=False)
class Vector:
    """The values of a column.

    With `levels`, `data` holds indices into them and −1 for a gap; levels are in no order, and
    some may have no rows unless `all_used`. Without, `data` holds numbers, booleans or times, and
    a gap is NaN, NaT or a True in `mask`. `declared` is None unless the column's type makes it a
    category; it has any levels that the type puts in an order, and `ordered` tells that they rank.
    """

    data: np.ndarray
    mask: np.ndarray | None = None
    levels: np.ndarray | None = None
    all_used: bool = False
    declared: np.ndarray | None = None
    ordered: bool = False
    unit: str = ""  # as in `Column`

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: Any) -> "Vector":
        mask = None if self.mask is None else self.mask[rows]
        return replace(self, data=self.data[rows], mask=mask, all_used=False)

    @property
    def values(self) -> np.ndarray:
        """The array whose type is the column's."""
        return self.data if self.levels is None else self.levels

    def gaps(self) -> np.ndarray:
        """Return which rows have no value."""
        if self.levels is not None:
            return self.data < 0
        if self.mask is not None and self.data.dtype.kind not in "fMm":
            return self.mask
        gaps = self.data != self.data
        return gaps if self.mask is None else gaps | self.mask

    def borrow(self) -> core.ColumnChunk:
        """Lend the arrays to the kernels."""
        levels = None if self.levels is None else Vector(self.levels).borrow()
        if chunk := core.open_cells(self.data, self.mask, levels):
            return chunk
        # They know neither another byte order, nor floats of 2 or 16 bytes.
        dtype = self.data.dtype.newbyteorder("=")
        dtype = dtype if dtype.kind != "f" else np.dtype("f4" if dtype.itemsize <= 4 else "f8")
        return core.open_cells(self.data.astype(dtype), self.mask, levels)

    def is_blank(self) -> bool:
        """Tell whether no row has a value; the first row nearly always settles it."""
        return bool(self[:1].gaps()[0] and self.gaps().all())


def blank_vector(n_rows: int) -> Vector:
    """Return a column with no values, and so no type."""
    return Vector(np.full(n_rows, np.nan, np.float32))


def object_array(values: Sequence[Any]) -> np.ndarray:
    """Return a 1-D array of these very objects, even if they are tuples."""
    return np.fromiter(values, object, len(values))


def coded_vector(codes: np.ndarray, levels: Vector, **more: Any) -> Vector:
    """Return the categorical column whose rows are `levels` at `codes`, with −1 for a gap."""
    if levels.levels is not None:
        values, recoding = levels.levels, levels.data
    else:
        present = ~levels.gaps()
        values, recoding = levels.data[present], np.where(present, present.cumsum() - 1, -1)
    if not np.array_equal(recoding, np.arange(len(recoding))):
        codes = np.append(recoding, -1).take(codes)
    return Vector(codes, None, values, **more)


def concatenate(parts: Sequence[Vector]) -> Vector:
    """Join the blocks of one column, each of which may have its own levels."""
    if parts[0].levels is None:
        mask = np.concatenate([part.gaps() for part in parts])
        data = np.concatenate([part.data for part in parts])
        if data.dtype.kind == "f" and any(part.data.dtype.kind in "iu" for part in parts):
            # NumPy has rounded the long integers of some blocks to suit the others.
            whole = (np.isfinite(data) & (data == np.floor(data))) | mask
            cells = np.where(mask, 0, np.concatenate([part.data.astype(object) for part in parts]))
            data = _typed_array(cells, {"integer"}, "a column") if whole.all() else data
        return replace(parts[0], data=data, mask=mask if mask.any() else None)
    starts = np.cumsum([0, *(len(part.values) for part in parts)])
    codes = [np.where(part.gaps(), -1, part.data + starts[at]) for at, part in enumerate(parts)]
    levels = np.concatenate([part.values for part in parts if len(part.values)] or [starts[:0]])
    places, _ = core.number_objects(levels.tolist())
    distinct = levels[np.unique(places, return_index=True)[1]]
    data = np.append(places, -1)[np.concatenate(codes)]
    is_listed = any(part.declared is not None and len(part.declared) for part in parts)
    declared = distinct if is_listed else parts[0].declared
    return replace(parts[0], data=data, levels=distinct, all_used=False, declared=declared)


def kind_of_array(values: np.ndarray) -> str:
    """Return the kind of column that an array of a vector's values makes."""
    kinds = {"b": "boolean", "M": "datetime", "m": "duration"}
    return "category" if values.dtype.kind in "OSTU" else kinds.get(values.dtype.kind, "number")


def as_text(level: Any) -> str:
    """Return the text that stands for an object among text levels."""
    if isinstance(level, str):
        return str.__str__(level)
    if isinstance(level, bytes):
        return level.decode(errors="backslashreplace")
    if isinstance(level, float | np.floating) and float(level).is_integer():
        return str(int(level))
    return str(level)


def from_array(array: np.ndarray, what: str) -> Vector:
    """Read a 1-D array; `what` names it in errors."""
    mask, kind = mask_of(array), array.dtype.kind
    array = np.asarray(array)
    if kind in "fiub":
        return Vector(array, mask)
    if kind in "Mm":
        return Vector(_in_known_unit(array, what), mask)
    if kind in "OSTU":
        cells = array if mask is None else np.where(mask, np.array(None), array.astype(object))
        return from_objects(cells if kind == "O" else cells.tolist(), what)
    if kind == "c":
        raise DataError(f"Complex data not supported: {what} holds complex numbers")
    raise DataError(f"{what} has dtype {array.dtype}, which is not a number, text or time")


def mask_of(array: np.ndarray) -> np.ndarray | None:
    """Return which cells of an array are masked, if any are."""
    mask = getattr(array, "mask", None)  # asking np.ma would import it
    return mask if mask is not None and not array.dtype.names and mask.any() else None


def _in_known_unit(times: np.ndarray, what: str) -> np.ndarray:
    unit, step = np.datetime_data(times.dtype)
    if times.dtype.kind == "m" and unit in ("Y", "M", "generic"):
        raise DataError(f"{what} holds durations in months, years or no unit; use days or less")
    if unit not in TICKS_PER_SECOND:
        unit = "ns" if unit in ("ps", "fs", "as") else "s"
    elif step == 1 and times.dtype.isnative:
        return times
    return times.astype(f"{times.dtype.kind}8[{unit}]")


def _kind_of_type(cell_type: type) -> str:
    """Say what a cell of this Python type holds."""
    # Comparing names spares importing pandas and decimal.
    if cell_type.__name__ in ("NoneType", "NAType", "NaTType", "MaskedConstant"):
        return "gap"
    kinds: list[tuple[Any, str]] = [
        (str, "text"),
        ((bool, np.bool_), "boolean"),
        ((datetime.date, np.datetime64), "datetime"),
        ((datetime.timedelta, datetime.time, np.timedelta64), "duration"),
        (numbers.Integral, "integer"),
        (numbers.Real, "real"),
        (numbers.Complex, "complex"),
        (numbers.Number, "real"),  # Decimal
    ]
    return next((kind for types, kind in kinds if issubclass(cell_type, types)), "other")


kind_of_type: Callable[[type], str] = lru_cache(maxsize=256)(_kind_of_type)


def _kinds(cells: Sequence[Any]) -> set[str]:
    return set(map(kind_of_type, set(map(type, cells))))


def _find_gaps(cells: np.ndarray) -> np.ndarray:
    types = list(map(type, cells))
    markers = {cell_type for cell_type in set(types) if kind_of_type(cell_type) == "gap"}
    gaps = np.fromiter(map(markers.__contains__, types), bool, len(types))
    return np.not_equal(cells, cells, out=gaps, where=~gaps)  # NaN and NaT


def from_objects(cells: Any, what: str) -> Vector:
    """Read a sequence of Python objects, taking the column's type from theirs."""
    if not len(cells):
        return blank_vector(0)
    if type(cells[0]) is str:
        return categories_from_objects(cells, what)
    cells = list(cells)
    kinds = _kinds(cells)
    if "complex" in kinds:
        raise DataError(f"Complex data not supported: {what} holds complex numbers")
    if "text" in kinds or "other" in kinds:
        return categories_from_objects(cells, what)
    if len(kinds) == 1 and "gap" not in kinds:
        return Vector(_typed_array(cells, kinds, what))
    # NaN marks gaps among integers, booleans and times too, so look at what is left without it.
    objects = object_array(cells)
    mask = _find_gaps(objects)
    present = objects[~mask].tolist()
    if not present:
        return blank_vector(len(cells))
    values = _typed_array(present, _kinds(present), what)
    data = np.zeros(len(cells), values.dtype)
    data[~mask] = values
    return Vector(data, mask)


def _typed_array(cells: Any, kinds: set[str], what: str) -> np.ndarray:
    if kinds == {"boolean"}:
        return np.array(cells, bool)
    if kinds == {"datetime"} or kinds == {"duration"}:
        codes, distinct = core.number_objects(cells)
        return _times_from_objects(distinct, what).take(codes)
    if "datetime" in kinds or "duration" in kinds:
        raise DataError(f"{what} mixes types of value: {', '.join(sorted(kinds))}")
    if "real" not in kinds:
        cells = list(map(int, cells))  # NumPy's own integers would wrap instead of raising
        for dtype in (np.int64, np.uint64):
            try:
                return np.array(cells, dtype)
            except OverflowError:
                continue
    try:
        return np.array(cells, np.float64)
    except OverflowError:
        raise DataError(f"{what} holds a number too large for float64") from None


def _times_from_objects(cells: list[Any], what: str) -> np.ndarray:
    scalars = list(map(_to_numpy_time, cells))
    times = np.array(scalars)
    # NumPy takes the finest unit among them, and wraps around when another does not fit it.
    coarse = f"{times.dtype.kind}8[s]"
    if not np.array_equal(times.astype(coarse), np.array(scalars, coarse), equal_nan=True):
        raise DataError(f"{what} holds times too far apart for {times.dtype}, its finest unit")
    return _in_known_unit(times, what)


def _to_numpy_time(cell: Any) -> Any:
    if hasattr(cell, "to_numpy"):  # pandas' scalars have nanoseconds
        return cell.to_numpy()
    if isinstance(cell, datetime.time):
        return np.timedelta64(
            ((cell.hour * 60 + cell.minute) * 60 + cell.second) * 10**6 + cell.microsecond, "us"
        )
    if isinstance(cell, datetime.timedelta) and abs(cell.days) > 10**8:  # too many microseconds
        return np.timedelta64(cell // datetime.timedelta(seconds=1), "s")
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return np.timedelta64(cell)
    if isinstance(cell, datetime.datetime) and (offset := cell.utcoffset()) is not None:
        return np.datetime64(cell.replace(tzinfo=None)) - np.timedelta64(offset)
    return np.datetime64(cell)


def categories_from_objects(cells: Sequence[Any], what: str) -> Vector:
    """Read any hashable objects as a category."""
    try:
        codes, distinct = core.number_objects(cells)
    except TypeError as error:
        raise CellTypeError(
            f"{what} holds a value that cannot be used ({error}): "
            "each cell's argument must be a string, a number or a time"
        ) from None
    levels = object_array(distinct)
    if set(map(type, distinct)) == {str}:
        return Vector(codes, None, levels, all_used=True)
    return coded_vector(codes, Vector(levels, _find_gaps(levels)), all_used=True)

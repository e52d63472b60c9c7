"""`fastml.read_table`."""

import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fastml._data.learn import UNITS
from fastml._data.survey import Survey
from fastml._data.vector import EXACT_INTEGER_LIMIT, Vector, concatenate
from fastml._errors import ParameterError
from fastml._parameters import check_integer
from fastml._reader.convert import Converter
from fastml._reader.job import Job
from fastml._reader.names import find_name
from fastml._reader.reader import Reader


def read_table(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_line: int | None = None,
    no_header: bool = False,
    skip_lines: Iterable[int] = (),
    skip_ragged: bool = False,
    all_rows: bool = False,
    missing: Sequence[str] = (),
    text: Sequence[str] = (),
    number: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx, Parquet or ARFF file as the command does, into a pandas frame.

    The options are the command's, which [Reading tables](tables.md) explains; lines count from 1.
    Whatever is skipped is reported by a warning, and a file that cannot be read in exactly one way
    raises a `ValueError` that gives the options to add.
    """
    if header_line is not None and (no_header or check_integer("header_line", header_line, 0) < 1):
        raise ParameterError("header_line counts from 1; with no header, pass only no_header=True")
    name, notes = os.fsdecode(path), dict[str, None]()
    missing, text, number = (list(map(str, _listed(each))) for each in (missing, text, number))
    numbers = (check_integer("skip_lines", line, 1) for line in _listed(skip_lines))
    lines = [range(line, line + 1) for line in numbers]
    spelling = separator, decimal, dates, encoding
    rows = 0 if no_header else header_line, lines, skip_ragged, all_rows
    job = Job(name, notes.setdefault, _as_arguments, *spelling, sheet, *rows, missing)
    with Reader(name, job) as reader:
        names = reader.names
        forced = {find_name(each, names, name): "number" for each in number}
        for at in (find_name(each, names, name) for each in text):
            if forced.setdefault(at, "category") == "number":
                raise ParameterError(f"column {names[at]!r} is given as both text and number")
        surveys = {at: Survey(forced.get(at)) for at in range(len(names))}
        converter, blocks = Converter(reader, surveys), list(reader.blocks())
    converter.last_resorts = dict.fromkeys(surveys, "text")
    for block in blocks:
        converter.survey(block)
    used = [at for at in surveys if reader.layout.names[at] or not surveys[at].is_empty]
    columns = {at: surveys[at].column(names[at]) for at in used}
    read = {at: column for at, column in columns.items() if column.kind != "nested"}
    parts = [vectors for _, vectors in converter.convert(blocks, read)]
    series = []
    for at in used:
        arrays = [block.columns[at].array for block in blocks]
        if at in read:
            vector = concatenate([part[at] for part in parts])
            series.append(_as_series(vector, arrays[0].type, at in forced))
        else:
            series.append(pa.chunked_array(arrays).to_pandas())
        notes |= dict.fromkeys(f"column {names[at]!r} {remark}" for remark in surveys[at].remarks)
    frame = pd.concat(series, axis=1, keys=[names[at] for at in used])
    frame.attrs[UNITS] = {column.name: column.unit for column in read.values() if column.unit}
    for note in notes:
        warnings.warn(f"{name}: {note}", stacklevel=2)
    index = [names[at] for at in sorted(reader.layout.stored_index)]
    return frame.set_index(index) if index else frame


def _listed(given: Any) -> Iterable[Any]:
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _as_arguments(**options: Any) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def _as_series(vector: Vector, stored_type: Any, is_categorical: bool) -> pd.Series:
    data, gaps = vector.data, vector.gaps()
    if vector.levels is not None:
        levels = pd.Index(vector.levels.tolist())
        series = pd.Series(pd.Categorical.from_codes(data, levels, vector.ordered))
        if vector.declared is not None and len(vector.declared):
            return series
        return series.astype(levels.dtype).astype("category" if is_categorical else levels.dtype)
    if gaps.any() and data.dtype.kind in "iub":  # NumPy's have no room for a gap
        return pd.Series(pd.array(data)).mask(gaps)
    series = pd.Series(data).mask(gaps) if gaps.any() else pd.Series(data)
    if zone := getattr(stored_type, "tz", None):
        return series.dt.tz_localize("UTC").dt.tz_convert(zone)
    is_untyped = stored_type == pa.string() and data.dtype.kind == "f" and not gaps.any()
    is_whole = is_untyped and (abs(data) < EXACT_INTEGER_LIMIT).all() and not (data % 1).any()
    return series.astype(np.int64) if is_whole else series

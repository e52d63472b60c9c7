"""Read a Parquet file, or a folder of them, a batch at a time."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise, starmap
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from fastml._data.frames import periods_as_dates
from fastml._data.spelling import tidy
from fastml._reader.cells import Block, Cells
from fastml._reader.job import Job
from fastml._reader.layout import Layout

_PART = r"([^._/][^/]*/)*[^._/][^/]*\.(parquet|pq)"  # in nothing hidden, such as _temporary
_KEY = r"([^/=]+)=(?:__HIVE_DEFAULT_PARTITION__|([^/]*))/"  # a column's value in a folder's name


def open_parquet(file: Any, suffix: str, job: Job) -> tuple[Layout, Iterator[Block]]:
    """Open a file, or the path of a folder. Arrow's own datasets read ahead without a bound."""
    import pyarrow.parquet as pq

    parts = _find_parts(file) if isinstance(file, Path) else {file: {}}
    if not parts:
        raise job.error("is a directory with no Parquet files")
    schema, *others = map(pq.read_schema, parts)
    schema = pa.unify_schemas([schema, *others], promote_options="permissive") if others else schema
    kept = [at for at, name in enumerate(schema.names) if not name.startswith("__index_level_")]
    keys = [key for key in next(iter(parts.values())) if key not in schema.names]
    notes = schema.pandas_metadata or {}
    types = {
        each.get("field_name"): str(each.get("numpy_type")) for each in notes.get("columns", [])
    }

    def batches() -> Iterator[list[Any]]:
        for part, values in parts.items():
            for batch in filter(len, pq.ParquetFile(part, pre_buffer=False).iter_batches(1 << 16)):
                batch = batch.select(schema.names).cast(schema) if others else batch
                constants = (pa.repeat(values.get(key, ""), len(batch)) for key in keys)
                stored = ((batch[at], schema[at], types.get(schema[at].name, "")) for at in kept)
                yield [*starmap(periods_as_dates, stored), *constants]

    def blocks() -> Iterator[Block]:
        line = 2  # as if a header stood above the rows
        for arrays, following in pairwise(chain(batches(), [[]])):
            columns, n_rows = [Cells(array, job.missing) for array in arrays], len(arrays[0])
            block = Block(columns, np.arange(n_rows) + line, is_last=not following)
            yield block.without(job.skips(block.lines))
            line += n_rows

    names = [schema.names[at] for at in kept] + keys
    index = notes.get("index_columns", [])
    places = frozenset(at for at, name in enumerate(names) if name in index)
    names = [" ".join(tidy(name).split()) for name in names]
    return Layout(names, len(names), stored_index=places), blocks()


def _find_parts(folder: Path) -> dict[Any, dict[str, str]]:
    """Return the files in the order of their numbers, each with the values in its path."""
    found = [part.relative_to(folder).as_posix() for part in folder.rglob("*") if part.is_file()]
    found.sort(key=lambda part: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), part))
    return {
        str(folder / part): {key: unquote(value) for key, value in re.findall(_KEY, part)}
        for part in found
        if re.fullmatch(_PART, part)
    }

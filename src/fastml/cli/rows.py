"""Join a table to a model: open it, match their columns, and hand converted rows over."""

import re
import shlex
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from fastml._data import Column
from fastml._data.categories import UNSEEN, factorise
from fastml._data.encode import as_numbers
from fastml._data.spelling import fold
from fastml._data.vector import Vector, concatenate
from fastml._errors import DataError
from fastml._reader.cells import Block
from fastml._reader.job import Job
from fastml._reader.names import counted, find_name, listing
from fastml._reader.reader import Reader
from fastml.cli.console import note, shows_progress
from fastml.cli.model import Model, batches, take

# Columns by name. A DataFrame would cost more than the numbers do in a wide table.
Rows = dict[str, Vector]
_OUTCOME = np.dtype([("event", np.float64), ("time", np.float64)])


class Examples(NamedTuple):
    """Rows with their true values. A classifier's `predicted` has a probability for each class."""

    X: Rows
    y: np.ndarray
    weights: np.ndarray | None = None
    groups: Any = None  # a Vector in a block; numbered from 0 in a whole table
    predicted: Any = None
    offset: str = ""  # the column of X that `--offset` names

    def take(self, chosen: np.ndarray | slice) -> "Examples":
        arrays = (None if array is None else array[chosen] for array in self[1:-1])
        return Examples._make([take(self.X, chosen), *arrays, self.offset])


def open_table(path: str, options: Namespace, *, rereadable: bool = False) -> Reader:
    name, noted = "standard input" if path == "-" else path, set()

    def note_once(message: str) -> None:  # a second pass has nothing new to say
        if message not in noted:
            noted.add(message)
            note(f"{name}: {message}")

    given = {each.name: getattr(options, each.name) for each in fields(Job) if each.name in options}
    return Reader(path, Job(name, note_once, pasteable, **given), rereadable=rereadable)


def pasteable(**options: Any) -> str:
    """Write options as they can be pasted into a shell."""
    words = []
    for name, given in options.items():
        option = "--" + name.replace("_", "-")
        given = ",".join(map(str, given)) if name == "skip_lines" else given
        for value in given if isinstance(given, list) else [given]:
            joint = "=" if str(value).startswith("-") else " "
            words.append(option if value is True else option + joint + _quoted(value))
    return " ".join(words)


def _quoted(word: str) -> str:
    needs_quotes = shlex.quote(word) != word or word in ".,"
    return f'"{word}"' if needs_quotes and not re.search(r'["$`\\!]', word) else shlex.quote(word)


def with_progress(table: Reader, activity: str) -> Iterator[Block]:
    """Yield the table's blocks, with a bar on a terminal."""
    # A thread that waited on a pipe could not be stopped.
    blocks = _read_ahead(table.blocks()) if table.size else table.blocks()
    if not shows_progress():
        yield from blocks
        return
    from tqdm import tqdm

    style = {"unit": "B", "unit_scale": True, "leave": False, "delay": 0.5, "file": sys.stderr}
    with tqdm(desc=activity, total=table.size or None, **style) as bar:
        for block in blocks:
            bar.update(table.position - bar.n)
            yield block


def _read_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """Parse the next block while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


def find_names(options: Sequence[str], table: Reader) -> list[int]:
    """Return the positions named by a repeatable option, each use a name or a list with commas."""
    known = set(map(fold, table.names))
    found: list[int] = []
    for option in options:
        for name in [option] if fold(option) in known else option.split(","):
            exact = [at for at, other in enumerate(table.names) if other == name]
            found += exact or [find_name(name, table.names, table.job.name)]
    return list(dict.fromkeys(found))


def match_features(model: Model, table: Reader, target: int | None = None) -> dict[int, Column]:
    """Return the model's columns by their position in the table."""
    columns, names, where = model.schema_.columns, table.names, table.job.name
    known = Counter(map(fold, names))
    positions = {fold(name): at for at, name in enumerate(names)}
    absent = [column.name for column in columns if fold(column.name) not in known]
    others = [
        at for at in range(len(names)) if at != target and at not in table.layout.stored_index
    ]
    has_names = model.schema_.named and table.job.header_line != 0
    if absent and not has_names and len(others) == len(columns):
        note("with no names to match, the columns are taken in order")
        return dict(zip(others, columns, strict=True))
    if len(absent) > 1:
        raise DataError(f"{where} lacks the columns {listing(absent)}; it has {listing(names)}")
    matched = {}
    for column in columns:
        if known[fold(column.name)] == 1:  # spares a search for each of thousands of columns
            matched[positions[fold(column.name)]] = column
        else:
            matched[find_name(column.name, names, where)] = column
    if len(matched) < len(columns):
        lost = next(column.name for column in columns if column not in matched.values())
        raise DataError(f"{where} needs a column named exactly {lost!r}")
    return matched


def as_rows(columns: dict[int, Column], vectors: dict[int, Vector]) -> Rows:
    return {column.name: vectors[at] for at, column in columns.items()}


def stack(parts: Sequence[Examples]) -> Examples:
    """Join blocks of rows."""

    def join(arrays: Sequence[Any]) -> Any:
        if arrays[0] is None:
            return None
        return concatenate(arrays) if isinstance(arrays[0], Vector) else np.concatenate(arrays)

    tables, *others, offsets = zip(*parts, strict=True)
    X = {name: join([table[name] for table in tables]) for name in tables[0]}
    return Examples._make([X, *map(join, others), offsets[0]])


def predicted_batches(model: Model, rows: Examples) -> Iterator[Examples]:
    """Yield the rows with the model's predictions, in as many parts as memory needs."""
    for batch in batches(model, len(rows.y)):
        part = rows.take(batch)
        predict = model.predict_proba if model.is_classifier else model.predict
        yield part._replace(predicted=predict(part.X))


def read_target(vector: Vector) -> tuple[np.ndarray, np.ndarray]:
    """Return a target's values, and which rows have one."""
    known = ~vector.gaps()
    if vector.levels is not None:
        return np.array([*vector.levels.tolist(), ""], object)[vector.data], known
    if vector.data.dtype.kind == "m":
        return vector.data / np.timedelta64(1, "s"), known
    return vector.data, known


def join_outcomes(times: np.ndarray, known: np.ndarray, event: Vector) -> tuple[Any, np.ndarray]:
    """Return a survival forest's y, and which rows have both a time and an event."""
    y = np.empty(len(times), _OUTCOME)
    y["time"], (y["event"], has_event) = times, read_target(event)
    return y, known & has_event


def refuse_cells(is_bad: np.ndarray, block: Block, job: Job, name: str, reason: str) -> None:
    """Name the first of a column's bad cells, if there are any."""
    if is_bad.any():
        raise job.error(f"line {block.lines[is_bad.argmax()]}, column {name!r}: {reason}")


def read_weights(
    vector: Vector, known: np.ndarray, block: Block, job: Job, name: str
) -> np.ndarray:
    """Return a block's weights. Only the rows that have a target need one."""
    weights = as_numbers(vector)
    is_bad = known & ~(np.isfinite(weights) & (weights >= 0))
    refuse_cells(is_bad, block, job, name, "a weight must be a number, and not negative")
    return weights


class UnseenLevels:
    """Counts the cells that are none of their column's levels."""

    def __init__(self, model: Model) -> None:
        self._columns = [column for column in model.schema_.columns if column.levels is not None]
        self._values: dict[str, Counter[str]] = {}

    def add(self, rows: Rows) -> None:
        for column in self._columns:
            vector = factorise(rows[column.name])
            unseen = np.flatnonzero(column.index.match(vector.values, column.name) == UNSEEN)
            counts = np.bincount(vector.data + 1)[unseen + 1] if len(unseen) else unseen
            for value, count in zip(map(str, vector.values[unseen]), counts, strict=True):
                found = self._values.setdefault(column.name, Counter())
                # Only a few are named, so that memory does not grow with a column of identifiers.
                found[value if value in found or len(found) < 3 else "..."] += count

    def report(self) -> None:
        for name, values in self._values.items():
            cells = counted(values.total(), "cell")
            note(f"{name}: {cells} that the model never saw ({', '.join(values)})")

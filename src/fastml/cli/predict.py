"""`fastml predict`: for one row of typed values here, for a table in `predict_table`."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from functools import partial

import numpy as np

from fastml._data import Column
from fastml._data.categories import UNSEEN
from fastml._data.encode import conform
from fastml._data.spelling import fold
from fastml._data.vector import Vector, from_objects
from fastml._data.words import Words
from fastml._errors import DataError, ParameterError
from fastml._loading import load
from fastml._reader.job import SPELLINGS
from fastml._reader.names import find_name, listing, suggest
from fastml._text import printable
from fastml.cli.console import note, number, to_json
from fastml.cli.files import check_outputs, open_output
from fastml.cli.model import (
    FarValues,
    as_list,
    check_abilities,
    describe,
    find_threshold,
    marks_of,
    predictions,
)


def run(options: Namespace) -> None:
    options.output = None if options.output == "-" else options.output
    tables = [word for word in options.inputs if "=" not in word or os.path.exists(word)]
    if tables and len(options.inputs) > 1:
        raise ParameterError(f"give one table, or values as NAME=VALUE; {tables[-1]!r} is extra")
    check_outputs([options.output], [options.model, *tables])
    model = load(options.model)
    options.missing += marks_of(model)
    check_abilities(model, probabilities=options.probabilities, interval=options.interval)
    predict = partial(
        predictions,
        model,
        probabilities=options.probabilities,
        interval=options.interval,
        threshold=find_threshold(model, options.threshold),
    )
    if tables:
        from fastml.cli.predict_table import predict_table  # imports Arrow

        predict_table(model, predict, tables[0], options)
        return
    if options.keep or options.keep_all:
        raise ParameterError("--keep and --keep-all need a table")

    row = _typed_row(model.schema_.columns, options)
    result = {name: values[0] for name, values in predict(row).items()}
    far = FarValues(model)
    far.add(row)
    far.report()
    if options.json:
        text = to_json(result)
    else:
        shown = {
            name: number(float(value))
            if isinstance(value, float | np.floating)
            else printable(value)
            for name, value in result.items()
        }
        lines = [f"{printable(name)}: {value}" for name, value in shown.items()]
        text = shown["prediction"] if len(shown) == 1 else "\n".join(lines)
    with open_output(options.output) as file:
        file.write(f"{text}\n".encode())


def _typed_row(columns: Sequence[Column], options: Namespace) -> dict[str, Vector]:
    """Take values from the command line, and ask for the rest."""
    names = [column.name for column in columns]
    known = set(map(fold, names))
    given: dict[int, str] = {}
    for word in options.inputs:
        cuts = [index for index, character in enumerate(word) if character == "="]
        cut = max((cut for cut in cuts if fold(word[:cut]) in known), default=cuts[0])
        at = find_name(word[:cut], names, "the model")
        if at in given:
            raise ParameterError(f"{names[at]!r} is given twice")
        given[at] = word[cut + 1 :]
    absent = [name for at, name in enumerate(names) if at not in given]
    if given and absent and not sys.stdin.isatty():
        raise DataError(f"no value for {listing(absent)}; give NAME=VALUE, or NAME= if unknown")

    row = {}
    for at, text in given.items():
        row[at], doubt = _read(columns[at], text, options)
        if doubt:
            note(doubt)
    for at, column in enumerate(columns):
        if at not in given:
            row[at] = _ask(column, options, may_be_missing=len(columns) > 1)
    return {name: row[at] for at, name in enumerate(names)}


def _read(column: Column, text: str, options: Namespace) -> tuple[Vector, str | None]:
    """Return a value as a column of one row, and a remark if it is an unknown category."""
    text, kind = text.strip(), column.value_kind
    typed = from_objects([text if text and text not in options.missing else None], column.name)
    option, choices = SPELLINGS.get(kind, ("", ()))
    spelling = choices.index(given) if (given := getattr(options, option, None)) else None
    try:
        vector = conform(typed, column, spelling)
    except DataError as error:
        if not Words(typed).ambiguous(kind).any():
            raise
        advice = " or ".join(f"--{option} {choice}" for choice in choices)
        raise DataError(f"{error}; choose with {advice}") from None
    if (
        column.levels is None
        or vector.is_blank()
        or column.index.match(vector.values, "")[0] != UNSEEN
    ):
        return vector, None
    advice = suggest(text, list(map(str, column.levels)))
    return vector, f"{column.name}: the model never saw {text!r}; {advice}"


def _ask(column: Column, options: Namespace, *, may_be_missing: bool) -> Vector:
    hint = listing(as_list(column.levels) or [], 5) or describe(column)
    while True:
        print(printable(f"{column.name} ({hint}): "), end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
        if not sys.stdin.isatty() or not answer:
            print(file=sys.stderr)  # nothing echoed the line's end
        if not answer:
            raise DataError(f"no value for {column.name}; to read a table from a pipe, pass -")
        try:
            vector, doubt = _read(column, answer, options)
        except DataError as error:
            doubt = str(error)
        if not doubt and not answer.strip() and not may_be_missing:
            doubt = f"{column.name} needs a value"
        if not doubt:
            return vector
        note(doubt + ("; leave it empty if unknown" if may_be_missing and "?" not in doubt else ""))

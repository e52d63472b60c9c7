"""`fastml predict`: for one row of typed values here, for a table in `predict_table`."""

import os
import sys
from argparse import Namespace

import numpy as np

from fastml._errors import DataError, ParameterError
from fastml._loading import load
from fastml.cli.console import note, number, printable, to_json
from fastml.cli.files import check_outputs, open_output
from fastml.cli.model import check_abilities, feature_fields, predictions
from fastml.cli.table.cells import Block
from fastml.cli.table.convert import Converter, as_column
from fastml.cli.table.fields import Field, find_name, listing, suggest
from fastml.cli.table.spelling import Spelling
from fastml.cli.table.values import fold


def run(options: Namespace) -> None:
    options.output = None if options.output == "-" else options.output
    tables = [word for word in options.inputs if "=" not in word or os.path.exists(word)]
    if tables and len(options.inputs) > 1:
        raise ParameterError(f"give one table, or values as NAME=VALUE; {tables[-1]!r} is extra")
    check_outputs([options.output], [options.model, *tables])
    model = load(options.model)
    extras = {"probabilities": options.probabilities, "interval": options.interval}
    check_abilities(model, **extras)
    if tables:
        from fastml.cli.predict_table import predict_table  # imports pandas, which is slow

        predict_table(model, tables[0], options)
        return
    if options.keep or options.keep_all:
        raise ParameterError("--keep and --keep-all need a table")

    row = _typed_row(feature_fields(model), options)
    result = {name: values[0] for name, values in predictions(model, row, **extras).items()}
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


def _typed_row(fields: list[Field], options: Namespace) -> dict[str, np.ndarray]:
    """Take values from the command line, and ask for the rest."""
    names = [field.name for field in fields]
    known = set(map(fold, names))
    given: dict[int, str] = {}
    for word in options.inputs:
        cuts = [index for index, character in enumerate(word) if character == "="]
        cut = max((cut for cut in cuts if fold(word[:cut]) in known), default=cuts[0])
        column = find_name(word[:cut], names, "the model")
        if column in given:
            raise ParameterError(f"{names[column]!r} is given twice")
        given[column] = word[cut + 1 :]
    absent = [name for column, name in enumerate(names) if column not in given]
    if given and absent and not sys.stdin.isatty():
        raise DataError(f"no value for {listing(absent)}; give NAME=VALUE, or NAME= if unknown")

    row = {}
    for column, text in given.items():
        row[column], doubt = _read(fields[column], text, options)
        if doubt:
            note(f"{doubt} (treated as missing)")
    for column, field in enumerate(fields):
        if column not in given:
            row[column] = _ask(field, options, may_be_missing=len(fields) > 1)
    return {name: row[column] for column, name in enumerate(names)}


def _read(field: Field, text: str, options: Namespace) -> tuple[np.ndarray, str | None]:
    """Return a value as a column of one row, and a remark if it is an unknown category."""
    converter = Converter({0: field}, Spelling(options.decimal, options.dates))
    column = as_column(field, converter.convert(Block.typed([text]))[0])
    if not converter.unseen:
        return column, None
    advice = suggest(text, list(map(str, field.levels or ())))
    return column, f"{field.name}: the model never saw {text.strip()!r}; {advice}"


def _ask(field: Field, options: Namespace, *, may_be_missing: bool) -> np.ndarray:
    hint = listing(field.levels, 5) if field.levels else field.describe()
    while True:
        print(printable(f"{field.name} ({hint}): "), end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
        if not sys.stdin.isatty() or not answer:
            print(file=sys.stderr)  # nothing echoed the line's end
        if not answer:
            raise DataError(f"no value for {field.name}; to read a table from a pipe, pass -")
        try:
            column, doubt = _read(field, answer, options)
        except DataError as error:
            doubt = str(error)
        if not doubt and not answer.strip() and not may_be_missing:
            doubt = f"{field.name} needs a value"
        if not doubt:
            return column
        note(doubt + ("; leave it empty if unknown" if may_be_missing and "?" not in doubt else ""))

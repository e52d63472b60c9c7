"""Stream a table through a model, writing one row for each of its rows."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from fastml._errors import DataError, ParameterError
from fastml.cli.console import counted, note
from fastml.cli.files import open_output
from fastml.cli.model import Model, predictions
from fastml.cli.rows import as_rows, match_features, note_unseen
from fastml.cli.table.convert import Converter
from fastml.cli.table.fields import find_names
from fastml.cli.table.reader import Table
from fastml.cli.writing import CsvWriter, JsonWriter

_NOT_TEXT = (".xlsx", ".xls", ".parquet", ".gz", ".bz2", ".xz", ".zip")


def predict_table(model: Model, path: str, options: Namespace) -> None:
    suffix = Path(options.output or "").suffix.lower()
    if suffix in _NOT_TEXT:
        raise ParameterError(f"predictions are written as .csv, .tsv or .json, not {suffix}")
    with Table(path, options) as table, open_output(options.output) as file:
        fields = match_features(model, table)
        kept = find_names(options.keep, table.names, table.name)
        if options.keep_all:
            kept = list(range(len(table.names)))
        writer = (
            JsonWriter(file)
            if options.json or suffix == ".json"
            else CsvWriter(file, "\t" if suffix == ".tsv" else ",", escape=not options.raw)
        )
        converter = Converter(fields, table.spelling)
        n_rows = n_gaps = 0
        waiting = np.empty(0, np.intp)
        for block, values in converter.stream(table.blocks("predicting")):
            try:
                results = predictions(
                    model,
                    as_rows(fields, values),
                    probabilities=options.probabilities,
                    interval=options.interval,
                )
            except DataError as error:  # it counts rows from the start of the block
                raise DataError(
                    f"{table.name}, in the rows from line {block.records.lines[0]}: {error}"
                ) from error
            block.load_text(kept)
            # Rows without data keep their place, so that the output lines up with the input.
            waiting = np.concatenate([waiting, block.records.gaps])
            is_inside = waiting < block.records.lines[-1]
            gaps, waiting = (
                np.searchsorted(block.records.lines, waiting[is_inside]),
                waiting[~is_inside],
            )
            writer.write(
                _distinct([*(table.names[column] for column in kept), *results]),
                [*map(block.text, kept), *results.values()],
                gaps,
            )
            n_rows, n_gaps = n_rows + block.n_rows, n_gaps + len(gaps)
        table.require_rows(n_rows)
        writer.finish()
    note_unseen(converter)
    if n_gaps:
        note(f"left {counted(n_gaps, 'row')} of the output empty, where the input has no data")
    if writer.n_escaped:
        note(
            f"escaped {counted(writer.n_escaped, 'cell')} with ', so that a spreadsheet will not "
            "run them as formulas; --raw writes them exactly"
        )
    if options.output:
        note(f"wrote {counted(n_rows + n_gaps, 'row')} to {options.output}")


def _distinct(names: list[str]) -> list[str]:
    """Number the repeats, as when a table already has a column called prediction."""
    result: dict[str, None] = {}
    for name in names:
        candidate, count = name, 1
        while candidate in result:
            count += 1
            candidate = f"{name}_{count}"
        result[candidate] = None
    return list(result)

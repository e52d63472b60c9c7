"""Stream a table through a model, writing one row for each of its rows."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fastml._errors import DataError, ParameterError
from fastml._reader.convert import Converter
from fastml._reader.names import counted
from fastml.cli.console import note
from fastml.cli.files import open_output
from fastml.cli.model import FarValues, Model, batches, take
from fastml.cli.rows import (
    Rows,
    UnseenLevels,
    as_rows,
    find_names,
    match_features,
    open_table,
    with_progress,
)
from fastml.cli.writing import CsvWriter, JsonWriter

_NOT_TEXT = (".xlsx", ".xls", ".parquet", ".gz", ".bz2", ".xz", ".zip")


def predict_table(
    model: Model, predict: Callable[[Rows], dict[str, np.ndarray]], path: str, options: Namespace
) -> None:
    suffix = Path(options.output or "").suffix.lower()
    if suffix in _NOT_TEXT:
        raise ParameterError(f"predictions are written as .csv, .tsv or .json, not {suffix}")
    unseen, far, n_rows, n_gaps = UnseenLevels(model), FarValues(model), 0, 0
    with open_table(path, options) as table, open_output(options.output) as file:
        columns = match_features(model, table)
        kept = range(len(table.names)) if options.keep_all else find_names(options.keep, table)
        writer = (
            JsonWriter(file)
            if options.json or suffix == ".json"
            else CsvWriter(file, "\t" if suffix == ".tsv" else ",", escape=not options.raw)
        )
        # Rows without data keep their place, so that the output lines up with the input.
        waiting = np.empty(0, np.intp)
        for block, vectors in Converter(table).convert(with_progress(table, "predicting"), columns):
            X, waiting = as_rows(columns, vectors), np.concatenate([waiting, block.gaps])
            for rows in batches(model, len(block.lines)):
                lines = block.lines[rows]
                try:
                    results = predict(take(X, rows))
                except DataError as error:  # it counts rows from the start of the batch
                    raise table.job.error(f"in the rows from line {lines[0]}: {error}") from error
                gaps, waiting = waiting[waiting < lines[-1]], waiting[waiting >= lines[-1]]
                writer.write(
                    _distinct([*(table.names[at] for at in kept), *results]),
                    [*(block.columns[at].written[rows] for at in kept), *results.values()],
                    np.searchsorted(lines, gaps),
                )
                n_rows, n_gaps = n_rows + len(lines), n_gaps + len(gaps)
            unseen.add(X)
            far.add(X)
        writer.finish()
    unseen.report()
    far.report()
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

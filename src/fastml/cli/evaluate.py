"""`fastml evaluate`: score a saved model on a table that has the true values."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml._data import Column
from fastml._data.categories import UNSEEN, LevelIndex
from fastml._data.vector import Vector, object_array
from fastml._errors import DataError, ParameterError
from fastml._loading import load
from fastml._reader.convert import Converter
from fastml._reader.names import counted, find_name, listing
from fastml._reader.reader import Reader
from fastml.cli.console import Report, note, print_report
from fastml.cli.files import check_outputs
from fastml.cli.kinds import refuse_other_options
from fastml.cli.model import (
    FarValues,
    Model,
    classes_of,
    event_column,
    find_threshold,
    is_survival,
    marks_of,
    target_column,
    target_name,
)
from fastml.cli.pictures import check_picture, saving_picture
from fastml.cli.rows import (
    Examples,
    UnseenLevels,
    as_rows,
    join_outcomes,
    match_features,
    open_table,
    predicted_batches,
    read_target,
    read_weights,
    with_progress,
)
from fastml.cli.score_text import score_lines
from fastml.cli.scores import score_for


def run(options: Namespace) -> None:
    check_outputs([options.plot], [options.model, options.table])
    check_picture(options.plot)
    model = load(options.model)
    refuse_other_options(options, ["--event"] * is_survival(model))
    name = options.target or target_name(model)
    if not name:
        raise ParameterError("the model does not know its target's name; pass --target")
    classes = classes_of(model)
    labels = None if classes is None else _Labels(classes)
    score = score_for(
        model,
        getattr(model, "classes_", None),
        "test",
        for_picture=bool(options.plot),
        threshold=find_threshold(model, options.threshold),
    )
    unseen, far, n_unlabelled = UnseenLevels(model), FarValues(model), 0
    options.missing += marks_of(model)
    with open_table(options.table, options) as table:
        for rows, n_skipped in _read(model, table, name, labels, options):
            n_unlabelled += n_skipped
            for part in predicted_batches(model, rows):
                if part.predicted.ndim > 1 and not labels:
                    raise DataError("the command cannot score a model with several outputs")
                score.add(part)
                unseen.add(part.X)
                far.add(part.X)
    if not score.n_rows:
        where = table.job.name + " with a weight above 0" * bool(options.weights)
        raise DataError(f"the target, {name!r}, has no values in {where}")
    unseen.report()
    far.report()
    if labels and labels.unknown:
        note(
            f"{name}: the model never predicts {listing(sorted(labels.unknown))}; counted as wrong"
        )

    report = {"target": name, "rows_without_target": n_unlabelled, "score": score.report()}
    with saving_picture(options.plot, model, report, score.picture, about_model=False):
        print_report(report, _lines, options.json)


def _read(
    model: Model, table: Reader, name: str, labels: "_Labels | None", options: Namespace
) -> Iterator[tuple[Examples, int]]:
    """Yield each block's rows that count, and the number that have no target."""

    def find(column: str) -> int:
        return find_name(column, table.names, table.job.name)

    target = find(name)
    features = match_features(model, table, target)
    if target in features:
        raise ParameterError(f"{name!r} is one of the model's features, not its target")
    columns = features | {
        target: Column(name, "category") if labels else target_column(model, name)
    }
    event = event_column(model, options.event) if is_survival(model) else None
    if event:
        columns[find(event.name)] = event
    if options.weights:
        weight = columns.setdefault(find(options.weights), Column(options.weights))
        if weight.kind != "number":
            raise ParameterError(f"--weights needs numbers, but {weight.name!r} is read otherwise")
    for block, vectors in Converter(table).convert(with_progress(table, "predicting"), columns):
        y, known = read_target(labels.matched(vectors[target]) if labels else vectors[target])
        if not labels:
            y = y.astype(np.float64)
            known &= np.isfinite(y)
        if event:
            y, known = join_outcomes(y, known, vectors[find(event.name)])
        n_unlabelled, weights = int((~known).sum()), None
        if options.weights:
            vector = vectors[find(options.weights)]
            weights = read_weights(vector, known, block, table.job, options.weights)
            known &= weights > 0
        yield Examples(as_rows(features, vectors), y, weights).take(known), n_unlabelled


class _Labels:
    """Reads true classes, telling a missing one from one that the model does not know."""

    def __init__(self, classes: list[Any]) -> None:
        self._classes = classes
        self._index = LevelIndex(object_array(list(map(str, classes))))
        self.unknown: set[str] = set()

    def matched(self, text: Vector) -> Vector:
        """Put the model's classes in the place of their spellings."""
        codes, labels = self._index.match(text.values, "the target"), text.values.copy()
        self.unknown.update(labels[codes == UNSEEN])
        labels[codes >= 0] = object_array(self._classes)[codes[codes >= 0]]
        return Vector(np.where(np.append(codes, -1)[text.data] == -1, -1, text.data), levels=labels)


def _lines(report: Report) -> Iterator[str]:
    if report["rows_without_target"]:
        yield f"Skipped {counted(report['rows_without_target'], 'row')} with no target"
    yield from score_lines(report["score"])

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
from fastml.cli.console import Report, note, print_report
from fastml.cli.files import check_outputs
from fastml.cli.model import (
    classes_of,
    event_column,
    marks_of,
    take,
    target_column,
    target_name,
)
from fastml.cli.pictures import Evidence, check_picture, saving_picture
from fastml.cli.rows import (
    UnseenLevels,
    as_rows,
    match_features,
    open_table,
    read_target,
    stack,
    with_progress,
)
from fastml.cli.scores import Sample, score_for, score_lines
from fastml.cli.survival import join_outcomes


def run(options: Namespace) -> None:
    check_outputs([options.plot], [options.model, options.table])
    check_picture(options.plot)
    model = load(options.model)
    name = options.target or target_name(model)
    if not name:
        raise ParameterError("the model does not know its target's name; pass --target")
    classes = classes_of(model)
    labels = None if classes is None else _Labels(classes)
    score = score_for(model)
    event = event_column(model, options.event)
    sample = Sample() if options.plot and classes is None else None
    unseen, n_rows = UnseenLevels(model), 0
    options.missing += marks_of(model)
    with open_table(options.table, options) as table:
        target = find_name(name, table.names, table.job.name)
        features = match_features(model, table, target)
        if target in features:
            raise ParameterError(f"{name!r} is one of the model's features, not its target")
        columns = features | {
            target: Column(name, "category") if labels else target_column(model, name)
        }
        events = {find_name(event.name, table.names, table.job.name): event} if event else {}
        columns |= events
        for _, vectors in Converter(table).convert(with_progress(table, "predicting"), columns):
            y, known = read_target(labels.matched(vectors[target]) if labels else vectors[target])
            if not labels:
                y = y.astype(np.float64)
                known &= np.isfinite(y)
            for at in events:
                y, known = join_outcomes(y, known, vectors[at])
            n_rows += len(y)
            if known.any():
                X, y = take(as_rows(features, vectors), known), y[known]
                predicted = model.predict(X)
                unseen.add(X)
                if predicted.ndim > 1:
                    raise DataError("the command cannot score a model with several outputs")
                score.add(y, predicted)
                if sample:
                    sample.add(X, y)
    if not score.n_rows:
        raise DataError(f"the target, {name!r}, has no values in {table.job.name}")
    unseen.report()
    if labels and labels.unknown:
        note(
            f"{name}: the model never predicts {listing(sorted(labels.unknown))}; counted as wrong"
        )

    report = {
        "target": name,
        "rows_without_target": n_rows - score.n_rows,
        "score": {"measured_on": "test", **score.report()},
    }
    evidence = Evidence()
    if sample:
        X, y = stack(sample.parts)
        evidence = Evidence(X, y, y, model.predict(X))
    with saving_picture(options.plot, model, report, evidence, about_model=False):
        print_report(report, _lines, options.json)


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

"""`fastml evaluate`: score a saved model on a table that has the true values."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml._errors import DataError, ParameterError
from fastml._loading import load
from fastml.cli.console import Report, counted, note, print_report
from fastml.cli.files import check_outputs
from fastml.cli.model import classes_of, target_field, target_name
from fastml.cli.pictures import Evidence, check_picture, saving_picture
from fastml.cli.rows import as_rows, match_features, note_unseen, stack, take
from fastml.cli.scores import ClassScore, RegressionScore, Sample, score_lines
from fastml.cli.table.cells import Text
from fastml.cli.table.convert import Converter, LevelFinder
from fastml.cli.table.fields import find_name, listing
from fastml.cli.table.reader import Table


def run(options: Namespace) -> None:
    check_outputs([options.plot], [options.model, options.table])
    check_picture(options.plot)
    model = load(options.model)
    name = options.target or target_name(model)
    if not name:
        raise ParameterError("the model does not know its target's name; pass --target")
    classes = classes_of(model)
    labels = None if classes is None else _Labels(classes)
    score = RegressionScore() if classes is None else ClassScore()
    sample = Sample() if options.plot and classes is None else None
    n_rows = 0
    with Table(options.table, options) as table:
        target = find_name(name, table.names, table.name)
        features = match_features(model, table, target)
        if target in features:
            raise ParameterError(f"{name!r} is one of the model's features, not its target")
        numeric = {} if labels else {target: target_field(model)._replace(name=name)}
        converter = Converter(features | numeric, table.spelling)
        for block, values in converter.stream(table.blocks("predicting")):
            n_rows += block.n_rows
            if labels:
                y, known = labels.read(block.text(target))
            else:
                y = np.asarray(values[target])
                known = np.isfinite(y)
            if known.any():
                X, y = take(as_rows(features, values), known), y[known]
                predicted = model.predict(X)
                if predicted.ndim > 1:
                    raise DataError("the command cannot score a model with several outputs")
                score.add(y, predicted)
                if sample:
                    sample.add(X, y)
        table.require_rows(n_rows)
    if not score.n_rows:
        raise DataError(f"the target, {name!r}, has no values in {table.name}")
    note_unseen(converter)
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
        self._classes, self._finder = classes, LevelFinder(classes)
        self.unknown: set[str] = set()

    def read(self, text: Text) -> tuple[np.ndarray, np.ndarray]:
        codes = np.array(list(map(self._finder.find, text.values)))
        self.unknown.update(text.values[i] for i in np.flatnonzero((codes < 0) & ~text.missing))
        labels = [
            self._classes[code] if code >= 0 else value
            for code, value in zip(codes, text.values, strict=True)
        ]
        return np.array(labels, dtype=object)[text.codes], ((codes >= 0) | ~text.missing)[
            text.codes
        ]


def _lines(report: Report) -> Iterator[str]:
    if report["rows_without_target"]:
        yield f"Skipped {counted(report['rows_without_target'], 'row')} with no target"
    yield from score_lines(report["score"])

"""`fastml show`: describe a saved model."""

from argparse import Namespace
from collections.abc import Iterator

from fastml._display import known_scores
from fastml._loading import load
from fastml._reader.names import listing
from fastml._text import aligned
from fastml.cli.console import Report, print_report
from fastml.cli.files import check_outputs
from fastml.cli.model import as_list, describe, is_survival, target_name
from fastml.cli.pictures import check_picture, saving_picture
from fastml.cli.summary import learned, learned_lines


def run(options: Namespace) -> None:
    check_outputs([options.plot], [options.model])
    check_picture(options.plot)
    model = load(options.model)
    report = {
        "model": type(model).__name__,
        "parameters": model.get_params(),
        "target": target_name(model) or None,
        "columns": [
            {"name": column.name, "type": describe(column), "values": as_list(column.levels)}
            for column in model.schema_.columns
        ],
        "scores": known_scores(model),
        **learned(model, options.depth),
    }
    if is_survival(model):
        report["task"] = "survival"
    if hasattr(model, "oob_score_"):
        report["out_of_bag_score"] = model.oob_score_
    with saving_picture(options.plot, model, report, None, depth=options.depth):
        print_report(report, lambda report: _lines(report, repr(model)), options.json)


def _lines(report: Report, description: str) -> Iterator[str]:
    yield from description.splitlines()
    task = (
        f"classification into {listing(report['classes'])}" if "classes" in report else "regression"
    )
    yield f"Target: {report['target'] or 'unnamed'} ({report.get('task', task)})"
    yield "Columns:"
    yield from aligned(
        [
            [column["name"], column["type"], listing(column["values"] or [], 5)]
            for column in report["columns"]
        ]
    )
    yield from (f"{name}: {value:.4f}" for name, value in report["scores"].items())
    yield from learned_lines(report)

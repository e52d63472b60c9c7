"""`fastml train`: fit a model to a table, and say what was understood and how good it is."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

import fastml
from fastml._engine.linear.passes import MAX_GRAM_WIDTH
from fastml._errors import ParameterError
from fastml._reader.names import counted, listing
from fastml._text import aligned
from fastml.cli.arguments import as_options
from fastml.cli.console import Report, note, print_report
from fastml.cli.files import check_outputs
from fastml.cli.held_out import stream_and_score, train_and_score
from fastml.cli.kinds import choose_kind, make_model, set_known
from fastml.cli.linear import measure_errors
from fastml.cli.model import Model
from fastml.cli.pictures import check_picture, saving_picture
from fastml.cli.rows import find_names, open_table
from fastml.cli.score_text import headlines, score_lines
from fastml.cli.summary import learned, learned_lines, measure_importances
from fastml.cli.training_data import TrainingData

_MAX_COLUMNS_SHOWN = 40


def run(options: Namespace) -> None:
    check_outputs([options.output, options.plot], [options.table])
    check_picture(options.plot)
    name, kind = choose_kind(options)
    is_linear, for_picture, rows = options.kind == "linear", bool(options.plot), None
    with open_table(options.table, options, rereadable=True) as table:
        data = TrainingData(table, options, options.task if kind.classifier else "regression")
        absorbed = [table.names[at] for at in find_names(options.absorb, table)]
        model = make_model(name, options, data.task, absorbed)
        try:
            if data.is_large and not options.groups and _can_stream(model, data.width):
                score = stream_and_score(model, data, for_picture=for_picture)
            else:
                rows = data.whole()
                score = train_and_score(kind, model, rows, for_picture=for_picture)
        except ParameterError as error:
            raise ParameterError(as_options(str(error))) from error
    set_known(model, verbose=False)  # the saved model must not depend on where it was trained
    figures = score.report()
    model.notes_ = data.notes() | {"scores": headlines(figures)}
    if is_linear and (options.groups or options.weights):
        measure_errors(model, rows)
    elif rows and not is_linear:
        measure_importances(model, rows.X, rows.y, rows.weights, rows.groups)
    report = {
        "model": type(model).__name__,
        **data.report(imputed=is_linear),
        "score": figures,
        **learned(model),
    }
    with saving_picture(options.plot, model, report, score.picture):
        if options.output:
            model.save(options.output)
    print_report(report, _lines, options.json)
    note(f"saved {options.output}" if options.output else "not saved: -o FILE keeps the model")


def _can_stream(model: Model, width: int) -> bool:
    return (
        isinstance(model, fastml.LinearRegression)
        and model.loss == "squared_error"
        and model.absorb is None
        and model.solver != "sgd"
        and width < MAX_GRAM_WIDTH
    )


def _lines(report: Report) -> Iterator[str]:
    yield f"{report['model']} trained on {counted(report['rows'], 'row')}"
    task = report["task"]
    if "classes" in report:
        task += f" into {listing(report['classes'])}"
    yield f"Target: {report['target']} ({task})"
    if report["rows_without_target"]:
        yield f"Skipped {counted(report['rows_without_target'], 'row')} with no target"
    if report["rows_without_weight"]:
        yield f"Skipped {counted(report['rows_without_weight'], 'row')} with a weight of 0"
    yield "Columns:"
    columns = report["columns"]
    yield from aligned(
        [
            [
                column["name"],
                column["type"],
                f"{column['missing']:,} missing" * bool(column["missing"]),
            ]
            for column in columns[:_MAX_COLUMNS_SHOWN]
        ]
    )
    if rest := columns[_MAX_COLUMNS_SHOWN:]:
        types = Counter(column["type"] for column in rest)
        counts = ", ".join(f"{count:,} {kind}" for kind, count in types.most_common())
        yield f"  and {len(rest):,} more ({counts}); --json lists all"
    yield from (f"Column {remark}" for remark in report["remarks"])
    if report["cells_imputed"]:
        yield f"Imputed {counted(report['cells_imputed'], 'missing cell')} with the column's mean"
    if report["left_out"]:
        yield "Left out:"
        yield from aligned(list(report["left_out"].items()))
    yield ""
    yield from score_lines(report["score"])
    yield from learned_lines(report)

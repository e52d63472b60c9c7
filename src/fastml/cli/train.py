"""`fastml train`: fit a model to a table, and say what was understood and how good it is."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

import fastml
from fastml._engine.linear.passes import MAX_GRAM_WIDTH
from fastml._errors import ParameterError
from fastml._reader.names import counted, listing
from fastml._text import aligned
from fastml.cli.arguments import FAMILIES, KINDS, PARAMETERS, as_options
from fastml.cli.console import Report, note, print_report, shows_progress
from fastml.cli.files import check_outputs
from fastml.cli.linear import check_linear_options, choose_variant, offset_column, train_linear
from fastml.cli.model import Model, remember, remember_event, take
from fastml.cli.pictures import Evidence, check_picture, saving_picture
from fastml.cli.rows import Rows, find_names, open_table, stack
from fastml.cli.scores import Sample, score_for, score_lines
from fastml.cli.summary import learned, learned_lines, measure_importances
from fastml.cli.training_data import TrainingData

_BAGGED_KINDS = ("forest", "quantile", "survival")
_HELD_OUT_SHARE = 0.2
_FEWEST_TO_HOLD_OUT = 10
_MAX_COLUMNS_SHOWN = 40


def run(options: Namespace) -> None:
    check_outputs([options.output, options.plot], [options.table])
    check_picture(options.plot)
    article = "an" if options.kind[0] in "aeiou" else "a"
    check_linear_options(options)
    classes = (FAMILIES[options.family],) if options.family else KINDS[options.kind]
    _check_options_apply(options, classes, f"{article} {options.kind} model")
    task = options.task or ("regression" if options.family or options.absorb else None)
    if options.kind == "survival" and not (options.target and options.event):
        raise ParameterError("a survival forest needs --target TIME and --event COLUMN")
    if options.event and options.kind != "survival":
        raise ParameterError("--event applies only to a survival forest")
    if options.kind in ("quantile", "survival"):
        if task == "classification":
            raise ParameterError(
                f"a {options.kind} forest predicts numbers; for classes, train a forest"
            )
        task = "regression"
    with open_table(options.table, options, rereadable=True) as table:
        data = TrainingData(table, options, task)
        model = _make_model(options, data.task)
        if options.absorb:
            if model.is_classifier:
                raise ParameterError("--absorb does not apply to classification")
            model.absorb = [table.names[at] for at in find_names(options.absorb, table)]
        try:
            if data.is_large and _can_stream(model, data.width):
                score, evidence = _train_streaming(model, data, sample=bool(options.plot))
            else:
                score, evidence = _train(model, options, *data.whole())
        except ParameterError as error:
            raise ParameterError(as_options(str(error))) from error
    _set_known(model, verbose=False)  # the saved model must not depend on where it was trained
    remember(model, data.target, options.missing)
    if options.offset:
        model.notes_["offset"] = offset_column(options, evidence.X)
    for event in data.event.values():
        remember_event(model, event)
    if options.kind != "linear":
        measure_importances(model, evidence.X, evidence.y)
    report = {
        "model": type(model).__name__,
        **data.report(imputed=options.kind == "linear"),
        "score": score,
        **learned(model),
    }
    with saving_picture(options.plot, model, report, evidence):
        if options.output:
            model.save(options.output)
    print_report(report, _lines, options.json)
    note(f"saved {options.output}" if options.output else "not saved: -o FILE keeps the model")


def _check_options_apply(options: Namespace, class_names: tuple[str, ...], what: str) -> None:
    known = {name for each in class_names for name in getattr(fastml, each)().get_params()}
    for name, (option, _, _) in PARAMETERS.items():
        if name in options and name not in known and name not in ("random_state", "n_jobs"):
            raise ParameterError(f"{option} does not apply to {what}")


def _make_model(options: Namespace, task: str) -> Model:
    class_name = KINDS[options.kind][task == "classification"]
    class_name, settings, used = choose_variant(options, task) or (class_name, {}, set())
    options = Namespace(
        **{name: value for name, value in vars(options).items() if name not in used}
    )
    what = f"{options.kind} {task}" + " with --alpha auto" * bool(used)
    _check_options_apply(options, (class_name,), what)
    model = getattr(fastml, class_name)()
    _set_known(model, random_state=0, missing="impute", oob_score=options.kind in _BAGGED_KINDS)
    _set_known(model, verbose=shows_progress(), **settings)
    _set_known(model, **{name: getattr(options, name) for name in PARAMETERS if name in options})
    return model


def _set_known(model: Model, **settings: Any) -> None:
    known = model.get_params()
    model.set_params(**{name: value for name, value in settings.items() if name in known})


def _can_stream(model: Model, width: int) -> bool:
    return (
        isinstance(model, fastml.LinearRegression)
        and model.loss == "squared_error"
        and model.absorb is None
        and model.solver != "sgd"
        and width < MAX_GRAM_WIDTH
    )


def _train_streaming(model: Model, data: TrainingData, *, sample: bool) -> tuple[Report, Evidence]:
    rows = Sample()
    for X, y in data.chunks("training"):
        model.partial_fit(X, y)
        if sample:
            rows.add(X, y)
    score = {"measured_on": "training", "rows": data.n_rows, "r2": model.training_score_}
    if not sample:
        return score, Evidence()
    X, y = stack(rows.parts)
    return score, Evidence(X, y, y, model.predict(X))


def _train(model: Model, options: Namespace, X: Rows, y: np.ndarray) -> tuple[Report, Evidence]:
    """Train on all rows, and score on rows that the scoring model did not learn from."""
    if options.kind in ("tree", "extra-trees", "selection") and len(y) >= _FEWEST_TO_HOLD_OUT:
        # The selection forest chooses by its out-of-bag rows, so they would flatter it.
        order = np.random.default_rng(model.random_state % 2**64).permutation(len(y))
        held, rest = np.split(order, [int(len(y) * _HELD_OUT_SHARE)])
        predicted = model.train(take(X, rest), y[rest]).predict(take(X, held))
        measured_on, actual = "held-out", y[held]
        model.train(X, y)
    else:
        if options.kind == "linear":
            train_linear(model, options, X, y)
        else:
            model.train(X, y)
        measured_on, actual, predicted = _out_of_bag(model, y) or ("training", y, model.predict(X))
    score = score_for(model)
    score.add(actual, predicted)
    return {"measured_on": measured_on, **score.report()}, Evidence(X, y, actual, predicted)


def _out_of_bag(model: Model, y: np.ndarray) -> tuple[str, np.ndarray, np.ndarray] | None:
    if hasattr(model, "staged_forest"):
        return "out-of-bag", y, model.staged_forest.held_out
    if not getattr(model, "oob_score", False):
        return None
    if hasattr(model, "classes_"):
        known = ~np.isnan(model.oob_decision_function_[:, 0])
        predicted = model.classes_[model.oob_decision_function_[known].argmax(axis=1)]
    else:
        known = ~np.isnan(model.oob_prediction_)
        predicted = model.oob_prediction_[known]
    return ("out-of-bag", y[known], predicted) if known.any() else None


def _lines(report: Report) -> Iterator[str]:
    yield f"{report['model']} trained on {counted(report['rows'], 'row')}"
    task = report["task"]
    if "classes" in report:
        task += f" into {listing(report['classes'])}"
    yield f"Target: {report['target']} ({task})"
    if report["rows_without_target"]:
        yield f"Skipped {counted(report['rows_without_target'], 'row')} with no target"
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

"""The options that choose among linear models, and the table of coefficients."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml._data import learn_schema
from fastml._errors import DataError, ParameterError
from fastml._reader.names import find_name
from fastml._text import aligned
from fastml.cli.arguments import FAMILIES
from fastml.cli.console import Report
from fastml.cli.model import Model, offset_name
from fastml.cli.rows import Rows

_N_FOLDS = 5
_MAX_TABLE_SIZE = 1000  # parameters; the covariance of more would take long
_MAX_ROWS_SHOWN = 30


def check_linear_options(options: Namespace) -> None:
    """Refuse options that do not go together."""
    for name in ("family", "offset", "absorb"):
        if getattr(options, name) and options.kind != "linear":
            raise ParameterError(f"--{name} applies only to a linear model")
    if options.offset and not options.family:
        raise ParameterError("--offset needs --family")
    if "power" in options and options.family != "tweedie":
        raise ParameterError("--power needs --family tweedie")
    if options.family and (options.absorb or options.task == "classification"):
        raise ParameterError("--family goes with neither --absorb nor classification")
    if _is_validated(options) and (options.family or options.absorb):
        raise ParameterError("--alpha auto goes with neither --family nor --absorb")


def _is_validated(options: Namespace) -> bool:
    return options.kind == "linear" and getattr(options, "alpha", None) == "auto"


def choose_variant(options: Namespace, task: str) -> tuple[str, dict[str, Any], set[str]] | None:
    """Return any class that the options ask for, its settings, and the options which those use."""
    if options.family:
        return FAMILIES[options.family], {"alpha": 0.0, "power": 1.5}, set()
    if not _is_validated(options):
        return None
    ratio, settings = getattr(options, "l1_ratio", 0.0), {"penalty_factor": "std"}
    if task == "classification":
        grid = {"Cs": 17, "l1_ratios": [ratio], "scoring": "neg_log_loss"}
        return "LogisticRegressionCV", settings | grid, {"alpha", "l1_ratio"}
    alphas = 100 if ratio else np.logspace(-6, 3, 46).tolist()
    return "ElasticNetCV", settings | {"alphas": alphas, "l1_ratio": ratio}, {"alpha"}


def train_linear(model: Model, options: Namespace, X: Rows, y: np.ndarray) -> None:
    """Train the model. An offset becomes a column whose coefficient is 1, for `predict` to read."""
    if _is_validated(options):  # files are often sorted, so folds are drawn at random
        order = np.random.default_rng(model.random_state % 2**64).permutation(len(y))
        model.train(X, y, groups=order % _N_FOLDS)
    elif options.offset:
        name = offset_column(options, X)
        schema, values = learn_schema({name: X[name]})
        if schema.columns[0].kind != "number" or not np.isfinite(values).all():
            raise DataError(f"the offset, {name!r}, must be a number in every row")
        model.train({**X, name: np.zeros(len(y))}, y, offset=values[:, 0])
        at = model.encoding_.offsets[list(X).index(name)]
        model.coef_ = np.where(np.arange(len(model.coef_)) == at, 1, model.coef_)
    else:
        model.train(X, y)


def offset_column(options: Namespace, X: Any) -> str:
    return list(X)[find_name(options.offset, list(X), "the table, apart from its target,")]


def linear_report(model: Model) -> Report:
    """Return the penalty that a model chose, or the errors of its coefficients, if it has any."""
    fit = model.fit_
    if fit.search is not None:
        name = "C" if model.is_classifier else "alpha"
        return {"chosen_penalty": {name: getattr(model, f"{name}_")}}
    if (fit.absorbed.terms if fit.absorbed else fit.coefficients).size > _MAX_TABLE_SIZE:
        return {}
    try:
        summary = model.summary()
    except (DataError, ParameterError):  # it is penalised, or has no rows to spare
        return {}
    figures = {
        "estimate": summary.estimates,
        "standard_error": summary.standard_errors,
        "p_value": summary.p_values,
    }
    terms = [
        {"term": name, "output": output}
        | {key: _known(np.atleast_2d(values)[row, at]) for key, values in figures.items()}
        for row, output in enumerate(summary.outputs)
        for at, name in enumerate(summary.names)
        if name != offset_name(model)
    ]
    return {"coefficient_table": {"errors": summary.errors, "terms": terms}}


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def linear_lines(report: Report) -> Iterator[str]:
    for name, value in report.get("chosen_penalty", {}).items():
        yield f"Cross-validation chose {name} = {value:.4g}, on standardised columns"
    if table := report.get("coefficient_table"):
        terms, styles = (
            table["terms"],
            {"estimate": ".6g", "standard_error": ".4g", "p_value": ".3g"},
        )
        has_outputs = len({term["output"] for term in terms}) > 1
        rows = [
            [
                f"{term['output']}: " * has_outputs + term["term"],
                *(
                    "" if term[key] is None else format(term[key], how)
                    for key, how in styles.items()
                ),
            ]
            for term in terms[:_MAX_ROWS_SHOWN]
        ]
        yield ""
        yield f"Coefficients, with {table['errors']} standard errors:"
        yield from aligned([["", "estimate", "std. error", "p"], *rows], numeric=True)
        if len(terms) > _MAX_ROWS_SHOWN:
            yield f"  and {len(terms) - _MAX_ROWS_SHOWN:,} more; --json lists all"

"""Training linear models with an offset or a chosen penalty, and the table of coefficients."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml._data.encode import as_numbers
from fastml._errors import DataError, ParameterError
from fastml._text import aligned
from fastml.cli.console import Report
from fastml.cli.model import Model, noted, offset_name
from fastml.cli.rows import Examples

_N_FOLDS = 5
_MAX_TABLE_SIZE = 1000  # parameters; the covariance of more would take long
_MAX_ROWS_SHOWN = 30
_STYLES = {"estimate": ".6g", "standard_error": ".4g", "p_value": ".3g"}


def choose_penalty(model: Model, rows: Examples) -> None:
    """Train a cross-validated model. Files are often sorted, so its folds are drawn at random."""
    groups = rows.groups
    if groups is None:
        groups = np.random.default_rng(model.random_state % 2**64).permutation(len(rows.y))
        groups %= _N_FOLDS
    elif (n_groups := len(np.unique(groups))) < 2:
        raise DataError("--alpha auto holds out whole groups, so it needs at least two")
    elif n_groups < _N_FOLDS:
        model.cv = n_groups
    model.train(rows.X, rows.y, rows.weights, groups=groups)


def train_with_offset(model: Model, rows: Examples) -> None:
    """Train the model. An offset becomes a column whose coefficient is 1, for `predict` to read."""
    X, offsets = _split_offset(rows)
    model.train(X, rows.y, rows.weights, offset=offsets)
    if rows.offset:
        at = model.encoding_.offsets[list(X).index(rows.offset)]
        model.coef_ = np.where(np.arange(len(model.coef_)) == at, 1, model.coef_)


def _split_offset(rows: Examples) -> tuple[dict[str, Any], np.ndarray | None]:
    """Return the features with zeros in the offset's column, and the offsets."""
    if not rows.offset:
        return rows.X, None
    vector = rows.X[rows.offset]
    if vector.values.dtype.kind not in "fiu" or not np.isfinite(as_numbers(vector)).all():
        raise DataError(f"the offset, {rows.offset!r}, must be a number in every row")
    return {**rows.X, rows.offset: np.zeros(len(vector))}, as_numbers(vector)


def measure_errors(model: Model, rows: Examples | None) -> None:
    """Keep standard errors that allow for groups or weights; a streamed table's rows are gone."""
    summary = None
    if rows:
        X, offsets = _split_offset(rows)
        summary = _summarise(model, X, rows.y, rows.weights, groups=rows.groups, offset=offsets)
    model.notes_["coefficient_table"] = {} if summary is None else _tabulate(model, summary)


def linear_report(model: Model) -> Report:
    """Return the penalty that a model chose, or the errors of its coefficients, if it has any."""
    if model.fit_.search is not None:
        name = "C" if model.is_classifier else "alpha"
        return {"chosen_penalty": {name: getattr(model, f"{name}_")}}
    if "coefficient_table" in getattr(model, "notes_", {}):
        table = noted(model, "coefficient_table", {})
        return {"coefficient_table": table} if _is_table(table) else {}
    summary = _summarise(model)
    return {} if summary is None else {"coefficient_table": _tabulate(model, summary)}


def _summarise(model: Model, *data: Any, **options: Any) -> Any:
    fit = model.fit_
    if (fit.absorbed.terms if fit.absorbed else fit.coefficients).size > _MAX_TABLE_SIZE:
        return None
    try:
        return model.summary(*data, **options)
    except (DataError, ParameterError):  # it is penalised, or has no rows to spare
        return None


def _tabulate(model: Model, summary: Any) -> Report:
    arrays = (summary.estimates, summary.standard_errors, summary.p_values)
    figures = dict(zip(_STYLES, map(np.atleast_2d, arrays), strict=True))
    terms = [
        {"term": name, "output": output}
        | {key: _known(values[row, at]) for key, values in figures.items()}
        for row, output in enumerate(summary.outputs)
        for at, name in enumerate(summary.names)
        if name != offset_name(model)
    ]
    return {"errors": summary.errors, "terms": terms}


def _is_table(table: Report) -> bool:
    """Tell whether a model's notes hold what `_tabulate` returns."""
    types = {"term": str, "output": str} | dict.fromkeys(_STYLES, float | None)
    return (
        "errors" in table
        and isinstance(table.get("terms"), list)
        and all(
            isinstance(term, dict) and isinstance(term.get(key, ()), kind)
            for term in table["terms"]
            for key, kind in types.items()
        )
    )


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def linear_lines(report: Report) -> Iterator[str]:
    for name, value in report.get("chosen_penalty", {}).items():
        yield f"Cross-validation chose {name} = {value:.4g}, on standardised columns"
    if table := report.get("coefficient_table"):
        terms = table["terms"]
        has_outputs = len({term["output"] for term in terms}) > 1
        rows = [
            [
                f"{term['output']}: " * has_outputs + term["term"],
                *(
                    "" if term[key] is None else format(term[key], how)
                    for key, how in _STYLES.items()
                ),
            ]
            for term in terms[:_MAX_ROWS_SHOWN]
        ]
        yield ""
        yield f"Coefficients, with {table['errors']} standard errors:"
        yield from aligned([["", "estimate", "std. error", "p"], *rows], numeric=True)
        if len(terms) > _MAX_ROWS_SHOWN:
            yield f"  and {len(terms) - _MAX_ROWS_SHOWN:,} more; --json lists all"

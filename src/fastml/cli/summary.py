"""What a model learned: its equation, or its most important columns and its rules."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

import fastml
from fastml._errors import DataError
from fastml._text import aligned
from fastml.cli.console import Report, number, shows_progress
from fastml.cli.linear import linear_lines, linear_report
from fastml.cli.model import (
    IMPURITY,
    Model,
    classes_of,
    importances_of,
    remember_importances,
    single_tree,
    target_name,
)

_MAX_SHOWN = 10
_MAX_TERMS = 30
_LINE_WIDTH = 100
_ROWS_FOR_IMPORTANCE = 10_000  # for each tree; a million in a usual forest
_STAND_IN_TREES = 30
_STAND_IN_ROWS = 30_000  # for each tree
_ABOUT_IMPURITY = (
    "This measure favours columns with many values, even if they are noise. It is all that a model",
    "has if it was trained in Python or on a handful of rows. Permutation importance is fairer:",
    "fastml train measures it, and so does fastml.explain.oob_permutation_importance.",
)


def measure_importances(
    model: Model, X: Any, y: Any, weights: Any = None, groups: Any = None
) -> None:
    """Shuffle each column in turn: the impurity measure favours columns with many values."""
    forest, is_used, remark = model, True, ""
    is_bagged = "oob_score" in model.get_params() and getattr(model, "bootstrap", True)
    if not is_bagged and not hasattr(model, "staged_forest"):
        n_units = len(y) if groups is None else groups.max() + 1
        share = min(1, _STAND_IN_ROWS / len(y))
        forest = _stand_in(model, max(1, round(share * n_units))).train(X, y, weights, groups)
        is_used, remark = model.feature_importances_ > 0, ", in a random forest"
    with suppress(DataError):  # a table of a few rows leaves too few out of bag
        result = fastml.explain.oob_permutation_importance(
            forest,
            X,
            y,
            n_repeats=1,
            max_samples=_ROWS_FOR_IMPORTANCE,
            random_state=model.random_state,
            sample_weight=weights,
            verbose=None if shows_progress() else False,
        )
        values = np.where(is_used, result.importances_mean, 0.0)
        remember_importances(model, values, result.measure + remark)


def _stand_in(model: Model, n_drawn: int) -> Model:
    """Return a forest of such trees as the model's.

    A lone tree and extra trees have no out-of-bag rows, and a selection forest has spent its own.
    """
    is_classifier = hasattr(model, "classes_")
    forest = fastml.RandomForestClassifier() if is_classifier else fastml.RandomForestRegressor()
    shared = {name: getattr(model, name) for name in forest.get_params() if hasattr(model, name)}
    size = {"n_estimators": _STAND_IN_TREES, "max_samples": n_drawn}
    return forest.set_params(**shared | size | {"bootstrap": True})


def learned(model: Model, depth: int = 3) -> Report:
    report: Report = {}
    if (classes := classes_of(model)) is not None:
        report["classes"] = classes
    if hasattr(model, "coef_"):
        report["equations"] = _equations(model, classes)
        if model.loss_history_ is not None:
            report["descent_steps"] = int(np.max(model.n_iter_))
        return report | linear_report(model)
    if hasattr(model, "oob_coverage_"):
        report["interval_coverage"] = model.oob_coverage_
    if hasattr(model, "staged_forest"):
        report["choices"] = model.describe().splitlines()
    report["importances"], report["importance_measure"] = importances_of(model)
    if (tree := single_tree(model)) is not None:
        report["rules"] = tree.rules(max_depth=depth)
    return report


def _equations(model: Model, classes: list[object] | None) -> list[Report]:
    coefficients = np.atleast_2d(model.coef_)
    intercepts = np.broadcast_to(model.intercept_, len(coefficients))
    target = target_name(model) or "y"
    if (fit := model.fit_).family is not None:
        outputs = [f"log of mean {target}"]
    elif classes is None:
        outputs = [f"{target}{i + 1}" for i in range(len(intercepts))]
        outputs = outputs if len(outputs) > 1 else [target]
    elif len(coefficients) == 1:
        outputs = [f"log-odds of {classes[1]}"]
    else:
        outputs = [f"score of {label}" for label in classes]
    encoding, absorbed = model.encoding_, sorted(fit.absorbed.positions if fit.absorbed else [])
    positions = np.setdiff1d(np.arange(model.n_features_in_), absorbed)
    names = [name for at in positions for name in encoding.names_in(at)]
    owners = np.arange(model.n_features_in_).repeat(np.diff(encoding.offsets))
    coefficients = coefficients[:, np.isin(owners, positions)]
    effects = {"absorbed": [model.schema_.names[at] for at in absorbed]} if absorbed else {}
    return [
        {
            "output": output,
            "intercept": intercept,
            "coefficients": dict(zip(names, row, strict=True)),
            **effects,
        }
        for output, intercept, row in zip(outputs, intercepts, coefficients.tolist(), strict=True)
    ]


def learned_lines(report: Report) -> Iterator[str]:
    for equation in report.get("equations", [])[:_MAX_SHOWN]:
        yield ""
        yield from _equation_lines(equation)
    if len(report.get("equations", [])) > _MAX_SHOWN:
        yield f"and {len(report['equations']) - _MAX_SHOWN:,} more equations; --json lists all"
    if "descent_steps" in report:
        yield f"Steps of descent: {report['descent_steps']:,}"
    yield from linear_lines(report)
    if "interval_coverage" in report:
        yield ""
        yield "Out-of-bag rows inside their interval:"
        shares = report["interval_coverage"].items()
        rows = [[f"{level:.0%} interval", f"{share:.1%}"] for level, share in shares]
        yield from aligned(rows, numeric=True)
    if "choices" in report:
        yield ""
        yield from report["choices"][:-1]  # the last is a score, and the report has given its own
    if "importances" in report:
        yield ""
        yield f"Most important columns ({report['importance_measure']}):"
        top = list(report["importances"].items())[:_MAX_SHOWN]
        largest = max(abs(value) for _, value in top)
        decimals = max(0, 3 - int(np.floor(np.log10(largest)))) if 1e-6 < largest < 1e12 else None
        style = ".3g" if decimals is None else f"z,.{decimals}f"
        yield from aligned([[name, format(value, style)] for name, value in top], numeric=True)
        if report["importance_measure"] == IMPURITY:
            yield from _ABOUT_IMPURITY
    if "rules" in report:
        yield ""
        yield from report["rules"].splitlines()


def _equation_lines(equation: Report) -> list[str]:
    start = f"{equation['output']} = {number(equation['intercept'])}"
    terms = [
        f"{'-' if value < 0 else '+'} {number(abs(value))} * {name}"
        for name, value in equation["coefficients"].items()
        if value
    ]
    terms += [f"+ effect of {name}" for name in equation.get("absorbed", [])]
    if len(line := " ".join([start, *terms])) <= _LINE_WIDTH:
        return [line]
    if len(terms) > _MAX_TERMS:
        terms[_MAX_TERMS:] = [f"and {len(terms) - _MAX_TERMS:,} more terms; --json lists all"]
    return [start, *(f"  {term}" for term in terms)]

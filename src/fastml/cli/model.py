"""What the command needs to know about a trained estimator."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml._data import Column
from fastml._data.words import FRACTION
from fastml._errors import DataError, ParameterError

_CELLS_AT_ONCE = 1 << 21  # rows times classes

# An estimator of any class; what it can do is found from its attributes.
Model = Any


def remember(model: Model, target: Column, marks: list[str]) -> None:
    """Keep in the model what its schema does not: the target, and what `--missing` named."""
    model.notes_ = {"target": target.name, "target_kind": target.kind, "target_unit": target.unit}
    model.notes_ |= {"missing": marks} if marks else {}


def remember_event(model: Model, event: Column) -> None:
    """Keep in a survival forest the column that says whether the event happened."""
    model.notes_ |= {"event": event.name, "event_kind": event.kind}


def is_survival(model: Model) -> bool:
    return hasattr(model, "unique_times_")


def event_column(model: Model, name: str | None) -> Column | None:
    """Return how to read a survival forest's events, and None for any other model."""
    if not is_survival(model):
        if name:
            raise ParameterError("--event applies only to a survival forest")
        return None
    if not (name := name or _noted(model, "event", "")):
        raise ParameterError("the model does not know its event's name; pass --event")
    return Column(name, "number" if _noted(model, "event_kind", "") == "number" else "boolean")


def marks_of(model: Model) -> list[str]:
    """Return the values that `--missing` named in training."""
    return list(map(str, _noted(model, "missing", [])))


def remember_importances(model: Model, values: np.ndarray, measure: str) -> None:
    """Keep importances that cannot be measured again without the training rows."""
    model.notes_ |= {"importances": values.tolist(), "importance_measure": measure}


def importances_of(model: Model) -> tuple[dict[str, float], str]:
    """Return each column's importance, the largest first, and what the numbers measure."""
    names = model.schema_.names
    values, measure = _noted(model, "importances", []), _noted(model, "importance_measure", "")
    if list(map(type, values)) != [float] * len(names):
        values, measure = model.feature_importances_.tolist(), "share of the impurity removed"
    return dict(sorted(zip(names, values, strict=True), key=lambda pair: -pair[1])), measure


def _noted(model: Model, key: str, default: Any) -> Any:
    value = getattr(model, "notes_", {}).get(key)
    return value if isinstance(value, type(default)) else default


def describe(column: Column) -> str:
    """Name a column's type for people."""
    if column.unit not in ("", FRACTION):
        return "number, 12% read as 0.12" if column.unit == "%" else f"number in {column.unit}"
    words = {"category": "text", "boolean": "yes/no", "datetime": "date", "duration": "time"}
    return words.get(column.kind, column.kind)


def target_name(model: Model) -> str:
    """Return the name of the column that the model predicts, or "" if it does not know."""
    return _noted(model, "target", "")


def offset_name(model: Model) -> str:
    """Return the name of the column that `--offset` named, or ""."""
    return _noted(model, "offset", "")


def target_column(model: Model, name: str) -> Column:
    """Return how to read a regressor's true values."""
    kind = _noted(model, "target_kind", "")
    kind = kind if kind in ("boolean", "duration") else "number"
    return Column(name, kind, unit=_noted(model, "target_unit", ""))


def classes_of(model: Model) -> list[Any] | None:
    """Return a classifier's classes, and None for a regressor."""
    classes = getattr(model, "classes_", None)
    if isinstance(classes, list):
        raise DataError("the command cannot use a classifier with several outputs")
    return as_list(classes)


def as_list(values: np.ndarray | None) -> list[Any] | None:
    if values is None:
        return None
    return list(values) if values.dtype.kind in "Mm" else values.tolist()


def single_tree(model: Model) -> Model | None:
    """Return the one tree that makes the model's predictions, if there is one."""
    return model if hasattr(model, "tree_") else getattr(model, "selected_tree_", None)


def check_abilities(model: Model, *, probabilities: bool, interval: float | None) -> None:
    if probabilities and classes_of(model) is None:
        raise ParameterError("--probabilities needs a classifier, but this model predicts numbers")
    if interval and not hasattr(model, "predict_interval"):
        raise ParameterError("--interval needs a linear regression or a quantile forest")


def take(rows: dict[str, Any], chosen: np.ndarray | slice) -> dict[str, Any]:
    return {name: column[chosen] for name, column in rows.items()}


def batches(model: Model, n_rows: int) -> Iterator[slice]:
    """Cut rows into as many as can be predicted at once, with a number for each row and class."""
    step = max(1, _CELLS_AT_ONCE // len(classes_of(model) or [0]))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def predictions(
    model: Model, X: object, *, probabilities: bool, interval: float | None
) -> dict[str, np.ndarray]:
    """Return the columns of `predict`'s output, by name."""
    predicted = model.predict(X)
    if predicted.ndim == 1:
        columns = {"prediction": predicted}
    else:
        columns = {f"prediction_{i + 1}": column for i, column in enumerate(predicted.T)}
    if probabilities:
        names = [f"probability_{label}" for label in classes_of(model) or ()]
        columns.update(zip(names, model.predict_proba(X).T, strict=True))
    if interval:
        if predicted.ndim > 1:
            raise ParameterError("--interval needs a model with one output")
        columns["lower"], columns["upper"] = model.predict_interval(X, level=interval).T
    return columns

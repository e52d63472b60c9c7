"""What the command needs to know about a trained estimator."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastml._data import Column
from fastml._data.encode import as_numbers
from fastml._data.spelling import fold
from fastml._data.vector import Vector
from fastml._data.words import FRACTION
from fastml._errors import DataError, ParameterError
from fastml._reader.names import counted, listing
from fastml.cli.console import note

_CELLS_AT_ONCE = 1 << 21  # rows times classes
_FAR = 0.5  # beyond a column's range in training, as a share of that range's width
_MOST_COLUMNS_NOTED = 10
IMPURITY = "share of the impurity removed"

# An estimator of any class; what it can do is found from its attributes.
Model = Any


def is_survival(model: Model) -> bool:
    return hasattr(model, "predict_survival_function")


def event_column(model: Model, name: str | None) -> Column:
    """Return how to read a survival forest's events."""
    if not (name := name or noted(model, "event", "")):
        raise ParameterError("the model does not know its event's name; pass --event")
    return Column(name, "number" if noted(model, "event_kind", "") == "number" else "boolean")


def marks_of(model: Model) -> list[str]:
    """Return the values that `--missing` named in training."""
    return list(map(str, noted(model, "missing", [])))


def remember_importances(model: Model, values: np.ndarray, measure: str) -> None:
    """Keep importances that cannot be measured again without the training rows."""
    model.notes_ |= {"importances": values.tolist(), "importance_measure": measure}


def importances_of(model: Model) -> tuple[dict[str, float], str]:
    """Return each column's importance, the largest first, and what the numbers measure."""
    names = model.schema_.names
    values, measure = noted(model, "importances", []), noted(model, "importance_measure", "")
    if list(map(type, values)) != [float] * len(names):
        values, measure = model.feature_importances_.tolist(), IMPURITY
    return dict(sorted(zip(names, values, strict=True), key=lambda pair: -pair[1])), measure


def noted(model: Model, key: str, default: Any) -> Any:
    """Return what `train` kept in the model. Python may have put anything there, or nothing."""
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
    return noted(model, "target", "")


def offset_name(model: Model) -> str:
    """Return the name of the column that `--offset` named, or ""."""
    return noted(model, "offset", "")


def target_column(model: Model, name: str) -> Column:
    """Return how to read a regressor's true values."""
    kind = noted(model, "target_kind", "")
    kind = kind if kind in ("boolean", "duration") else "number"
    return Column(name, kind, unit=noted(model, "target_unit", ""))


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


class Threshold(NamedTuple):
    """Predict the class at this position wherever its probability is at least `level`."""

    at: int
    level: float


def find_threshold(model: Model, given: tuple[str, float] | None) -> Threshold | None:
    """Return what `--threshold` means for this model."""
    if given is None:
        return None
    (name, level), names = given, list(map(str, classes_of(model) or ()))
    if len(names) < 2:
        raise ParameterError("--threshold needs a classifier of two or more classes")
    if not name and len(names) == 2:
        note(f"--threshold is for the class {names[1]}; write CLASS={level:g} to name one")
        return Threshold(1, level)
    found = [at for at, other in enumerate(names) if other == name]
    found = found or [at for at, other in enumerate(names) if name and fold(other) == fold(name)]
    if len(found) != 1:
        raise ParameterError(f"--threshold needs CLASS={level:g}, with one of {listing(names)}")
    return Threshold(found[0], level)


def choose_classes(probabilities: np.ndarray, threshold: Threshold | None) -> np.ndarray:
    """Return each row's likeliest class, apart from one that a threshold decides."""
    if threshold is not None:
        probabilities = probabilities.copy()
        own = probabilities[:, threshold.at]
        own[:] = np.where(own >= threshold.level, np.inf, -np.inf)
    return probabilities.argmax(axis=1)


def predictions(
    model: Model,
    X: object,
    *,
    probabilities: bool,
    interval: float | None,
    threshold: Threshold | None,
) -> dict[str, np.ndarray]:
    """Return the columns of `predict`'s output, by name."""
    shares: Any = model.predict_proba(X) if probabilities or threshold else None
    predicted = model.classes_[choose_classes(shares, threshold)] if threshold else model.predict(X)
    if predicted.ndim == 1:
        columns = {"prediction": predicted}
    else:
        columns = {f"prediction_{i + 1}": column for i, column in enumerate(predicted.T)}
    if probabilities:
        names = [f"probability_{label}" for label in classes_of(model) or ()]
        columns.update(zip(names, shares.T, strict=True))
    if interval:
        if predicted.ndim > 1:
            raise ParameterError("--interval needs a model with one output")
        columns["lower"], columns["upper"] = model.predict_interval(X, level=interval).T
    return columns


class FarValues:
    """Counts the cells that lie far outside their column's range in training, if that is known."""

    def __init__(self, model: Model) -> None:
        ranges = noted(model, "ranges", {})
        self._ranges = {
            column.name: (column.kind, *ends)
            for column in model.schema_.columns
            if column.levels is None
            and type(ends := ranges.get(column.name)) is list
            and list(map(type, ends)) == [float, float]
        }
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, float] = {}

    def add(self, rows: dict[str, Vector]) -> None:
        for name, (_, low, high) in self._ranges.items():
            vector, margin = rows[name], _FAR * high - _FAR * low
            is_plain = vector.data.dtype == np.float64 and vector.mask is None
            values = vector.data if is_plain else as_numbers(vector)  # which would copy them
            is_far = (values < low - margin) | (values > high + margin)
            if count := np.count_nonzero(is_far):
                self._counts[name] += int(count)
                self._examples.setdefault(name, values[is_far.argmax()])

    def report(self) -> None:
        for name, count in self._counts.most_common(_MOST_COLUMNS_NOTED):
            kind, *ends = self._ranges[name]
            example, low, high = (_written(each, kind) for each in (self._examples[name], *ends))
            cells = f"{example} is" if count == 1 else f"{count:,} cells, such as {example}, are"
            note(
                f"{name}: {cells} far outside the training range of {low} to {high}, "
                "where predictions cannot be trusted"
            )
        if (n_more := len(self._counts) - _MOST_COLUMNS_NOTED) > 0:
            note(f"so are values in {counted(n_more, 'more column')}")


def _written(value: float, kind: str) -> str:
    if kind == "datetime" and abs(value) < 2**62:
        return str(np.datetime_as_string(np.datetime64(int(value), "s"), unit="auto"))
    return f"{value:,.12g}" + " s" * (kind == "duration")

"""What the command needs to know about a trained estimator."""

from typing import Any

import numpy as np

from fastml._errors import DataError, ParameterError
from fastml.cli.table.fields import Field

# An estimator of any class; what it can do is found from its attributes.
Model = Any


def remember(model: Model, features: list[Field], target: Field) -> None:
    """Keep in the model what its schema does not: the target's name, and the columns' units."""
    fields = [*features, target]
    model.notes_ = {
        "target": target.name,
        "target_kind": target.kind,
        "units": {field.name: field.unit for field in fields if field.unit},
        "fractions": [field.name for field in fields if field.fraction],
    }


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


def _with_unit(model: Model, field: Field) -> Field:
    return field._replace(
        unit=str(_noted(model, "units", {}).get(field.name, "")),
        fraction=field.name in _noted(model, "fractions", []),
    )


def feature_fields(model: Model) -> list[Field]:
    return [
        _with_unit(model, Field(column.name, column.kind, levels=_as_list(column.levels)))
        for column in model.schema_.columns
    ]


def target_name(model: Model) -> str:
    """Return the name of the column that the model predicts, or "" if it does not know."""
    return _noted(model, "target", "")


def target_field(model: Model) -> Field:
    """Return how to read a regressor's true values."""
    kind = _noted(model, "target_kind", "")
    kind = kind if kind in ("boolean", "duration") else "number"
    return _with_unit(model, Field(target_name(model), kind))


def classes_of(model: Model) -> list[Any] | None:
    """Return a classifier's classes, and None for a regressor."""
    classes = getattr(model, "classes_", None)
    if isinstance(classes, list):
        raise DataError("the command cannot use a classifier with several outputs")
    return _as_list(classes)


def _as_list(values: np.ndarray | None) -> list[Any] | None:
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

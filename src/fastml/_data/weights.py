"""Read sample weights, and turn class weights into weights of rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastml._data.targets import read_numbers
from fastml._data.vector import from_objects
from fastml._errors import DataError, ParameterError
from fastml._parameters import check_real


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Return finite, non-negative float64 weights that are not all zero, or None.

    One number stands for every row. The result may be the user's own array.
    """
    if sample_weight is None:
        return None
    if isinstance(sample_weight, int | float | np.number):
        sample_weight = np.full(n_rows, sample_weight)
    weights = read_numbers(sample_weight, n_rows, "sample_weight")
    if weights.ndim != 1:
        raise DataError(f"sample_weight must be 1-D, but has shape {weights.shape}")
    if weights.min() < 0:
        row = int((weights < 0).argmax())
        raise DataError(f"sample_weight cannot be negative, but is {weights[row]} in row {row}")
    if not weights.any():
        raise DataError("every sample_weight is zero; at least one must be positive")
    return weights


def class_weights(
    class_weight: Any, classes: list[np.ndarray], codes: np.ndarray, weights: np.ndarray | None
) -> np.ndarray | None:
    """Return each row's whole weight: its entry in `weights` times the weight of its classes.

    `class_weight` is None (which returns `weights`), "balanced", a dict from class to weight, or a
    list with a dict for each output. "balanced" gives every class the same total weight.
    """
    if class_weight is None:
        return weights
    if isinstance(class_weight, list | tuple):
        rules = list(class_weight)
    else:
        rules = [class_weight] * (len(classes) if isinstance(class_weight, str) else 1)
    if len(rules) != len(classes):
        raise ParameterError(
            f"y has {len(classes)} output(s), so class_weight must be 'balanced' or a list with "
            "one dict for each"
        )
    result = np.ones(len(codes)) if weights is None else weights.copy()
    for rule, labels, column in zip(rules, classes, codes.T, strict=True):
        if isinstance(rule, str) and rule == "balanced":
            scaled = None if weights is None else weights / weights.max()  # sums cannot overflow
            totals = np.bincount(column, scaled, len(labels))
            share = totals.sum() / np.count_nonzero(totals)
            factors = np.divide(share, totals, out=np.zeros(len(labels)), where=totals > 0)
        elif isinstance(rule, Mapping):
            factors = _given_factors(rule, labels)
        else:
            raise ParameterError(
                f"class_weight must be None, 'balanced' or a dict of weights, not {rule!r}"
            )
        result *= factors.take(column)
    if not result.any():
        raise DataError("class_weight leaves every row with a weight of zero")
    if not np.isfinite(result).all():
        raise DataError("class_weight times sample_weight is too large for float64")
    return result


def _given_factors(rule: Mapping[Any, Any], labels: np.ndarray) -> np.ndarray:
    keys = labels.tolist()
    if labels.dtype.kind in "Mm":  # a date, a Timestamp and a datetime64 are not equal keys
        keys, times = list(labels), from_objects(list(rule), "class_weight").data
        rule = dict(zip(times.astype(labels.dtype), rule.values(), strict=True))
    unweighted = [key for key in keys if key not in rule]
    # A fold may lack a class, so a spare key is a mistake only beside a class with no weight.
    if unweighted and len(keys) - len(unweighted) != len(rule):
        raise ParameterError(
            f"The classes, {unweighted}, are not in class_weight, which has the keys {list(rule)}"
        )
    return np.array([check_real(f"class_weight[{key!r}]", rule.get(key, 1), 0) for key in keys])

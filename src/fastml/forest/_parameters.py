"""Check the parameters of a tree or forest, and resolve them against the training set."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastml._data import read_groups
from fastml._errors import DataError, ParameterError
from fastml._parameters import check_choice, check_integer, check_real
from fastml.forest._bagging import MAX_DRAWS_PER_UNIT, draw_rates, thinned_strata, unit_rates
from fastml.forest._training_set import TrainingSet

# The grower's criteria, as in _kernels/forest/workspace.pxi.
VARIANCE, DEVIANCE, POSITIVE_DEVIANCE = range(3)
_CLASS_CRITERIA = {"gini": VARIANCE, "entropy": DEVIANCE, "log_loss": DEVIANCE}
_NUMBER_CRITERIA = {"squared_error": VARIANCE, "poisson": POSITIVE_DEVIANCE}
_UNLIMITED = 2**62


@dataclass(frozen=True)
class Recipe:
    """How to grow each tree."""

    settings: dict[str, Any]  # the grower's Settings
    monotonic: np.ndarray | None
    gain_unit: float  # of the gains that the grower reports, in the criterion's usual units
    ccp_alpha: float
    is_alone: bool  # whether the tree is the whole model


def make_recipe(model: Any, data: TrainingSet, *, features_per_tree: bool) -> Recipe:
    """`data` holds only rows with weight. `features_per_tree` draws features once for a tree."""
    outputs, n_features = data.outputs, data.schema.n_features
    criteria = _NUMBER_CRITERIA if outputs.classes is None else _CLASS_CRITERIA
    criterion = criteria[check_choice("criterion", model.criterion, criteria)]
    if criterion == POSITIVE_DEVIANCE and (data.targets.min() < 0 or not data.targets.any()):
        raise DataError("criterion='poisson' needs y that is never negative and not all zero")
    scale = data.target_scale()
    gain_unit = {VARIANCE: scale * scale, DEVIANCE: 1 / math.log(2), POSITIVE_DEVIANCE: scale}
    unit = max(gain_unit[criterion] / outputs.n_outputs, 1e-308)

    max_features = _count_features(model.max_features, n_features)
    leaf = _count_rows("min_samples_leaf", model.min_samples_leaf, 1, data.n_rows)
    split = _count_rows("min_samples_split", model.min_samples_split, 2, data.n_rows)
    is_one_label = outputs.classes is not None and outputs.n_outputs == 1
    least_gain = check_real("min_impurity_decrease", model.min_impurity_decrease, 0) / unit
    settings = {
        "criterion": criterion,
        "exact": check_choice("split_search", model.split_search, ("histogram", "exact"))
        == "exact",
        "n_classes": len(outputs.classes[0]) if outputs.classes and is_one_label else 0,
        "n_tree_features": max_features if features_per_tree else n_features,
        "max_features": max_features,
        "max_depth": _limit("max_depth", model.max_depth, 1) or _UNLIMITED,
        "min_samples_split": max(split, 2 * leaf),
        "min_samples_leaf": leaf,
        "max_leaf_nodes": _limit("max_leaf_nodes", model.max_leaf_nodes, 2),
        "min_weight_fraction_leaf": check_real(
            "min_weight_fraction_leaf", model.min_weight_fraction_leaf, 0, 0.5
        ),
        "min_gain": least_gain * (1 - 1e-12),  # a gain that equals the limit passes
        "target_scale": scale,
    }
    monotonic = _read_constraints(model.monotonic_cst, data)
    alpha = check_real("ccp_alpha", model.ccp_alpha, 0)
    return Recipe(settings, monotonic, unit, alpha, not hasattr(model, "n_estimators"))


def _is_fraction(value: Any) -> bool:
    return type(value) is not int and isinstance(value, Real) and not isinstance(value, Integral)


def _limit(name: str, value: Any, minimum: int) -> int:
    return 0 if value is None else min(check_integer(name, value, minimum), _UNLIMITED)


def _count_rows(name: str, value: Any, minimum: int, n_rows: int) -> int:
    if _is_fraction(value):
        return max(minimum, math.ceil(check_real(name, value, 0, 1, exclusive=True) * n_rows))
    return min(check_integer(name, value, minimum), n_rows + 1)


def _count_features(value: Any, n_features: int) -> int:
    if value is None:
        return n_features
    if isinstance(value, str):
        is_root = check_choice("max_features", value, ("sqrt", "log2")) == "sqrt"
        return math.isqrt(n_features) if is_root else max(1, n_features.bit_length() - 1)
    if _is_fraction(value):
        return max(1, int(check_real("max_features", value, 0, 1, exclusive=True) * n_features))
    return min(check_integer("max_features", value, 1), n_features)


def _read_constraints(value: Any, data: TrainingSet) -> np.ndarray | None:
    if value is None:
        return None
    schema = data.schema
    if isinstance(value, Mapping):
        if unknown := set(value) - set(schema.names):
            raise ParameterError(f"monotonic_cst names no column of X: {sorted(map(str, unknown))}")
        value = [value.get(name, 0) for name in schema.names]
    directions = np.asarray(value)
    if directions.shape != (schema.n_features,) or not np.isin(directions, (-1, 0, 1)).all():
        raise ParameterError(
            f"monotonic_cst must give -1, 0 or 1 for each of the {schema.n_features} features"
        )
    if data.outputs.width > 1:
        raise ParameterError("monotonic_cst needs one output, of numbers or of two classes")
    for position in np.flatnonzero((directions != 0) & (schema.level_counts > 0)):
        raise ParameterError(
            f"monotonic_cst cannot order the categories of column {schema.names[position]!r}"
        )
    return directions.astype(np.int8) if directions.any() else None


def plan_samples(
    data: TrainingSet, groups: Any, max_samples: Any, *, bootstrap: bool, is_balanced: bool
) -> tuple[Any, Any, Any]:
    """Return a Bagging's `units`, `strata` and `rates`. `is_balanced` draws classes equally."""
    if not bootstrap and (max_samples is not None or groups is not None or is_balanced):
        raise ParameterError(
            "max_samples, groups and class_weight='balanced_bootstrap' need bootstrap=True"
        )
    if is_balanced and (groups is not None or data.outputs.n_outputs > 1):
        raise ParameterError("class_weight='balanced_bootstrap' needs one output and no groups")
    has_weight = data.has_weight
    kept = slice(None) if has_weight is None else has_weight
    units, sizes = None, [data.n_rows]
    if has_weight is not None or groups is not None or is_balanced:
        units = np.full(data.n_rows, -1, np.int32)
        if groups is not None:
            present, units[kept] = np.unique(
                read_groups(groups, data.n_rows)[0][kept], return_inverse=True
            )
            sizes = [len(present)]
        else:
            strata = data.targets[kept, 0] * is_balanced
            units[kept] = strata.argsort(kind="stable").argsort()
            sizes = np.unique(strata, return_counts=True)[1].tolist()
    if not bootstrap:
        return units, None, None
    weights, rates = data.rows(has_weight).weights, None
    if weights is not None:
        rates = np.empty(len(weights), np.float32)
        labels = data.targets[kept, 0] * is_balanced
        for label in np.unique(labels):
            rates[labels == label] = draw_rates(weights[labels == label])
    drawn = unit_rates(rates, None if units is None else units[kept])
    return units, thinned_strata(sizes, count_draws(sizes, max_samples), drawn), rates


def count_draws(sizes: list[int], max_samples: Any) -> int:
    """Return how many units a tree draws from each stratum, given their sizes."""
    if max_samples is None:
        return min(sizes)
    if _is_fraction(max_samples):
        share = check_real("max_samples", max_samples, 0, MAX_DRAWS_PER_UNIT, exclusive=True)
        return max(int(share * min(sizes)), 1)
    most = MAX_DRAWS_PER_UNIT * min(sizes) * len(sizes)
    return max(check_integer("max_samples", max_samples, 1, most) // len(sizes), 1)

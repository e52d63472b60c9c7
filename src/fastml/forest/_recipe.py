"""Check the parameters of a tree or forest, and turn them into the engine's recipe."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastml._data import Schema, read_groups
from fastml._dispatch import core
from fastml._engine.trees import Outputs, Recipe, TrainingSet
from fastml._engine.trees.bagging import (
    MAX_DRAWS_PER_UNIT,
    Bagging,
    draw_rates,
    thinned_strata,
    unit_rates,
    usual_weight,
)
from fastml._engine.trees.criteria import CLASS_CRITERIA, NUMBER_CRITERIA
from fastml._engine.trees.recipe import UNLIMITED, LeafRule, Splitter
from fastml._errors import ParameterError
from fastml._parameters import check_choice, check_integer, check_real, seed_from
from fastml.forest._model import TreeModel

MAX_TREES = 1_000_000


def make_recipe(
    model: TreeModel, data: TrainingSet, groups: Any, *, bootstrap: bool, n_grown: int = 0
) -> Recipe:
    """Return the recipe of the trees that follow the first `n_grown`."""
    recipe = recipe_for_any_rows(model, data.schema, data.outputs, n_grown)
    max_samples = getattr(model, "max_samples", None)
    is_balanced = class_weight_is(model, "balanced_bootstrap")
    if not bootstrap and (max_samples is not None or groups is not None or is_balanced):
        raise ParameterError(
            "max_samples, groups and class_weight='balanced_bootstrap' need bootstrap=True"
        )
    if is_balanced and (groups is not None or data.outputs.n_outputs > 1):
        raise ParameterError("class_weight='balanced_bootstrap' needs one output and no groups")
    units, sizes = number_units(data, groups, is_balanced)
    sampler = replace(recipe.sampler, n_rows=data.n_rows, units=units)
    if bootstrap:
        rates = _find_rates(data, is_balanced)
        drawn = unit_rates(rates, sampler.kept_units)
        strata = thinned_strata(sizes, count_draws(sizes, max_samples), drawn)
        sampler = replace(sampler, strata=strata, rates=rates)
    return replace(recipe, sampler=sampler)


def recipe_for_any_rows(
    model: TreeModel, schema: Schema, outputs: Outputs, n_grown: int = 0
) -> Recipe:
    """Return a recipe whose sampler does not yet know the rows."""
    n_trees = getattr(model, "n_estimators", 1)
    n_trees = check_integer("n_estimators", n_trees, max(n_grown, 1), MAX_TREES)
    criteria = NUMBER_CRITERIA if outputs.classes is None else CLASS_CRITERIA
    criteria = getattr(model, "_criteria", criteria)
    criterion = criteria[check_choice("criterion", model.criterion, criteria)]
    splitter = Splitter(
        count_features(model.max_features, schema.n_features),
        check_choice("split_search", model.split_search, ("histogram", "exact")) == "exact",
        _read_constraints(model.monotonic_cst, schema, outputs),
        check_choice("splitter", getattr(model, "splitter", "best"), ("best", "random"))
        == "random",
    )
    leaves = LeafRule(
        _limit("max_depth", model.max_depth, 1) or UNLIMITED,
        _rows_or_share("min_samples_split", model.min_samples_split, 2),
        _rows_or_share("min_samples_leaf", model.min_samples_leaf, 1),
        check_real("min_weight_fraction_leaf", model.min_weight_fraction_leaf, 0, 0.5),
        _limit("max_leaf_nodes", model.max_leaf_nodes, 2),
        check_real("min_impurity_decrease", model.min_impurity_decrease, 0),
        check_real("ccp_alpha", model.ccp_alpha, 0),
    )
    sampler = Bagging(
        core.random_integers(seed_from(model.random_state), n_trees)[n_grown:],
        schema.n_features,
        n_rows=0,
        balances_each_sample=class_weight_is(model, "balanced_subsample"),
        drops_levels=hasattr(model, "n_estimators"),
    )
    return Recipe(sampler, splitter, criterion, leaves)


def random_state_of(seed: int) -> int:
    """Return the `random_state` whose first tree has this seed, by undoing a step of SplitMix64."""
    for shift, factor in ((31, 0x94D049BB133111EB), (27, 0xBF58476D1CE4E5B9), (30, 1)):
        seed = (seed ^ seed >> shift ^ seed >> 2 * shift) * pow(factor, -1, 2**64) % 2**64
    return (seed - 0x9E3779B97F4A7C15) % 2**64


def class_weight_is(model: TreeModel, choice: str) -> bool:
    class_weight = getattr(model, "class_weight", None)
    return isinstance(class_weight, str) and class_weight == choice


def _is_fraction(value: Any) -> bool:
    return type(value) is not int and isinstance(value, Real) and not isinstance(value, Integral)


def _limit(name: str, value: Any, minimum: int) -> int:
    return 0 if value is None else min(check_integer(name, value, minimum), UNLIMITED)


def _rows_or_share(name: str, value: Any, minimum: int) -> int | float:
    if _is_fraction(value):
        return check_real(name, value, 0, 1, exclusive=True)
    return check_integer(name, value, minimum)


def count_features(value: Any, n_features: int) -> int:
    if value is None:
        return n_features
    if isinstance(value, str):
        is_root = check_choice("max_features", value, ("sqrt", "log2")) == "sqrt"
        return math.isqrt(n_features) if is_root else max(1, n_features.bit_length() - 1)
    if _is_fraction(value):
        return max(1, int(check_real("max_features", value, 0, 1, exclusive=True) * n_features))
    return min(check_integer("max_features", value, 1), n_features)


def _read_constraints(value: Any, schema: Schema, outputs: Outputs) -> np.ndarray | None:
    if value is None:
        return None
    if isinstance(value, Mapping):
        if unknown := set(value) - set(schema.names):
            raise ParameterError(f"monotonic_cst names no column of X: {sorted(map(str, unknown))}")
        value = [value.get(name, 0) for name in schema.names]
    directions = np.asarray(value)
    if directions.shape != (schema.n_features,) or not np.isin(directions, (-1, 0, 1)).all():
        raise ParameterError(
            f"monotonic_cst must give -1, 0 or 1 for each of the {schema.n_features} features"
        )
    if outputs.width > 1:
        raise ParameterError("monotonic_cst needs one output, of numbers or of two classes")
    for position in np.flatnonzero((directions != 0) & (schema.level_counts > 0)):
        raise ParameterError(
            f"monotonic_cst cannot order the categories of column {schema.names[position]!r}"
        )
    return directions.astype(np.int8) if directions.any() else None


def number_units(
    data: TrainingSet, groups: Any, is_balanced: bool = False
) -> tuple[np.ndarray | None, list[int]]:
    """Return a Bagging's `units`, and the size of each stratum: all, or else each class."""
    has_weight = data.has_weight
    if has_weight is None and groups is None and not is_balanced:
        return None, [data.n_rows]
    kept = slice(None) if has_weight is None else has_weight
    units = np.full(data.n_rows, -1, np.int32)
    if groups is not None:
        codes = read_groups(groups, data.n_rows)[0][kept]
        present, units[kept] = np.unique(codes, return_inverse=True)
        return units, [len(present)]
    strata = data.targets[kept, 0] * is_balanced
    units[kept] = strata.argsort(kind="stable").argsort()
    return units, np.unique(strata, return_counts=True)[1].tolist()


def _find_rates(data: TrainingSet, is_balanced: bool) -> np.ndarray | None:
    """Return a Bagging's `rates`, which compare each row with the others of its stratum."""
    if data.weights is None:
        return None
    kept = data.weights > 0
    weights, strata = data.weights[kept], data.targets[kept, 0] * is_balanced
    if weights.min() == 1:
        return None
    rates = np.empty(len(weights), np.float32)
    for is_member in map(strata.__eq__, np.unique(strata) if is_balanced else [0]):
        rates[is_member] = draw_rates(weights[is_member], usual_weight(weights[is_member]))
    return rates


def count_draws(sizes: list[int], max_samples: Any) -> int:
    """Return how many units a tree draws from each stratum, given their sizes."""
    if max_samples is None:
        return min(sizes)
    if _is_fraction(max_samples):
        share = check_real("max_samples", max_samples, 0, MAX_DRAWS_PER_UNIT, exclusive=True)
        return max(int(share * min(sizes)), 1)
    most = MAX_DRAWS_PER_UNIT * min(sizes) * len(sizes)
    return max(check_integer("max_samples", max_samples, 1, most) // len(sizes), 1)

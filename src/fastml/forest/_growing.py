"""Grow trees on threads: a task is one large tree, or a batch of small ones."""

import math
import threading
from dataclasses import replace

import numpy as np

from fastml._data import class_weights
from fastml._dispatch import core
from fastml._threads import count_threads, progress_bar, row_blocks, run_tasks
from fastml.forest._bagging import Bagging
from fastml.forest._encoding import Encoding
from fastml.forest._parameters import Recipe
from fastml.forest._pruning import prune
from fastml.forest._rare_levels import pool_rare_levels
from fastml.forest._training_set import TrainingSet, scale_weights
from fastml.forest._tree import Tree, split_trees

_SECONDS_PER_TASK = 2e-3


def grow_trees(
    data: TrainingSet,
    encoding: Encoding,
    recipe: Recipe,
    bagging: Bagging,
    n_jobs: int | None,
    *,
    balances_each_sample: bool = False,
    verbose: bool = False,
) -> list[Tree]:
    """Grow a tree for each of the bagging's seeds. `data` holds only its rows with weight."""
    sampler = bagging.make_sampler()
    if bagging.rates is not None:  # the criterion carries what the rates leave of each weight
        assert data.weights is not None
        weights, unit = scale_weights(data.weights / bagging.rates)
        data = replace(data, weights=weights, weight_unit=data.weight_unit * unit)
    targets, row_order = _grower_targets(data)
    rare = pool_rare_levels(data.schema, encoding.ranks, bagging.groups)
    per_thread = threading.local()

    def grow(block: tuple[int, int], cancel: bytearray) -> list[Tree]:
        if not hasattr(per_thread, "grower"):
            per_thread.grower = core.TreeGrower(
                recipe.settings,
                encoding.view,
                encoding.ranks,
                encoding.zero_ranks,
                data.schema.level_counts,
                rare.other_ranks,
                rare.independence,
                rare.dropout.round() if recipe.is_alone else rare.dropout,
                recipe.monotonic,
                targets,
                row_order,
                sampler,
            )
        seeds, weights, unit = bagging.seeds[slice(*block)], data.weights, 1.0
        if balances_each_sample:
            weights, unit = _balance_classes(data, sampler.row_counts(int(seeds[0])))
        arrays = per_thread.grower.grow(seeds, weights, cancel)
        if cancel[0]:
            return []
        tree_units = [(data.weight_unit * unit, recipe.gain_unit)] * len(seeds)
        trees = split_trees(arrays, tree_units, data.schema, data.outputs)
        return [prune(tree, recipe.ccp_alpha) for tree in trees] if recipe.ccp_alpha else trees

    n_trees = len(bagging.seeds)
    depth = min(math.log2(data.n_rows + 1), recipe.settings["max_depth"])
    tree_seconds = data.n_rows * depth * (4 + recipe.settings["max_features"]) * 1e-9
    batch = min(int(_SECONDS_PER_TASK / tree_seconds), math.ceil(n_trees / count_threads(n_jobs)))
    blocks = row_blocks(n_trees, 1 if balances_each_sample else max(batch, 1))
    grown: list[Tree] = []
    with progress_bar(n_trees, "tree", shown=verbose) as advance:

        def collect(trees: list[Tree]) -> None:
            grown.extend(trees)
            advance(len(trees))

        run_tasks(grow, blocks, n_jobs, seconds=n_trees * tree_seconds, on_result=collect)
    return grown


def _grower_targets(data: TrainingSet) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the targets as the grower takes them, and the rows in class order if it needs that."""
    classes = data.outputs.classes
    if classes is None:
        return data.targets, None
    if len(classes) == 1:
        # NumPy sorts integers of up to 16 bits by counting.
        codes = data.targets.ravel().astype(np.min_scalar_type(len(classes[0])))
        return data.targets, codes.argsort(kind="stable").astype(np.int32)
    # Several outputs of classes are a regression on their indicators.
    indicators = np.zeros((data.n_rows, data.outputs.width))
    starts = np.cumsum([0, *map(len, classes[:-1])])
    np.put_along_axis(indicators, data.targets.astype(np.int64) + starts, 1, axis=1)
    return indicators, None


def _balance_classes(data: TrainingSet, counts: np.ndarray) -> tuple[np.ndarray | None, float]:
    """Return weights that give each class the same total in one tree's sample, and their unit."""
    assert data.outputs.classes is not None
    drawn = counts * (1.0 if data.weights is None else data.weights)
    balanced = class_weights("balanced", data.outputs.classes, data.targets.astype(np.int32), drawn)
    assert balanced is not None
    return scale_weights(balanced / np.maximum(counts, 1))

"""Grow the trees of a recipe."""

import math
import threading
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from fastml import _costs
from fastml._data import class_weights
from fastml._dispatch import core
from fastml._engine.trees.criteria import MEAN, MEDIAN
from fastml._engine.trees.encoding import Encoding, encode, list_values
from fastml._engine.trees.ensemble import Ensemble
from fastml._engine.trees.pruning import prune
from fastml._engine.trees.rare_levels import RareLevels, pool_rare_levels
from fastml._engine.trees.recipe import Recipe
from fastml._engine.trees.repeats import find_repeats
from fastml._engine.trees.training_set import TrainingSet, scale_weights
from fastml._engine.trees.tree import Tree, split_trees
from fastml._threads import even_blocks, progress_bar, run_tasks


class Executor(Protocol):
    """Where trees grow. Every executor gives the same trees."""

    def grow_trees(self, data: TrainingSet, recipe: Recipe) -> tuple[list[Tree], int]:
        """Return the trees, and the fingerprint of `data`, which holds only rows with weight."""


def grow(data: TrainingSet, recipe: Recipe, executor: Executor) -> Ensemble:
    """Return the recipe's trees, with equal votes."""
    data = data.rows(data.has_weight)
    recipe.criterion.check(data)
    trees, fingerprint = executor.grow_trees(data, recipe)
    sampler = replace(recipe.sampler, fingerprint=fingerprint)
    return Ensemble(tuple(trees), np.ones(len(trees)), (sampler,))


@dataclass(frozen=True)
class Threads:
    """Grows trees in this process. A task is one large tree, or a batch of small ones."""

    n_jobs: int | None = None
    verbose: bool = False

    def grow_trees(self, data: TrainingSet, recipe: Recipe) -> tuple[list[Tree], int]:
        encoding, rare = self.encode(data, recipe.sampler.groups)
        trees = self.grow_encoded(data, encoding, rare, recipe)
        return trees, data.fingerprint(encoding.fingerprint)

    def encode(self, data: TrainingSet, groups: np.ndarray | None) -> tuple[Encoding, RareLevels]:
        """Do the work on the features that every tree shares."""
        encoding = encode(data.matrix, data.schema.level_counts, self.n_jobs)
        return encoding, pool_rare_levels(data.schema, encoding.ranks, groups)

    def grow_encoded(
        self, data: TrainingSet, encoding: Encoding, rare: RareLevels, recipe: Recipe
    ) -> list[Tree]:
        bagging, splitter, leaves = recipe.sampler, recipe.splitter, recipe.leaves
        if bagging.rates is not None:  # the criterion carries what the rates leave of each weight
            weights, unit = scale_weights(data.weights / bagging.rates)
            data = replace(data, weights=weights, weight_unit=data.weight_unit * unit)
        scale, sampler = data.target_scale(), bagging.make_sampler()
        gain_unit = max(recipe.criterion.gain_unit(scale) / data.outputs.n_outputs, 1e-308)
        criterion, shared = recipe.criterion, self._share(data, encoding, rare, recipe, scale)
        parts = (
            vars(splitter) | {"n_tree_features": bagging.n_tree_features},
            {
                "kind": criterion.kernel,
                "is_quadratic": criterion.is_quadratic,
                "estimate": criterion.estimate,
            },
            leaves.for_kernel(data.n_rows, gain_unit),
        )
        per_thread = threading.local()

        def grow_batch(block: tuple[int, int], cancel: bytearray) -> list[Tree]:
            if not hasattr(per_thread, "grower"):
                per_thread.grower = core.TreeGrower(shared, sampler, *parts, splitter.monotonic)
            seeds, weights, unit = bagging.seeds[slice(*block)], data.weights, 1.0
            if bagging.balances_each_sample:
                weights, unit = _balance_classes(data, sampler.row_counts(int(seeds[0])))
            arrays = per_thread.grower.grow(seeds, weights, cancel)
            if cancel[0]:
                return []
            tree_units = [(data.weight_unit * unit, gain_unit)] * len(seeds)
            trees = split_trees(arrays, tree_units, data.schema, data.outputs)
            if not leaves.ccp_alpha:
                return trees
            has_medians = criterion.estimate == MEDIAN
            return [prune(tree, leaves.ccp_alpha, has_medians=has_medians) for tree in trees]

        n_trees, depth = len(bagging.seeds), min(math.log2(data.n_rows + 1), leaves.max_depth)
        seconds = data.n_rows * depth * (4 + splitter.max_features) * _costs.GROW_STEP
        batch = 1 if bagging.balances_each_sample else int(_costs.BATCH / seconds)
        blocks = even_blocks(n_trees, batch, self.n_jobs)
        grown: list[Tree] = []
        with progress_bar(n_trees, "tree", shown=self.verbose) as advance:

            def collect(trees: list[Tree]) -> None:
                grown.extend(trees)
                advance(len(trees))

            run_tasks(grow_batch, blocks, self.n_jobs, seconds=n_trees * seconds, on_result=collect)
        return grown

    def _share(
        self, data: TrainingSet, encoding: Encoding, rare: RareLevels, recipe: Recipe, scale: float
    ) -> core.GrowerData:
        """Return what every thread's grower reads."""
        targets, n_classes, row_order = _grower_targets(data)
        if recipe.criterion.estimate != MEAN:
            row_order = targets.ravel().argsort(kind="stable").astype(np.int32)
        dropout = rare.dropout if recipe.sampler.drops_levels else rare.dropout.round()
        all_targets, repeats = targets, None
        if _may_merge_rows(recipe, rare, targets, n_classes):
            repeats = find_repeats(encoding.ranks, targets if n_classes else None, row_order)
        if repeats is not None:
            rows = repeats.first_rows
            encoding = replace(encoding, matrix=encoding.matrix[rows], ranks=encoding.ranks[rows])
            targets, row_order = targets[rows], None
        values, first_values = None, None
        if recipe.splitter.is_random:
            values, first_values = list_values(encoding, self.n_jobs)
        return core.GrowerData(
            core.MatrixView(encoding.matrix),
            encoding.ranks,
            encoding.zero_ranks,
            data.schema.level_counts,
            rare.other_ranks,
            rare.independence,
            dropout,
            targets,
            scale,
            n_classes,
            row_order,
            values,
            first_values,
            None if repeats is None else repeats.distinct_rows,
            all_targets,
        )


def _may_merge_rows(recipe: Recipe, rare: RareLevels, targets: np.ndarray, n_classes: int) -> bool:
    """Tell whether sums over repeated rows are all that the search needs of them."""
    criterion, strata = recipe.criterion, recipe.sampler.strata
    return (
        not recipe.splitter.exact  # merging would break its ties in another way
        # A record counts its draws in int32, and a draw of a group brings all of its rows.
        and (strata is None or len(targets) * (strata[:, 1] / strata[:, 0].clip(1)).max() < 2**30)
        and not rare.independence.any()  # the rule for thin levels reads single rows
        and criterion.estimate == MEAN
        and (n_classes > 0 or (criterion.is_quadratic and targets.shape[1] == 1))
    )


def _grower_targets(data: TrainingSet) -> tuple[np.ndarray, int, np.ndarray | None]:
    """Return the grower's targets; and for one label, how many classes and the rows by class."""
    classes = data.outputs.classes
    if classes is None:
        return data.targets, 0, None
    if len(classes) == 1:
        # NumPy sorts integers of up to 16 bits by counting.
        codes = data.targets.ravel().astype(np.min_scalar_type(len(classes[0])))
        return data.targets, len(classes[0]), codes.argsort(kind="stable").astype(np.int32)
    # Several outputs of classes are a regression on their indicators.
    indicators = np.zeros((data.n_rows, data.outputs.width))
    starts = np.cumsum([0, *map(len, classes[:-1])])
    np.put_along_axis(indicators, data.targets.astype(np.int64) + starts, 1, axis=1)
    return indicators, 0, None


def _balance_classes(data: TrainingSet, counts: np.ndarray) -> tuple[np.ndarray | None, float]:
    """Return weights that give each class the same total in one tree's sample, and their unit."""
    assert data.outputs.classes is not None
    drawn = counts * (1.0 if data.weights is None else data.weights)
    balanced = class_weights("balanced", data.outputs.classes, data.targets.astype(np.int32), drawn)
    assert balanced is not None
    return scale_weights(balanced / np.maximum(counts, 1))

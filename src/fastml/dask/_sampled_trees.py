"""Random forests on partitioned data: each tree gathers its own bootstrap sample, and no more."""

from dataclasses import replace
from typing import Any

import numpy as np
from distributed import Future

from fastml._data import Schema
from fastml._engine.trees import (
    Ensemble,
    Outputs,
    Recipe,
    Threads,
    TrainingSet,
    Tree,
    grow,
    read_training_set,
)
from fastml._engine.trees.bagging import MAX_ROWS
from fastml._engine.trees.training_set import scale_weights, weights_of_rows
from fastml._engine.trees.tree_state import trees_from_state, trees_to_state
from fastml._errors import DataError, ParameterError
from fastml._parameters import check_flag
from fastml._threads import progress_bar
from fastml.dask._cluster import Cluster, Worker
from fastml.dask._partitions import Partitions, read_partitions
from fastml.dask._rows import Rows, aligned, join_rows
from fastml.dask._sampling import Sampler, draw_rows, measure_partition, sum_rates, usual_weight
from fastml.forest._forest import wants_out_of_bag_score
from fastml.forest._model import TreeModel, adopt
from fastml.forest._recipe import class_weight_is, count_draws, recipe_for_any_rows
from fastml.forest.random_forest import RandomForest
from fastml.forest.survival import RandomSurvivalForest

# Dask starts to spill at 60% of a worker's memory, and pauses it at 80%.
_MEMORY_SHARE = 0.25
# A drawn row is held in its piece, in the joined sample, and as ranks that are copied once.
_COPIES_OF_ROW = 4
_WORKING_BYTES_PER_ROW = 200  # the grower's records and the tree's nodes
_MOST_TASKS_PER_WAVE = 2000  # unless one tree for each thread takes more


def train_on_samples(cluster: Cluster, model: TreeModel, X: Any, y: Any, weights: Any) -> None:
    """Train a random forest on partitioned data."""
    forest = _check_model(model)
    class_weight = weights_of_rows(getattr(forest, "class_weight", None))
    partitions = read_partitions(
        cluster, forest, (X, y, weights), class_weight=class_weight, for_trees=True
    )
    schema, classes = partitions.survey.schema, partitions.survey.classes
    outputs = Outputs(int(np.prod(partitions.survey.target_shape)), classes or None)
    is_weighted = weights is not None or class_weight is not None
    sampler, capacity = _plan_samples(cluster, forest, partitions, outputs, is_weighted)
    recipe = recipe_for_any_rows(forest, schema, outputs)
    context, seeds = cluster.hold((recipe, schema, outputs)), recipe.sampler.seeds.tolist()
    n_trees = len(seeds)
    trees_per_thread = max(1, capacity // (sampler.n_draws * sampler.sizes.shape[1]))

    trees: list[Tree] = []
    with progress_bar(n_trees, "tree", shown=bool(forest.verbose)) as advance:
        # Trees start in waves, or Dask would draw every sample before it had room for them.
        while len(trees) < n_trees:
            slots = cluster.slots()
            n_rounds = _MOST_TASKS_PER_WAVE // (len(slots) * len(partitions.rows))
            slots *= max(1, min(trees_per_thread, n_rounds))
            futures = [
                _start_tree(cluster, partitions, sampler, context, number, seeds[number], worker)
                for number, worker in zip(range(len(trees), n_trees), slots, strict=False)
            ]
            while futures:
                trees += trees_from_state(futures.pop(0).result(), schema, outputs)
                advance(1)
    adopt(forest, Ensemble(tuple(trees), np.ones(n_trees)))


def _check_model(model: TreeModel) -> RandomForest:
    """Refuse what needs all the rows in one place."""
    if not isinstance(model, RandomForest):
        fault = type(model).__name__
    elif isinstance(model, RandomSurvivalForest):
        fault = "RandomSurvivalForest"
    elif not check_flag("bootstrap", model.bootstrap):
        fault = "bootstrap=False"
    elif wants_out_of_bag_score(model):
        fault = "oob_score"
    elif check_flag("warm_start", model.warm_start):
        fault = "warm_start"
    else:
        return model
    raise ParameterError(f"{fault} cannot be used with partitioned data; pass X in memory")


def _plan_samples(
    cluster: Cluster,
    forest: RandomForest,
    partitions: Partitions,
    outputs: Outputs,
    is_weighted: bool,
) -> tuple[Sampler, int]:
    """Return the sampler, and how many drawn rows each thread has room for."""
    n_strata = 1
    if class_weight_is(forest, "balanced_bootstrap"):
        if outputs.n_outputs > 1:
            raise ParameterError("class_weight='balanced_bootstrap' needs one output")
        n_strata = len(partitions.survey.classes[0])
    found = cluster.gather(cluster.map(measure_partition, partitions.rows, n_strata=n_strata))
    by_partition = [strata for strata, _ in found]
    sizes = np.array([[stratum.size for stratum in strata] for strata in by_partition], np.int64)
    totals = [total for total in sizes.sum(axis=0).tolist() if total]
    if not totals:
        raise DataError("class_weight leaves every row with a weight of zero")
    row_bytes = sum(n_bytes for _, n_bytes in found) // partitions.survey.n_rows
    value_bytes = 16 * outputs.width if outputs.width > 1 else 0  # a leaf's vector, copied once
    cost = _COPIES_OF_ROW * row_bytes + _WORKING_BYTES_PER_ROW + value_bytes
    memory = min(worker.memory_limit // worker.n_threads for worker in cluster.workers())
    capacity = min(int(_MEMORY_SHARE * memory / cost), MAX_ROWS)
    n_draws = count_draws(totals, forest.max_samples)
    if forest.max_samples is None:
        n_draws = max(1, min(n_draws, capacity // len(totals)))
    elif n_draws * len(totals) > MAX_ROWS:
        raise ParameterError(f"max_samples must come to at most {MAX_ROWS:,} rows")
    if not is_weighted:
        return Sampler(sizes, n_draws, sizes, None), capacity
    usual = list(map(usual_weight, zip(*by_partition, strict=True)))
    rates = cluster.gather(cluster.map(sum_rates, partitions.rows, usual_weights=usual))
    return Sampler(sizes, n_draws, np.array(rates), usual), capacity


def _start_tree(
    cluster: Cluster,
    partitions: Partitions,
    sampler: Sampler,
    context: Future,
    number: int,
    seed: int,
    worker: Worker,
) -> Future:
    draws, seeds = sampler.share_out(seed)
    tasks = [
        task for task in zip(partitions.rows, draws.tolist(), seeds, strict=True) if any(task[1])
    ]
    pieces = cluster.map(draw_rows, *zip(*tasks, strict=True), usual_weights=sampler.usual_weights)
    return cluster.submit(grow_tree, context, number, pieces, worker=worker)


def grow_tree(
    context: tuple[Recipe, Schema, Outputs], number: int, pieces: list[Rows]
) -> dict[str, Any]:
    """Grow one tree on all of its sample."""
    (recipe, schema, outputs), (matrix, targets, weights) = context, join_rows(pieces)
    if outputs.classes is None:
        data = read_training_set(schema, matrix, targets, weights, has_classes=False)
    else:
        data = TrainingSet(schema, matrix, outputs, targets, *scale_weights(weights))
    sampler = replace(recipe.sampler, seeds=recipe.sampler.seeds[[number]], n_rows=data.n_rows)
    return trees_to_state(grow(data, aligned(replace(recipe, sampler=sampler)), Threads(1)).trees)

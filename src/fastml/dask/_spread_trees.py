"""Forests on a table in memory: each worker gets the table, and grows ranges of the trees."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from fastml._parameters import seed_from
from fastml._threads import progress_bar
from fastml.dask._cluster import Cluster
from fastml.dask._rows import Rows
from fastml.forest._bagging import Bagging
from fastml.forest._forest import tree_grower
from fastml.forest._model import TreeModel
from fastml.forest._training_set import TrainingSet
from fastml.forest._tree import Tree
from fastml.forest._tree_state import trees_from_state, trees_to_state

_LEAST_TREES_PER_TASK = 8  # since every task encodes the table


@contextmanager
def spreading_trees(cluster: Cluster) -> Iterator[None]:
    """Let a forest's own `train` grow its trees on the cluster; all else stays on this machine."""
    token = tree_grower.set(partial(_grow_on_cluster, cluster))
    try:
        yield
    finally:
        tree_grower.reset(token)


def _grow_on_cluster(
    cluster: Cluster,
    model: TreeModel,
    data: TrainingSet,
    samples: tuple[Any, Any, Any],
    numbers: range,
    *,
    verbose: bool,
) -> tuple[list[Tree], Bagging]:
    if not numbers:
        return model._grow(data, samples, numbers)
    seed, slots = seed_from(model.random_state), cluster.slots()[: len(numbers)]
    rows = cluster.hold(Rows(data.matrix, data.targets, data.weights))
    rest = cluster.hold((replace(data, matrix=None, targets=np.empty(0), weights=None), samples))
    # Each thread gets a task. The rest wait for any worker, which is what makes a cluster grow.
    n_rounds = max(1, len(numbers) // (_LEAST_TREES_PER_TASK * len(slots)))
    n_tasks = n_rounds * len(slots)
    bounds = [task * len(numbers) // n_tasks for task in range(n_tasks + 1)]
    one_thread = replace(model, random_state=seed, n_jobs=1)
    futures = [
        cluster.submit(grow_range, one_thread, rows, rest, numbers[start:stop], worker=worker)
        for (start, stop), worker in zip_longest(pairwise(bounds), slots)
    ]
    trees, seeds = [], []
    with progress_bar(len(numbers), "tree", shown=verbose) as advance:
        for future in futures:
            state, bagging = future.result()
            trees += trees_from_state(state, data.schema, data.outputs)
            seeds.append(bagging.seeds)
            advance(len(bagging.seeds))
    return trees, replace(
        bagging, units=samples[0], strata=samples[1], rates=samples[2], seeds=np.concatenate(seeds)
    )


def grow_range(
    model: TreeModel, rows: Rows, rest: tuple[TrainingSet, Any], numbers: range
) -> tuple[dict[str, Any], Bagging]:
    """Grow these trees. `rest` is the training set less its rows, and the plan of samples."""
    data, samples = replace(rest[0], **rows._asdict()), deepcopy(rest[1])  # a copy is aligned
    trees, bagging = model._grow(data, samples, numbers)
    return trees_to_state(trees), replace(bagging, units=None, rates=None)

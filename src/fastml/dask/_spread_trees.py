"""Forests on a table in memory: each worker gets the table, and grows ranges of the trees."""

from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from fastml._engine.trees import Recipe, Threads, TrainingSet, Tree
from fastml._engine.trees.encoding import Encoding
from fastml._engine.trees.rare_levels import RareLevels
from fastml._engine.trees.tree_state import trees_from_state, trees_to_state
from fastml._threads import progress_bar
from fastml.dask._cluster import Cluster
from fastml.dask._rows import Rows, aligned

_TREES_PER_TASK = 8

# The training set less its rows, and the recipe.
Context = tuple[TrainingSet, Recipe]


@dataclass(frozen=True)
class ClusterExecutor:
    """Grows a recipe's trees on a cluster."""

    cluster: Cluster
    verbose: bool

    def grow_trees(self, data: TrainingSet, recipe: Recipe) -> tuple[list[Tree], int]:
        cluster, n_trees = self.cluster, len(recipe.sampler.seeds)
        if not n_trees:
            return Threads().grow_trees(data, recipe)
        slots = cluster.slots()[:n_trees]
        matrix = data.matrix if isinstance(data.matrix, np.ndarray) else data.matrix.tocsc()
        rows = cluster.hold(Rows(matrix, data.targets, data.weights))
        bare = replace(data, matrix=None, targets=np.empty(0), weights=None)
        context = cluster.hold((bare, recipe))
        encoded = cluster.submit(encode_rows, rows, context, slots[0].n_threads, worker=slots[0])
        # Each thread gets a task. The rest wait for any worker, which is what makes a cluster grow.
        n_tasks = len(slots) * max(1, n_trees // (_TREES_PER_TASK * len(slots)))
        bounds = [task * n_trees // n_tasks for task in range(n_tasks + 1)]
        futures = [
            cluster.submit(grow_range, rows, context, encoded, *numbers, worker=worker)
            for numbers, worker in zip_longest(pairwise(bounds), slots)
        ]
        trees: list[Tree] = []
        with progress_bar(n_trees, "tree", shown=self.verbose) as advance:
            for future in futures:
                state, fingerprint = future.result()
                trees += trees_from_state(state, data.schema, data.outputs)
                advance(len(state["sizes"]))
        return trees, data.fingerprint(fingerprint)


def encode_rows(rows: Rows, context: Context, n_threads: int) -> tuple[Encoding, RareLevels]:
    """Encode the table once for all workers, which have its values already."""
    data, recipe = replace(context[0], **rows._asdict()), context[1]
    encoding, rare = Threads(n_threads).encode(data, recipe.sampler.groups)
    return replace(encoding, matrix=None), rare


def grow_range(
    rows: Rows, context: Context, encoded: tuple[Encoding, RareLevels], start: int, stop: int
) -> tuple[dict[str, Any], int]:
    """Return the state of these trees, and the fingerprint of the matrix."""
    data, recipe = replace(context[0], **rows._asdict()), aligned(context[1])
    encoding, rare = replace(aligned(encoded[0]), matrix=rows.matrix), aligned(encoded[1])
    sampler = replace(recipe.sampler, seeds=recipe.sampler.seeds[start:stop])
    trees = Threads(1).grow_encoded(data, encoding, rare, replace(recipe, sampler=sampler))
    return trees_to_state(trees), encoding.fingerprint

"""A stage: a small forest on the gradients, as large and as shrunken as its out-of-bag rows ask.

A row is out of bag for only some of the trees, so its mean there is noisier than the stage's own.
The variance between the trees measures that noise, and so tells what any number of trees would do.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastml import _costs
from fastml._dispatch import core
from fastml._engine.auto.objective import Objective
from fastml._engine.auto.part import Part
from fastml._engine.trees import Recipe, Threads, TrainingSet, Tree
from fastml._engine.trees.encoding import Encoding
from fastml._engine.trees.leaf_index import find_leaves_by_tree
from fastml._engine.trees.rare_levels import RareLevels
from fastml._threads import even_blocks, run_tasks

_SHRINKAGES = (0.3, 3.0, 30.0, 300.0)  # in rows of average weight and curvature
_MOST_CHOOSING_ROWS = 1 << 14
_STEEPEST = {False: 1.5, True: 6.0}  # multiples of a stage, for numbers and for logits


class Trial(NamedTuple):
    """The loss near zero, per row, as a function of a multiple of the shrunken trees."""

    shrinkage: float
    values: np.ndarray
    slope: float
    curvature: float  # if there were infinitely many trees
    variance: float  # what one tree's noise adds to that
    steepest: float

    def fall(self, n_trees: int) -> float:
        curvature = self.curvature + self.variance / n_trees + 1e-300
        multiple = min(max(self.slope / curvature, 0), self.steepest)
        return multiple * (self.slope - multiple * curvature / 2)


class Stage:
    """Trees are added to it in rounds. `scores` are out of bag."""

    def __init__(
        self,
        data: TrainingSet,
        encoded: tuple[Encoding, RareLevels],
        objective: Objective,
        scores: np.ndarray,
        threads: Threads,
    ) -> None:
        gradients, curvatures = objective.derivatives(scores)
        self.data, self.encoded, self.threads = replace(data, targets=gradients), encoded, threads
        self.is_logit, self.loss = objective.is_logit, objective.loss(scores)
        self.derivatives = np.hstack([gradients, curvatures]) * objective.weights[:, None]
        self.trees: list[Tree] = []
        # For all the trees: the nodes, their sums, and each row's leaf and number of draws.
        self.arrays: tuple[np.ndarray, ...] = ()

    def grow(self, recipe: Recipe, n_first: int, worth_doubling: float) -> Part:
        """Grow the first trees of the recipe, and then as many more as those show to be of use.

        Each further `n_first` trees must remove the share `worth_doubling` of the loss.
        """
        sampler, most = recipe.sampler, len(recipe.sampler.seeds)
        self._add(replace(recipe, sampler=replace(sampler, seeds=sampler.seeds[:n_first])))
        trials = self._try_shrinkages()
        price = worth_doubling * self.loss / n_first
        n_trees = max(
            range(n_first, most + 1, 2),
            key=lambda n: max(trial.fall(n) for trial in trials) - price * n,
        )
        best = max(trials, key=lambda trial: trial.fall(n_trees))
        if n_trees > n_first:
            # Nodes much smaller than the shrinkage would add next to nothing.
            smallest = max(recipe.leaves.min_samples_split, round(best.shrinkage / 2))
            leaves = replace(recipe.leaves, min_samples_split=smallest)
            more = replace(sampler, seeds=sampler.seeds[n_first:n_trees])
            self._add(replace(recipe, sampler=more, leaves=leaves))
            best = max(self._try_shrinkages(), key=lambda trial: trial.fall(n_trees))
        means, variances, counts = self._average(best.values)
        noise = variances * (1 / np.maximum(counts, 1) - 1 / n_trees)
        bagging = replace(sampler, seeds=sampler.seeds[:n_trees])
        return Part(self.trees, best.values / n_trees, means, noise, best.shrinkage, bagging)

    def _add(self, recipe: Recipe) -> None:
        data, n_jobs, width = self.data, self.threads.n_jobs, self.data.outputs.width
        trees = self.threads.grow_encoded(data, *self.encoded, recipe)
        walker = core.Walker(trees, np.ones(len(trees)), width)
        leaves = find_leaves_by_tree(walker, len(trees), data.matrix, n_jobs)
        # Joining plain words is many times quicker than joining records.
        words = np.concatenate([tree.nodes.view(np.uint64) for tree in trees])
        starts = np.cumsum([0, *(tree.node_count for tree in trees)])
        counts, sums = np.empty(leaves.shape, np.uint8), np.zeros((starts[-1], 2 * width))
        sampler, seeds = recipe.sampler.make_sampler(), recipe.sampler.seeds.tolist()

        def sum_tree(at: int, cancel: bytearray) -> None:
            counts[at], own = sampler.row_counts(seeds[at]), sums[starts[at] : starts[at + 1]]
            core.sum_nodes(trees[at].nodes, leaves[at], counts[at], self.derivatives, own)

        seconds = 3 * leaves.size * width * _costs.SUM_VALUE
        run_tasks(sum_tree, range(len(trees)), n_jobs, seconds=seconds)
        added: tuple[np.ndarray, ...] = (words, sums, leaves, counts)
        if self.trees:
            added = tuple(map(np.concatenate, zip(self.arrays, added, strict=True)))
        self.arrays = added
        self.trees += trees
        self.starts = np.cumsum([0, *(tree.node_count for tree in self.trees)])

    def _try_shrinkages(self) -> list[Trial]:
        (words, sums, leaves, counts), n_rows = self.arrays, self.data.n_rows
        nodes, step = words.view(core.NODE), 1 + n_rows // _MOST_CHOOSING_ROWS
        gradients, curvatures = np.hsplit(self.derivatives[::step], 2)
        usual = curvatures.mean() + 1e-300

        def shrink(shrinkage: float, cancel: bytearray) -> Trial:
            values = core.shrink_values(nodes, sums, shrinkage * usual, self.is_logit)
            means, variances, n_trees = core.average_out_of_bag(
                values, self.starts, leaves, counts, 0, n_rows, step
            )
            # Only a row of two trees or more can tell their signal from their noise.
            shares = (n_trees > 1) / max(int(np.sum(n_trees > 1)), 1)
            squares = means * means - variances / np.maximum(n_trees, 1)
            return Trial(
                shrinkage,
                values,
                np.sum(shares * gradients * means),
                max(np.sum(shares * curvatures * squares), 0),
                np.sum(shares * curvatures * variances),
                _STEEPEST[self.is_logit],
            )

        seconds = len(_SHRINKAGES) * (gradients.size * len(leaves) + sums.size) * _costs.SUM_VALUE
        return run_tasks(shrink, _SHRINKAGES, self.threads.n_jobs, seconds=seconds)

    def _average(self, values: np.ndarray) -> list[np.ndarray]:
        (_, _, leaves, counts), n_jobs = self.arrays, self.threads.n_jobs
        blocks = run_tasks(
            lambda rows, _: core.average_out_of_bag(values, self.starts, leaves, counts, *rows, 1),
            even_blocks(self.data.n_rows, 1 << 15, n_jobs),
            n_jobs,
            seconds=leaves.size * values.shape[1] * _costs.SUM_VALUE,
        )
        return list(map(np.concatenate, zip(*blocks, strict=True)))

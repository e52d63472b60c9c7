"""Fit parts to what the earlier ones leave, on held-out predictions, and weigh them together."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastml._dispatch import core
from fastml._engine.auto.additive import fit_start
from fastml._engine.auto.calendar import Calendar
from fastml._engine.auto.objective import Objective
from fastml._engine.auto.part import Part
from fastml._engine.auto.stage import Stage
from fastml._engine.auto.staged import StagedForest, Term
from fastml._engine.linear.losses import class_scores
from fastml._engine.trees import Ensemble, Outputs, Recipe, Threads, TrainingSet
from fastml._engine.trees.bagging import FEW_HEAVY_ROWS, Bagging, cap_heaviest
from fastml._engine.trees.criteria import SquaredError
from fastml._engine.trees.recipe import LeafRule, Splitter
from fastml._errors import DataError
from fastml._scores import r_squared
from fastml._threads import progress_bar

MAX_SCORES = 10**8  # rows × outputs, of which about a dozen arrays are held

_MOST_STAGES = 8
_MOST_SHALLOW_STAGES = 4
_MOST_TREES = 48  # in a stage
# The next stage usually gains a tenth as much of the loss as the last, if it is of the same kind.
_LEAST_SHALLOW_GAIN = 0.25
_LEAST_DEEP_GAIN = 0.04
# Later parts see the residuals of a shorter step, so that they share the work and their errors
# average out.
_START_RATE = 0.6
_STAGE_RATE = 0.75
_LEAST_WEIGHT = 0.05  # of a part that is worth predicting with
_LEAST_EVIDENCE = 6.0  # a likelihood-ratio statistic, on held-out scores; noise gets about 1
_CHEAP_CELLS = 200_000  # rows × features, in a search that is too quick to matter
_MOST_VALUES_PER_TREE = 4_000_000


class Depth(NamedTuple):
    """A kind of stage."""

    max_depth: int
    fewest_in_leaf: int
    sampled_share: float
    first_trees: int  # at 4,000 rows; more rows make each tree steadier, and dearer
    fewest_trees: int
    worth_doubling: float  # see `Stage.grow`


_SHALLOW = Depth(7, 3, 0.5, 14, 8, 0.006)
_DEEP = Depth(40, 1, 0.632, 6, 4, 0.003)


def boost(data: TrainingSet, rows: Bagging, threads: Threads) -> StagedForest:
    """Train on the units of `rows`, from its one seed."""
    data = data.rows(data.has_weight)
    if data.n_rows * data.outputs.width > MAX_SCORES:
        raise DataError(
            f"an auto forest takes at most {MAX_SCORES:,} rows × classes or outputs, and this is "
            f"{data.n_rows:,} × {data.outputs.width:,}; use a random forest"
        )
    objective, calendar = Objective(data), Calendar.learn(data.schema, data.matrix)
    data = replace(data, schema=calendar.schema, matrix=calendar.extend(data.matrix))
    parts, multiples = _fit_parts(data, rows, objective, threads)
    base = np.tile(objective.base, (data.n_rows, 1))
    multiples = objective.weigh(base, parts, multiples)[0]
    multiples[multiples < _LEAST_WEIGHT] = 0
    scores = base + np.einsum("m,mik", multiples, [part.held_out for part in parts])
    evidence = _count_independent(rows, objective) * objective.deviance_removed(base, scores)
    if evidence < _LEAST_EVIDENCE:
        multiples[:], scores = 0, base
    noise = np.einsum("m,mik", multiples**2, [part.noise for part in parts])

    kept = [pair for pair in zip(parts, multiples.tolist(), strict=True) if pair[1] > 0]
    kept = kept or [(_as_stump(parts[-1]), 0.0)]
    # An ensemble is a mean, so every tree carries the base, and its values times their number.
    n_trees = sum(len(part.trees) for part, _ in kept)
    shifts = objective.origin + objective.unit * objective.base
    trees = [
        tree
        for part, multiple in kept
        for tree in part.finished_trees(objective.unit * (multiple * n_trees), shifts)
    ]
    terms = [Term(len(part.trees), weight, part.shrinkage, part.bagging) for part, weight in kept]
    return StagedForest(
        calendar,
        Ensemble(tuple(trees), np.ones(n_trees)),
        data.outputs,
        tuple(terms),
        replace(parts[-1].bagging or rows, seeds=rows.seeds),
        _estimate_score(data, objective, scores, noise),
    )


def _fit_parts(
    data: TrainingSet, rows: Bagging, objective: Objective, threads: Threads
) -> tuple[list[Part], np.ndarray]:
    """Return the parts, of which the last is a stage, and the multiples that were taken of them."""
    quiet = replace(threads, verbose=False)
    encoded = quiet.encode(data, rows.groups)
    rows = replace(rows, fingerprint=data.fingerprint(encoded[0].fingerprint))
    data = replace(data, outputs=Outputs(len(objective.base)))
    start_seed, *seeds = core.random_integers(int(rows.seeds[0]), 1 + _MOST_STAGES).tolist()
    scores, parts, multiples = np.tile(objective.base, (data.n_rows, 1)), [], []

    def take(part: Part, rate: float) -> float:
        (multiple,), gain = objective.weigh(scores, [part], np.ones(1))
        scores[:] += rate * multiple * part.held_out
        parts.append(part)
        multiples.append(rate * multiple)
        return gain

    units = np.arange(data.n_rows) if rows.kept_units is None else rows.kept_units
    if start := fit_start(data, objective, units, start_seed, threads.n_jobs):
        take(start, _START_RATE)
    with progress_bar(_MOST_STAGES, "stage", shown=threads.verbose) as advance:
        depth = _SHALLOW
        for number, seed in enumerate(seeds, 1):
            stage = Stage(data, encoded, objective, scores, quiet)
            recipe, n_first = _plan_stage(data, rows, seed, depth)
            gain = take(stage.grow(recipe, n_first, depth.worth_doubling), _STAGE_RATE)
            advance(1)
            if depth is _DEEP and gain < _LEAST_DEEP_GAIN:
                break
            if gain < _LEAST_SHALLOW_GAIN or number == _MOST_SHALLOW_STAGES:
                depth = _DEEP
    return parts, np.array(multiples)


def _plan_stage(data: TrainingSet, rows: Bagging, seed: int, depth: Depth) -> tuple[Recipe, int]:
    """Return the recipe of the most trees that a stage may have, and how many to start with."""
    n_rows, n_features = data.n_rows, data.schema.n_features
    n_first = min(max(depth.first_trees * (4000 / n_rows) ** 0.3, depth.fewest_trees), 24)
    # Up to eight features cost little more than one, as they are searched together.
    affordable = max(4 * math.sqrt(n_features), _CHEAP_CELLS / n_rows)
    n_tried = max(min(0.4 * n_features, affordable), min(0.75 * n_features, 8))
    leaf = max(min(depth.fewest_in_leaf, n_rows // 10), 1)
    leaf = max(leaf, n_rows * data.outputs.width // _MOST_VALUES_PER_TREE)
    sampler = replace(
        rows,
        seeds=core.random_integers(seed, _MOST_TREES),
        n_tree_features=n_features,
        strata=np.array([[rows.n_units, math.ceil(depth.sampled_share * rows.n_units)]], np.int64),
    )
    leaves = LeafRule(depth.max_depth, min_samples_leaf=leaf)
    recipe = Recipe(sampler, Splitter(math.ceil(n_tried - 0.25)), SquaredError(), leaves)
    return recipe, 2 * round(n_first / 2)


def _estimate_score(
    data: TrainingSet, objective: Objective, scores: np.ndarray, noise: np.ndarray
) -> float:
    """Return R² or accuracy on new rows, from held-out scores that have this extra variance."""
    if not objective.is_logit:
        score = r_squared(data.targets, objective.origin + objective.unit * scores, None)
        return score + min(float(noise.mean()), (1 - score) / 2)

    def accuracy(scores: np.ndarray) -> float:
        return float(np.mean(class_scores(scores).argmax(axis=1) == data.targets[:, 0]))

    # Simulation-extrapolation: the noise cost about as much as the same again would.
    random, score = np.random.Generator(np.random.PCG64(0)), accuracy(scores)
    deviations, n_draws = np.sqrt(np.maximum(noise, 0)), min(1 + 20_000 // len(scores), 20)
    draws = (scores + deviations * random.standard_normal(scores.shape) for _ in range(n_draws))
    cost = score - sum(map(accuracy, draws)) / n_draws
    return score + min(max(cost, 0), (1 - score) / 2)


def _count_independent(rows: Bagging, objective: Objective) -> float:
    """Return how many independent rows of equal weight the table is worth."""
    weights = objective.weights
    weights = weights if rows.groups is None else np.bincount(rows.groups, weights)
    weights = cap_heaviest(weights, FEW_HEAVY_ROWS)
    return float(weights.sum() ** 2 / np.sum(weights * weights))


def _as_stump(stage: Part) -> Part:
    """Return one tree of one leaf, for a model that only gives the base."""
    tree = stage.trees[0]
    leaf = replace(
        tree,
        nodes=np.array([(0.0, -1, 0)], core.NODE),
        leaf_weights=np.ones(1),
        split_gains=tree.split_gains[:0],
        category_words=tree.category_words[:0],
    )
    return Part([leaf], 0 * stage.values[:1], stage.held_out, stage.noise, 0.0)

"""Breiman's permutation importance, on each tree's out-of-bag rows."""

import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastml._data import read_weights
from fastml._dispatch import core
from fastml._errors import DataError, ParameterError
from fastml._parameters import check_integer, seed_from
from fastml.explain._shared import check_model, run_with_progress
from fastml.forest._averaging import SECONDS_PER_WALK, view_rows
from fastml.forest._bagging import MAX_ROWS
from fastml.forest._encoding import encode
from fastml.forest._training_set import TrainingSet, read_training_set, scale_weights

MAX_REPEATS = 10_000


@dataclass(frozen=True, eq=False)
class PermutationImportance:
    """How much a tree's error grows, on average, when a column is permuted.

    Attributes
    ----------
    importances : ndarray of shape (n_features, n_repeats)
    importances_mean, importances_std : ndarray of shape (n_features,)
        The mean and the standard deviation over the repeats.
    feature_names : list of str
    measure : str
        What the numbers are.
    """

    importances: np.ndarray
    importances_mean: np.ndarray
    importances_std: np.ndarray
    feature_names: list[str]
    measure: str

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


def oob_permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    n_repeats: int = 5,
    max_samples: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    verbose: bool | None = None,
) -> PermutationImportance:
    """Measure how much each tree's error grows when a column is permuted among rows it never saw.

    The error is the mean squared error or the share misclassified. It is averaged over the
    outputs, and over the trees by their votes.

    Parameters
    ----------
    model : forest
        A trained forest whose trees drew bootstrap samples. Its `n_jobs` is used.
    X, y : table and array-like
        The training data, in the same order. Anything else is refused.
    n_repeats : int
        How often each column is permuted for each tree.
    max_samples : int, optional
        The most out-of-bag rows to use for each tree, drawn at random; by default, all.
    random_state : int, RandomState or Generator, optional
        The same value gives the same result, at any `n_jobs`.
    sample_weight : array-like of shape (n_rows,), optional
        How much each row's error counts. Rows that had no weight in training never count.
    verbose : bool, optional
        Show a progress bar on standard error; by default, only on long runs.
    """
    check_model(model, "oob_permutation_importance", needs_trees=True)
    n_repeats = check_integer("n_repeats", n_repeats, 1, MAX_REPEATS)
    most_rows = MAX_ROWS if max_samples is None else check_integer("max_samples", max_samples, 2)
    ensemble, n_features = model.ensemble, model.n_features_in_
    seeds = core.random_integers(seed_from(random_state), len(ensemble.trees)).tolist()
    data, units = _read_training_rows(model, X, y, sample_weight)
    samples = [(bagging, seed) for bagging in ensemble.baggings for seed in bagging.seeds.tolist()]
    # Rows are fetched in random order, which is quick only if each is in one piece.
    is_dense = isinstance(data.matrix, np.ndarray)
    view = view_rows(np.ascontiguousarray(data.matrix) if is_dense else data.matrix)
    scale, walker, per_thread = data.target_scale(), ensemble.full_walker, threading.local()
    sums, total_votes = np.zeros((n_repeats, n_features)), 0.0

    def permute(tree: int, cancel: bytearray) -> tuple[np.ndarray, float] | None:
        bagging, seed = samples[tree]
        is_out = bagging.unit_counts(seed) == 0
        rows = np.flatnonzero(is_out if units is None else is_out[units]).astype(np.int32)
        if len(rows) > most_rows:
            rows = np.random.default_rng(seeds[tree]).choice(rows, most_rows, replace=False)
        weight = len(rows) if data.weights is None else data.weights[rows].sum()
        if len(rows) < 2 or not weight:
            return None
        if not hasattr(per_thread, "uses"):
            per_thread.uses = np.zeros(n_features, np.int32)
        depth, _ = core.measure_paths(ensemble.trees[tree].nodes, per_thread.uses)
        class_ends = ensemble.outputs.class_ends
        permuter = core.Permuter(
            walker, tree, depth, view, data.targets, class_ends, 1 / scale, data.weights
        )
        shifts = core.plan_permutations(seeds[tree], rows, n_repeats)
        increases = permuter.sum_increases(np.tile(rows, 2), shifts, cancel)
        return increases * (ensemble.votes[tree] / weight), ensemble.votes[tree]

    def add(result: tuple[np.ndarray, float] | None) -> None:
        nonlocal sums, total_votes
        if result is not None:
            sums += result[0]
            total_votes += result[1]

    trees = np.flatnonzero(ensemble.votes).tolist()
    seconds = len(trees) * data.n_rows * n_repeats * (4 + n_features / 30) * SECONDS_PER_WALK
    run_with_progress(permute, trees, model.n_jobs, seconds=seconds, verbose=verbose, on_result=add)
    if not total_votes:
        raise DataError("no tree has two out-of-bag rows to permute; train on more rows or trees")
    means = sums.T / total_votes
    with np.errstate(over="ignore"):
        figures = [each * scale * scale for each in (means, means.mean(axis=1), means.std(axis=1))]
    error = "mean squared error" if ensemble.outputs.classes is None else "share misclassified"
    importances, mean, deviation = figures
    names = model.schema_.names
    return PermutationImportance(importances, mean, deviation, names, f"increase in {error}")


def _read_training_rows(
    model: Any, X: Any, y: Any, sample_weight: Any
) -> tuple[TrainingSet, np.ndarray | None]:
    """Return the rows that took part in training, and their units; refuse any other data."""
    baggings, outputs = model.ensemble.baggings, model.ensemble.outputs
    if not baggings or any(bagging.strata is None for bagging in baggings):
        raise ParameterError(
            "out-of-bag importance needs a forest trained with bootstrap=True; "
            f"this {type(model).__name__} has no out-of-bag rows"
        )
    first, *later = baggings
    if not all(map(first.same_rows_as, later)):
        raise DataError("out-of-bag importance needs every tree to be trained on the same rows")
    refusal = "X and y must be the data that the model was trained on, in the same order"
    matrix = model._read(X)
    if matrix.shape[0] != first.n_rows:
        raise DataError(f"{refusal}: it had {first.n_rows:,} rows, and X has {matrix.shape[0]:,}")
    data = read_training_set(model.schema_, matrix, y, has_classes=outputs.classes is not None)
    if not data.outputs.matches(outputs):
        raise DataError(f"{refusal}: y has other classes or outputs")
    weights, units = scale_weights(read_weights(sample_weight, first.n_rows))[0], first.units
    if units is not None and units.min() < 0:
        kept = units >= 0
        data, units = data.rows(kept), units[kept]
        weights = None if weights is None else weights[kept]
    encoding = encode(data.matrix, model.schema_.level_counts, model.n_jobs)
    if data.fingerprint(encoding.fingerprint) != first.fingerprint:
        raise DataError(f"{refusal}: some values differ")
    return replace(data, weights=weights), units

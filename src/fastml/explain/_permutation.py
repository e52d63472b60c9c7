"""Permutation importance, on each tree's out-of-bag rows.

Permuting a column raises the squared error by twice the fall in the covariance of the target with
the prediction, and by any change in the predictions' own mean and spread. That change has nothing
to do with the target, and is large for correlated columns, so by default it is left out.

Permuting a correlated column also sends rows to the odd corners of a tree, whose leaves have fitted
noise and lost the other columns' effects. So the covariance uses honest leaves: half of the
out-of-bag rows estimate their values afresh, and the other half are permuted.
"""

import threading
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastml import _costs
from fastml._data import Matrix, Schema, read_weights
from fastml._dispatch import core
from fastml._display import ROWS_SHOWN, Table
from fastml._engine.trees import Ensemble, Outputs
from fastml._engine.trees.averaging import view_rows
from fastml._engine.trees.bagging import MAX_ROWS, Bagging, in_bag_bits
from fastml._engine.trees.encoding import encode
from fastml._engine.trees.survival import log_rank_scores, read_outcomes
from fastml._engine.trees.training_set import TrainingSet, read_training_set, scale_weights
from fastml._errors import DataError, ParameterError
from fastml._estimator import read_rows
from fastml._parameters import check_choice, check_integer, seed_from
from fastml.explain._shared import check_model, run_with_progress
from fastml.explain._significance import MAX_BATCHES, assign_batches, benjamini_hochberg, p_values
from fastml.explain._tables import Displayed
from fastml.forest.auto import AutoForest
from fastml.forest.survival import RandomSurvivalForest

MAX_REPEATS = 10_000
_LEAST_VARIANCE = 1e-290  # dividing by less could overflow


@dataclass(frozen=True, eq=False, repr=False)
class PermutationImportance(Displayed):
    """How much worse a tree predicts, on average, when a column is permuted.

    Attributes
    ----------
    importances : ndarray of shape (n_features, n_repeats)
    importances_mean, importances_std : ndarray of shape (n_features,)
        The mean and the standard deviation over the repeats.
    feature_names : list of str
    measure : str
        What the numbers are.
    p_values, adjusted_p_values : ndarray of shape (n_features,), or None
        The chance of so steady an importance in a column that is independent of the target; and
        the same after Benjamini and Hochberg's adjustment for the number of columns. They are None
        with `measure="error"` and for an auto forest, where such a column need not score zero.
    """

    importances: np.ndarray
    importances_mean: np.ndarray
    importances_std: np.ndarray
    feature_names: list[str]
    measure: str
    p_values: np.ndarray | None = None
    adjusted_p_values: np.ndarray | None = None

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def to_frame(self) -> Any:
        """Return a pandas frame with a row for each column, the most important first."""
        import pandas as pd

        order, figures = self._ranked()
        return pd.DataFrame(figures, pd.Index(self.feature_names, name="column")).iloc[order]

    def _ranked(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        figures = {"importance": self.importances_mean, "std": self.importances_std}
        if self.p_values is not None and self.adjusted_p_values is not None:
            figures |= {"p_value": self.p_values, "adjusted_p_value": self.adjusted_p_values}
        return np.argsort(-self.importances_mean, kind="stable"), figures

    def _table(self) -> tuple[str, Table]:
        order, figures = self._ranked()
        shown = order[:ROWS_SHOWN]
        rows = [[self.feature_names[at], *(each[at] for each in figures.values())] for at in shown]
        table = Table(["column", *figures], rows, len(order), self.importances_mean[shown].tolist())
        return f"Permutation importance: {self.measure}", table


def oob_permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    measure: str = "covariance",
    n_repeats: int = 5,
    max_samples: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    verbose: bool | None = None,
) -> PermutationImportance:
    """Measure how much worse each tree predicts when a column is permuted among rows it never saw.

    The result is averaged over the outputs, and over the trees by their votes.

    Parameters
    ----------
    model : forest
        A trained auto forest, or a forest whose trees drew bootstrap samples. Its `n_jobs` is used.
    X, y : table and array-like
        The training data, in the same order. Anything else is refused.
    measure : "covariance" or "error"
        "covariance" is the fall in the covariance of the target with the prediction: doubled for
        numbers, and summed over classes. Half of the rows give the leaves their values for this,
        and the rest are permuted. "error" is Breiman's increase in the mean squared error or the
        share misclassified, which overrates correlated noise and overlooks rare classes.
    n_repeats : int
        How often each column is permuted for each tree.
    max_samples : int, optional
        The most out-of-bag rows to permute for each tree, drawn at random; by default, all.
    random_state : int, RandomState or Generator, optional
        The same value gives the same result, at any `n_jobs`.
    sample_weight : array-like of shape (n_rows,), optional
        How much each row counts. Rows that had no weight in training never count.
    verbose : bool, optional
        Show a progress bar on standard error; by default, only on long runs.
    """
    is_staged = isinstance(model, AutoForest)
    model = check_model(model, "oob_permutation_importance", needs_trees=not is_staged)
    if check_choice("measure", measure, ("covariance", "error")) == "error" and is_staged:
        raise ParameterError(
            "measure='error' judges each tree alone, but an auto forest's trees only predict "
            "together; use the default"
        )
    if measure == "error" and isinstance(model, RandomSurvivalForest):
        raise ParameterError("measure='error' does not apply to censored times; use the default")
    n_repeats = check_integer("n_repeats", n_repeats, 1, MAX_REPEATS)
    most_rows = MAX_ROWS if max_samples is None else check_integer("max_samples", max_samples, 2)
    job = (_plan_staged if is_staged else _plan_forest)(model, X, y, sample_weight)
    ensemble, data = job.ensemble, job.data
    seeds = core.random_integers(seed_from(random_state), len(ensemble.trees)).tolist()
    factors = _output_factors(data) if measure == "covariance" else None
    if is_staged and factors is not None and model.is_classifier:
        factors = np.full(len(factors), 2.0 if len(factors) == 1 else 1.0)  # as for shares
    means, by_batch = _permute(job, factors, seeds, n_repeats, most_rows, model.n_jobs, verbose)
    means, scale = model.staged_forest.calendar.credit(means) if is_staged else means, job.scale
    with np.errstate(over="ignore"):
        figures = [each * scale * scale for each in (means, means.mean(axis=1), means.std(axis=1))]
    error = "share misclassified" if model.is_classifier else "mean squared error"
    meaning = f"increase in {error}" if factors is None else "fall in covariance with the target"
    importances, mean, deviation = figures
    result = PermutationImportance(importances, mean, deviation, model.schema_.names, meaning)
    if by_batch is None:
        return result
    found = p_values(by_batch)
    return replace(result, p_values=found, adjusted_p_values=benjamini_hochberg(found))


class _Job(NamedTuple):
    """Trees, and the training rows that have weight."""

    ensemble: Ensemble
    data: TrainingSet
    units: np.ndarray | None
    in_bag: np.ndarray  # a row of bits for each tree
    n_units: int
    # A stage's leaves hold what the other stages left, which the target alone cannot estimate.
    has_honest_leaves: bool

    @property
    def scale(self) -> float:
        return self.data.target_scale()


class _TreeResult(NamedTuple):
    vote: float
    increases: np.ndarray  # repeats × all features
    features: np.ndarray  # those that the tree uses
    by_batch: np.ndarray  # a row for each of those


def _plan_forest(model: Any, X: Any, y: Any, sample_weight: Any) -> _Job:
    ensemble, baggings = model.ensemble, model.ensemble.baggings
    if not baggings or any(bagging.strata is None for bagging in baggings):
        raise ParameterError(
            "out-of-bag importance needs a forest trained with bootstrap=True; "
            f"this {type(model).__name__} has no out-of-bag rows"
        )
    first, *later = baggings
    if not all(map(first.same_rows_as, later)):
        raise DataError("out-of-bag importance needs every tree to be trained on the same rows")
    matrix, is_censored = read_rows(model, X), isinstance(model, RandomSurvivalForest)
    if is_censored:
        y = model.timeline.targets(*read_outcomes(y, matrix.shape[0]))
    given = (matrix, y, sample_weight)
    data = _check_training_rows(ensemble.schema, ensemble.outputs, first, *given, model.n_jobs)
    if is_censored:
        data = replace(data, targets=log_rank_scores(data.targets, data.weights))
    in_bag = in_bag_bits(baggings, model.n_jobs)
    return _Job(ensemble, data, first.kept_units, in_bag, first.n_units, True)


def _plan_staged(model: Any, X: Any, y: Any, sample_weight: Any) -> _Job:
    forest, n_jobs = model.staged_forest, model.n_jobs
    rows, ensemble, classes = forest.rows, forest.ensemble, forest.outputs.classes
    given = (forest.calendar.extend(read_rows(model, X)), y, sample_weight)
    data = _check_training_rows(ensemble.schema, forest.outputs, rows, *given, n_jobs)
    if classes is not None:  # each logit goes with its class's indicator
        indicators = data.targets == np.arange(len(classes[0]))[-ensemble.outputs.width :]
        data = replace(data, outputs=ensemble.outputs, targets=indicators.astype(np.float64))
    # The additive start has no sample, and so few terms that it is judged on all the rows.
    nothing = np.zeros((1, (rows.n_units + 7) // 8), np.uint8)
    in_bag = [
        in_bag_bits([term.bagging], n_jobs) if term.bagging else nothing.repeat(term.n_trees, 0)
        for term in forest.terms
    ]
    return _Job(ensemble, data, rows.kept_units, np.concatenate(in_bag), rows.n_units, False)


def _permute(
    job: _Job,
    factors: np.ndarray | None,
    seeds: list[int],
    n_repeats: int,
    most_rows: int,
    n_jobs: int | None,
    verbose: bool | None,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return features × repeats mean increases, in units of the job's scale squared.

    With honest leaves, also return their sums by feature and batch of rows.
    """
    ensemble, data, units, weights = job.ensemble, job.data, job.units, job.data.weights
    # Rows are fetched in random order, which is quick only if each is in one piece.
    is_dense, n_features = isinstance(data.matrix, np.ndarray), ensemble.schema.n_features
    view = view_rows(np.ascontiguousarray(data.matrix) if is_dense else data.matrix)
    targets = core.Targets(data.targets, ensemble.outputs.class_ends, 1 / job.scale)
    walker, per_thread = ensemble.full_walker, threading.local()
    sums, total_votes = np.zeros((n_repeats, n_features)), 0.0
    is_honest = factors is not None and job.has_honest_leaves
    batches = assign_batches(job.n_units, units, seeds[0])
    n_batches = min(job.n_units, MAX_BATCHES) if is_honest else 0
    by_batch = np.zeros((n_features, n_batches))

    def find_rows(is_chosen: np.ndarray) -> np.ndarray:
        return np.flatnonzero(is_chosen if units is None else is_chosen[units]).astype(np.int32)

    def permute(tree: int, cancel: bytearray) -> _TreeResult | None:
        random, nodes = np.random.default_rng(seeds[tree]), ensemble.trees[tree].nodes
        is_out = np.unpackbits(job.in_bag[tree], count=job.n_units, bitorder="little") == 0
        if not is_honest:
            estimating, rows = None, find_rows(is_out)
        else:
            estimating, rows = map(find_rows, _halve(is_out, random))
            estimating = estimating if weights is None else estimating[weights[estimating] > 0]
            if not len(estimating):
                return None
        if len(rows) > most_rows:
            rows = random.choice(rows, most_rows, replace=False)
        weight = len(rows) if weights is None else weights[rows].sum()
        if len(rows) < 2 or not weight:
            return None
        if not hasattr(per_thread, "uses"):
            per_thread.uses = np.zeros(n_features, np.int32)
        depth, _ = core.measure_paths(nodes, per_thread.uses)
        permuter = core.Permuter(walker, tree, depth, view, targets, weights)
        if factors is not None:
            permuter.use_covariance(estimating, len(nodes), _mean_targets(data, rows), factors)
        used = np.unique(nodes["feature"])[1:]  # a leaf's is -1
        own_sums = np.zeros((len(used), n_batches))
        if own_sums.size:
            first_cells = np.empty(n_features, np.int64)
            first_cells[used] = np.arange(len(used)) * n_batches
            permuter.sum_by_batch(batches, first_cells, own_sums)
        shifts = core.plan_permutations(seeds[tree], rows, n_repeats)
        increases = permuter.sum_increases(np.tile(rows, 2), shifts, cancel)
        vote = ensemble.votes[tree]
        return _TreeResult(vote, increases * (vote / weight), used, own_sums * (vote / weight))

    def add(result: _TreeResult | None) -> None:
        nonlocal sums, total_votes
        if result is not None:
            sums += result.increases
            total_votes += result.vote
            by_batch[result.features] += result.by_batch

    trees = np.flatnonzero(ensemble.votes).tolist()
    seconds = len(trees) * data.n_rows * n_repeats * (4 + n_features / 30) * _costs.WALK
    run_with_progress(permute, trees, n_jobs, seconds=seconds, verbose=verbose, on_result=add)
    if not total_votes:
        raise DataError("no tree has two out-of-bag rows to permute; train on more rows or trees")
    return sums.T / total_votes, by_batch if is_honest else None


def _halve(is_out: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Share the marked units out at random. A group stays whole, or it would predict itself."""
    units, is_first = np.flatnonzero(is_out), np.zeros(len(is_out), bool)
    is_first[random.choice(units, len(units) // 2, replace=False, shuffle=False)] = True
    return is_first, is_out & ~is_first


def _mean_targets(data: TrainingSet, rows: np.ndarray) -> np.ndarray:
    """Return the values of a leaf that held these rows: means, or shares of classes."""
    targets, outputs = data.targets[rows], data.outputs
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    if outputs.classes is None or outputs.width == 1:
        # Counted from one of the values, so that the mean of a constant is exact.
        first = targets[weights.argmax()]
        return first + np.average(targets - first, axis=0, weights=weights)
    totals = [
        np.bincount(codes, weights, len(labels))
        for codes, labels in zip(targets.T.astype(np.intp), outputs.classes, strict=True)
    ]
    return np.concatenate(totals) / weights.sum()


def _output_factors(data: TrainingSet) -> np.ndarray:
    """Return what each output's covariance counts for, so that none drowns out the others."""
    outputs, means = data.outputs, _mean_targets(data, np.arange(data.n_rows))
    if outputs.class_ends is None or outputs.width == 1:
        deviations = (data.targets - means) / data.target_scale()
        multiple, variances = 2, np.average(deviations**2, axis=0, weights=data.weights)
    else:
        by_output = np.split(means * (1 - means), outputs.class_ends[:-1])
        multiple, variances = 1, np.array([part.sum() for part in by_output])
    varies = variances > _LEAST_VARIANCE
    ratios = np.divide(variances.mean(), variances, out=np.zeros(len(varies)), where=varies)
    return multiple * ratios / outputs.n_outputs


def _check_training_rows(
    schema: Schema,
    outputs: Outputs,
    bagging: Bagging,
    matrix: Matrix,
    y: Any,
    sample_weight: Any,
    n_jobs: int | None,
) -> TrainingSet:
    """Return the rows that took part in training; refuse any other data."""
    refusal = "X and y must be the data that the model was trained on, in the same order"
    if matrix.shape[0] != bagging.n_rows:
        raise DataError(f"{refusal}: it had {bagging.n_rows:,} rows, and X has {matrix.shape[0]:,}")
    data = read_training_set(schema, matrix, y, has_classes=outputs.classes is not None)
    if not data.outputs.matches(outputs):
        raise DataError(f"{refusal}: y has other classes or outputs")
    weights = scale_weights(read_weights(sample_weight, bagging.n_rows))[0]
    if bagging.units is not None and bagging.units.min() < 0:
        kept = bagging.units >= 0
        data, weights = data.rows(kept), None if weights is None else weights[kept]
    encoding = encode(data.matrix, schema.level_counts, n_jobs)
    if data.fingerprint(encoding.fingerprint) != bagging.fingerprint:
        raise DataError(f"{refusal}: some values differ")
    return replace(data, weights=weights)

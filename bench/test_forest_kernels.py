"""Each forest kernel beside the NumPy oracle that the tests use: `pytest bench`."""

import numpy as np
import pytest

from fastml import DecisionTreeRegressor, RandomForestRegressor, RandomSurvivalForest
from fastml._dispatch import core
from fastml._engine.trees.encoding import encode
from fastml._engine.trees.survival import Timeline, concordance
from tests.forest import oracles, tables

both = pytest.mark.parametrize("library", ["fastml", "numpy"])


@both
@pytest.mark.benchmark(group="grow a forest's tree on 20,000 × 10, drawing 3 features a split")
def test_grow_as_a_forest_does(benchmark, library):
    X, y = tables.regression(20_000, 10)
    if library == "fastml":
        model = RandomForestRegressor(1, max_features=3, bootstrap=False, n_jobs=1)
        n_nodes = benchmark(model.train, X, y).estimators_[0].tree_.node_count
    else:
        random = np.random.default_rng(0)
        n_nodes = len(benchmark(oracles.grow_tree, X, y, 2, lambda: random.permutation(10)[:3])[0])
    assert n_nodes == 2 * len(y) - 1


@both
@pytest.mark.benchmark(group="grow an exact tree on 20,000 × 10")
def test_grow(benchmark, library):
    X, y = tables.regression(20_000, 10)
    if library == "fastml":
        n_nodes = benchmark(DecisionTreeRegressor(n_jobs=1).train, X, y).tree_.node_count
    else:
        n_nodes = len(benchmark(oracles.grow_tree, X, y)[0])
    assert n_nodes == 2 * len(y) - 1


@both
@pytest.mark.benchmark(group="find the best split of 200,000 × 10")
def test_split(benchmark, library):
    X, y = tables.regression(200_000, 10)
    if library == "fastml":
        feature = benchmark(DecisionTreeRegressor(max_depth=1, n_jobs=1).train, X, y).tree_.feature
    else:
        feature = benchmark(oracles.best_split, X, y)
    assert feature[0] == 0


@both
@pytest.mark.benchmark(group="find the best of a random cut in each column of 200,000 × 10")
def test_random_split(benchmark, library):
    X, y = tables.regression(200_000, 10)
    if library == "fastml":
        model = DecisionTreeRegressor(splitter="random", max_depth=1, n_jobs=1, random_state=0)
        assert benchmark(model.train, X, y).tree_.node_count == 3
    else:
        cuts = np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0))
        given = y[:, None], np.ones(len(y)), "squared_error"
        least = benchmark(lambda: min(oracles.split_loss(side, *given) for side in (cuts >= X).T))
        assert least < oracles.loss(*given)


# The oracles for this and for Harrell's C try every pair of rows, which is not the same work.
@pytest.mark.benchmark(group="find the split of 20,000 × 3 with the least absolute error")
def test_median_split(benchmark):
    X, y = tables.regression(20_000, 3)
    model = DecisionTreeRegressor(criterion="absolute_error", max_depth=1, n_jobs=1)
    assert benchmark(model.train, X, y).tree_.feature[0] == 0


def log_rank_scores(times, events):
    """Sort once, as fastml does; the oracle compares every pair of times."""
    _, places, counts = np.unique(times, return_inverse=True, return_counts=True)
    hazards = np.bincount(places, events) / counts[::-1].cumsum()[::-1]
    return events - hazards.cumsum()[places]


@both
@pytest.mark.benchmark(group="find the log-rank split of 3,000 × 5")
def test_log_rank_split(benchmark, library):
    X, y = tables.survival(3000)
    if library == "fastml":
        model = RandomSurvivalForest(1, max_depth=1, max_features=None, bootstrap=False, n_jobs=1)
        feature = benchmark(model.train, X, y).ensemble.trees[0].feature
    else:
        feature = benchmark(lambda: oracles.best_split(X, log_rank_scores(y["time"], y["event"])))
    assert feature[0] == 0


@pytest.mark.benchmark(group="Harrell's C of 3,000 rows")
def test_concordance(benchmark):
    X, y = tables.survival(3000)
    outcomes = y["time"], y["event"]
    found = benchmark(lambda: concordance(Timeline.of(*outcomes).targets(*outcomes), X[:, 0]))
    assert found > 0.75


@both
@pytest.mark.parametrize("n_rows", [10_000, 1_000_000])
def test_bootstrap(benchmark, library, n_rows):
    benchmark.group = f"bootstrap {n_rows:,} rows"
    if library == "fastml":
        counts = benchmark(
            core.RowSampler(n_rows, None, np.array([[n_rows, n_rows]])).unit_counts, 0
        )
    else:
        counts = benchmark(oracles.bootstrap_counts, np.random.default_rng(0), n_rows)
    assert counts.sum() == n_rows


@both
@pytest.mark.benchmark(group="rank 200,000 values")
def test_ranks(benchmark, library):
    X = np.random.default_rng(0).normal(size=(200_000, 1))
    if library == "fastml":
        ranks = benchmark(encode, X, np.zeros(1, np.int32), 1).ranks
    else:
        ranks = benchmark(oracles.ranks, X[:, 0])
    assert ranks.max() == len(X)


@both
@pytest.mark.benchmark(group="walk 20,000 rows down a tree")
def test_walk(benchmark, library):
    X, y = tables.regression(20_000, 10)
    model = DecisionTreeRegressor(n_jobs=1).train(X, y)
    tree = model.tree_
    if library == "fastml":
        leaves = benchmark(model.apply, X)
    else:
        leaves = benchmark(oracles.walk, tree.children_left, tree.feature, tree.threshold, X)
    assert len(set(leaves)) == len(y)

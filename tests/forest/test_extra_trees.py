"""The random splitter."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import fastml
from tests.forest import oracles, tables


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "gini", "entropy"])
@pytest.mark.parametrize("seed", range(6))
def test_thresholds_divide_the_rows_that_were_scored(seed, criterion):
    X, y, weights = tables.awkward(seed, 150)
    kind, targets = fastml.DecisionTreeRegressor, y[:, None]
    if criterion in ("gini", "entropy"):
        y = np.digitize(y, [0, 1][: 1 + seed % 2])
        kind, targets = fastml.DecisionTreeClassifier, oracles.indicators(y)
    fewest = 1 + seed // 3
    model = kind(splitter="random", criterion=criterion, min_samples_leaf=fewest, random_state=seed)
    tree, members = model.train(X, y, weights).tree_, tables.rows_by_node(model, X)
    assert_allclose(members @ weights, tree.weighted_n_node_samples)
    assert members.sum(axis=1).min() >= fewest and tree.n_leaves > 10
    losses = np.array([oracles.loss(targets[rows], weights[rows], criterion) for rows in members])
    left = tree.children_left[~tree.is_leaf]
    gains = losses[~tree.is_leaf] - losses[left] - losses[left + 1]
    assert_allclose(tree.split_gains / tree.split_gains.sum(), gains / gains.sum(), atol=1e-5)


def test_thresholds_are_uniform_in_value_and_not_in_rank():
    X = np.geomspace(1, 1000, 200)[:, None]
    forest = fastml.ExtraTreesRegressor(500, max_depth=1, random_state=0).train(X, X[:, 0])
    thresholds = [tree.threshold[0] for tree in forest.ensemble.trees]
    assert stats.kstest(thresholds, stats.uniform(1, 999).cdf).pvalue > 0.01


def test_the_best_of_the_random_cuts_is_kept():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(300, 20)) * 1.0  # so that each column has one cut
    y = X @ random.normal(size=20)
    forest = fastml.ExtraTreesRegressor(5, max_depth=1, random_state=0).train(X, y)
    assert {tree.feature[0] for tree in forest.ensemble.trees} == {oracles.best_split(X, y)[0]}


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_layouts_and_threads_give_the_same_trees(criterion):
    X, y = tables.regression(500)
    X[np.abs(X) < 0.7] = 0
    first, *others = (
        fastml.ExtraTreesRegressor(4, criterion=criterion, max_depth=5, n_jobs=n, random_state=0)
        .train(table, y)
        .predict(X + 0.01)
        for table, n in [(X, 1), (np.asfortranarray(X), 2), (sparse.csr_array(X), 2)]
    )
    for other in others:
        assert_allclose(other, first, atol=1e-12)


def test_any_two_values_can_be_separated():
    X = np.array([-1.7e308, -1, 0, 5e-324, 1, np.nextafter(1, 2), 1.7e308, np.nan])[:, None]
    y = np.arange(8.0)
    assert_array_equal(fastml.ExtraTreesRegressor(20, random_state=0).train(X, y).predict(X), y)


def test_text_gaps_and_groups():
    frame, y = tables.messy(2000)
    forest = fastml.ExtraTreesRegressor(30, bootstrap=True, oob_score=True, random_state=0)
    assert forest.train(frame, y, groups=np.arange(2000) // 2).oob_score_ > 0.85
    assert forest.estimators_[0].splitter == "random"


def test_monotonic_constraints_hold():
    X, y = tables.regression(500, 3, noise=2)
    forest = fastml.ExtraTreesRegressor(5, monotonic_cst=[1, 0, 0], random_state=0).train(X, y)
    assert (forest.predict(X + np.array([0.3, 0, 0])) >= forest.predict(X)).all()

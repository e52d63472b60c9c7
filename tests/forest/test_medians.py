"""criterion="absolute_error"."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastml
from tests.forest import oracles, tables


def median_tree(**parameters):
    return fastml.DecisionTreeRegressor(criterion="absolute_error", random_state=0, **parameters)


@pytest.mark.parametrize("seed", range(18))
def test_every_split_and_leaf_is_the_best(seed):
    X, y, weights = tables.awkward(seed, 70)
    fewest = 1 + 3 * (seed % 5 == 0)
    model = median_tree(min_samples_leaf=fewest).train(X, y, weights)
    tree, members = model.tree_, tables.rows_by_node(model, X)
    for node, rows in enumerate(members):
        given = y[rows, None], weights[rows], "absolute_error"
        if tree.is_leaf[node]:
            assert_allclose(tree.value[node], oracles.weighted_median(y[rows], weights[rows]))
        else:
            found = oracles.split_loss(members[tree.children_left[node]][rows], *given)
            assert_allclose(found, oracles.least_split_loss(X[rows], *given, fewest), atol=1e-9)


@pytest.mark.parametrize("limit", [{"ccp_alpha": 0.02}, {"max_leaf_nodes": 9, "ccp_alpha": 0.02}])
def test_pruned_leaves_hold_medians(limit):
    X, y, weights = tables.awkward(2, 300)
    model = median_tree(**limit).train(X, y, weights)
    leaves = model.apply(X)
    assert 1 < model.get_n_leaves() < 30
    medians = [oracles.weighted_median(y[leaves == at], weights[leaves == at]) for at in leaves]
    assert_allclose(model.predict(X), medians)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_gains_are_falls_in_the_mean_absolute_error(scale):
    X, y, weights = tables.awkward(4, 200)
    model = median_tree(max_depth=3).train(X, y * scale, weights)
    path = model.cost_complexity_pruning_path(X, y * scale, weights)
    error = np.average(np.abs(y - model.predict(X) / scale), weights=weights)
    assert_allclose(path.impurities[0] / scale, error, rtol=1e-5)


def test_outliers_do_not_hide_a_category():
    random = np.random.default_rng(0)
    level = random.integers(12, size=3000)
    frame = pd.DataFrame({"level": level.astype(str), "noise": random.normal(size=3000)})
    y = level % 2 + 1e4 * (random.random(3000) < 0.02)
    assert_array_equal(median_tree(max_depth=1).train(frame, y).predict(frame), level % 2)


def test_cuts_that_gain_nothing_keep_the_tree_shallow():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(20_000, 2)), random.random(20_000) < 0.01
    assert median_tree().train(X, y * 1.0).get_depth() < 100


def test_sparse_input_gives_the_same_tree():
    X, y = tables.regression()
    X[np.abs(X) < 0.7] = 0
    first, second = (median_tree().train(each, y).tree_ for each in (X, sparse.csr_array(X)))
    assert_array_equal(first.nodes, second.nodes)


def test_leaves_are_heavy_enough():
    X, y, weights = tables.awkward(5, 300)
    tree = median_tree(min_weight_fraction_leaf=0.1).train(X, y, weights).tree_
    assert tree.n_leaves > 3 and tree.weighted_n_node_samples.min() >= 0.1 * weights.sum()


def test_what_it_cannot_do_is_refused():
    X, y = tables.regression(50, 3)
    with pytest.raises(ValueError, match="needs one output"):
        median_tree().train(X, np.c_[y, y])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "options", [{}, {"ccp_alpha": 0.003}, {"max_leaf_nodes": 20}, {"splitter": "random"}], ids=str
)
def test_monotonic_constraints_hold(seed, options):
    X, y, weights = tables.awkward(seed, 300)
    model = median_tree(monotonic_cst=[1, -1, 0], **options).train(X, y, weights)
    assert model.get_n_leaves() > 3
    for step in ([0.1, 0, 0], [1, 0, 0], [0, -0.1, 0], [0, -1, 0]):
        assert (model.predict(X + step) >= model.predict(X)).all()


def test_a_constrained_split_is_the_best_in_its_direction():
    X, y = np.arange(9.0)[:, None], [9, 9, 9, 0, 0, 0, 0, 20, 20]
    rising = median_tree(max_depth=1, monotonic_cst=[1]).train(X, y)
    falling = median_tree(max_depth=1, monotonic_cst=[-1]).train(X, y)
    assert_array_equal(rising.predict(X), [0] * 7 + [20] * 2)
    assert_array_equal(falling.predict(X), [9] * 3 + [0] * 6)

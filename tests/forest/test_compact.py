"""Compact trees must give the very bits that plain trees do, which are tested against NumPy."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastml import DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor
from fastml._engine.trees.averaging import make_compact
from tests.forest import oracles, tables

EXTREMES = [0.0, -0.0, 5e-324, 1e-300, 1e-45, 1e-39, 3.4e38, 1e39, 1e300, np.inf]


def compact_of(model):
    return make_compact(model.ensemble.voters[0], model.ensemble.walker, 1)


def assert_layouts_agree(model, X):
    matrix = model._read(X)
    np.testing.assert_array_equal(
        compact_of(model).average_all(matrix), model.ensemble.walker.average_all(matrix)
    )


@given(
    seed=st.integers(0, 1000),
    n_rows=st.sampled_from([1, 15, 16, 33, 64, 65, 700]),
    dtype=st.sampled_from([np.float32, np.float64]),
    order=st.sampled_from("CF"),
    has_gaps=st.booleans(),
    max_leaf_nodes=st.sampled_from([None, 2, 32, 33]),
)
def test_compact_trees_equal_numpy(seed, n_rows, dtype, order, has_gaps, max_leaf_nodes):
    X, y = tables.regression(300, seed=seed)
    random = np.random.default_rng(seed)
    # Rounded values often fall on a threshold, or within a rounding error of one.
    X, new = X.round(1), np.asarray(random.normal(size=(n_rows, 5)).round(2), dtype, order=order)
    for table in (X, new):
        table[random.random(table.shape) < 0.1 * has_gaps] = np.nan
    forest = RandomForestRegressor(3, max_leaf_nodes=max_leaf_nodes, random_state=seed).train(X, y)
    values = [
        t.value[oracles.walk(t.children_left, t.feature, t.threshold, new, t.missing_go_to_left)]
        for t in forest.ensemble.trees
    ]
    np.testing.assert_array_equal(compact_of(forest).average_all(new), sum(values)[:, 0] / 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_rows_beside_thresholds_and_beyond_float32(dtype, scale, has_gaps):
    X = np.r_[-1, 1, np.random.default_rng(0).uniform(1, 9, 200) * np.tile([-1, 1], 100)] * scale
    X = np.r_[X, [np.nan] * 5 * has_gaps]
    tree = DecisionTreeRegressor().train(X[:, None], np.arange(len(X)))
    assert 0 in tree.tree_.threshold
    with np.errstate(over="ignore"):
        near = np.r_[tree.tree_.threshold, EXTREMES, np.negative(EXTREMES), X].astype(dtype)
    new = np.r_[near, np.nextafter(near, dtype(np.inf)), np.nextafter(near, dtype(-np.inf))]
    assert_layouts_agree(tree, new[:, None])


@given(
    seed=st.integers(0, 1000),
    n_levels=st.sampled_from([2, 30, 31, 32, 33, 62, 63, 130, 255]),
    n_classes=st.sampled_from([2, 5]),
    is_whole=st.booleans(),
    has_gaps=st.booleans(),
)
def test_categories(seed, n_levels, n_classes, is_whole, has_gaps):
    random = np.random.default_rng(seed)
    codes, amounts = np.arange(3000) % n_levels, random.normal(size=3000)
    y = (random.permutation(n_levels)[codes] + (amounts > 1)) % n_classes
    frame = pd.DataFrame({"shop": codes.astype(str), "amount": amounts})
    if is_whole:
        frame["amount"] = (amounts * 9).astype(int).astype(np.float32)
    frame = frame.mask(random.random(frame.shape) < 0.05 * has_gaps)
    forest = RandomForestClassifier(3, min_samples_leaf=3, random_state=seed).train(frame, y)
    assert any(tree.is_categorical.any() for tree in forest.ensemble.trees)
    frame.loc[::50, "shop"] = "new"
    assert_layouts_agree(forest, frame)


def test_grouped_rows_and_batches_that_need_more_than_the_first():
    X, y = tables.regression(20_000)
    forest = RandomForestRegressor(12, random_state=0).train(X, y)
    new = tables.regression(70_000, seed=1)[0].astype(np.float32).astype(np.float64)
    new[30_000, 2], new[60_000, 1] = np.nan, 0.1
    assert_layouts_agree(forest, new)
    assert_layouts_agree(forest, new[::-2])


def test_several_outputs_and_leaves_of_whole_numbers():
    X, y = tables.regression()
    for targets in (np.c_[y, -y, y**2], y.round(), -0.0 * y + (y > 0)):
        assert_layouts_agree(DecisionTreeRegressor().train(X, targets), X)
    assert_layouts_agree(DecisionTreeRegressor().train(X, np.ones(len(X))), X)


@pytest.mark.parametrize("scale", [1e-50, 1e50])
def test_thresholds_beyond_float32_keep_the_plain_trees(scale):
    X, y = tables.regression(12_000)
    tree = DecisionTreeRegressor().train(X * scale, y)
    np.testing.assert_array_equal(tree.predict(np.tile(X * scale, (2, 1))), np.tile(y, 2))
    assert compact_of(tree) is None


def test_trees_become_compact_with_use_and_predict_the_same():
    X, y = tables.classification()
    forest = RandomForestClassifier(10, random_state=0).train(X, y)
    first = forest.predict_proba(X)
    assert forest.ensemble.averager.compact is None
    for _ in range(5):
        np.testing.assert_array_equal(forest.predict_proba(X), first)
    assert forest.ensemble.averager.compact is not None
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(forest)).predict_proba(X), first)

"""The selection forest against a NumPy implementation of its steps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastml import SelectionForestClassifier, SelectionForestRegressor
from tests.forest import oracles, tables

cases = given(st.integers(0, 1000), st.sampled_from([4, 60, 2500]), st.integers(1, 12))


@cases
@settings(max_examples=20)
def test_regressor_follows_the_definition(seed, n_rows, n_trees):
    X, y = tables.regression(n_rows, seed=seed)
    model = SelectionForestRegressor(n_trees, random_state=seed).train(X, y)
    predictions = np.array([tree.predict(X) for tree in model.estimators_])
    counts, _ = oracles.selection_counts((predictions - y) ** 2, model.estimators_samples_)
    np.testing.assert_array_equal(model.selection_counts_, counts)
    expected = counts @ predictions / counts.sum() if counts.any() else predictions[0]
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-12)


@cases
@settings(max_examples=20)
def test_classifier_follows_the_definition(seed, n_rows, n_trees):
    X, y = tables.classification(n_rows, 2 + seed % 3, seed=seed)
    model = SelectionForestClassifier(n_trees, random_state=seed).train(X, y)
    predictions = np.array([tree.predict(X) for tree in model.estimators_])
    counts, order = oracles.selection_counts(1.0 * (predictions != y), model.estimators_samples_)
    np.testing.assert_array_equal(model.selection_counts_, counts)
    chosen = next(tree for tree in order if counts[tree] == counts.max())
    assert model.selected_tree_ is model.estimators_[chosen]
    np.testing.assert_array_equal(model.predict(X), predictions[chosen])
    assert model.rules() == model.estimators_[chosen].rules()


def test_each_tree_is_the_numpy_tree_of_its_rows_and_features():
    X, y = tables.regression(200, 10)
    model = SelectionForestRegressor(8, split_search="exact", random_state=0).train(X, y)
    assert len({tuple(features) for features in model.estimators_features_}) > 1
    parts = model.estimators_, model.estimators_samples_, model.estimators_features_
    for tree, rows, features in zip(*parts, strict=True):
        assert (len(rows), len(features)) == (200, 3)
        assert set(tree.tree_.feature) - {-2} == set(features)
        feature, threshold = oracles.best_split(X[rows][:, features], y[rows])
        assert tree.tree_.feature[0] == features[feature]
        assert tree.tree_.threshold[0] == pytest.approx(threshold)


def test_one_row_is_in_every_sample():
    model = SelectionForestRegressor(3).train([[1.0]], [5.0])
    assert model.selection_counts_.tolist() == [0, 0, 0]
    assert model.predict([[2.0]]) == 5

"""SHAP values against Shapley's definition, and on hard trees."""

import itertools
import math
import pickle

import numpy as np
import pytest
from scipy import sparse

import fastml
from fastml.explain import _shap, shap_values
from tests.explain import cases
from tests.forest import tables


def brute_force(tree, row):
    """Return features × width Shapley values of the path-dependent game, and its base."""
    left, feature, threshold = tree.children_left, tree.feature, tree.threshold
    covers, values, gap_left = (
        tree.weighted_n_node_samples,
        tree.node_values(),
        tree.missing_go_to_left,
    )

    def goes_right(node):
        x = row[feature[node]]
        if np.isnan(x):
            return not gap_left[node]
        return x in tree.right_levels(node) if np.isnan(threshold[node]) else x > threshold[node]

    taken = {node: left[node] + goes_right(node) for node in np.flatnonzero(left >= 0)}

    def expect(known, node=0):
        if left[node] < 0:
            return values[node]
        if feature[node] in known:
            return expect(known, taken[node])
        children = (left[node], left[node] + 1)
        return sum(covers[child] * expect(known, child) for child in children) / covers[node]

    n = len(row)
    sets = [frozenset(s) for size in range(n + 1) for s in itertools.combinations(range(n), size)]
    game = {known: expect(known) for known in sets}
    shapley = [
        sum((game[s | {j}] - game[s]) / (n * math.comb(n - 1, len(s))) for s in sets if j not in s)
        for j in range(n)
    ]
    return np.array(shapley), game[frozenset()]


def assert_adds_up(model, X):
    values, base = shap_values(model, X)
    error = abs(base + values.sum(axis=1) - cases.response(model, cases.dense(model, X)))
    assert (error <= 1e-11 * (abs(base) + abs(values).sum(axis=1))).all()
    return values


@pytest.mark.parametrize("name", cases.ALL)
def test_equals_shapley_values(name):
    model, X, _ = cases.trained(name)
    values, base = shap_values(model, X)
    matrix, (trees, votes) = cases.dense(model, X), model.ensemble.voters
    for row in {0, 70, int(np.isnan(matrix).sum(axis=1).argmax())}:
        parts = zip(*(brute_force(tree, matrix[row]) for tree in trees), strict=True)
        expected, expected_base = (np.average(part, axis=0, weights=votes) for part in parts)
        if name == "binary":
            expected = np.hstack([-expected, expected])
            expected_base = np.hstack([1 - expected_base, expected_base])
        np.testing.assert_allclose(values[row], expected.squeeze(), atol=1e-12)
        np.testing.assert_allclose(base, expected_base.squeeze(), atol=1e-12)
    assert_adds_up(model, X)


def test_keeps_names_and_training_order():
    model, frame, _ = cases.trained("messy")
    result = shap_values(model, frame[frame.columns[::-1]][:9])
    assert result.feature_names == list(frame.columns)
    assert type(result.base) is float and result.output_names is None
    assert np.array_equal(result.values, shap_values(model, frame[:9]).values)
    model, X, _ = cases.trained("classes")
    assert pickle.loads(pickle.dumps(shap_values(model, X))).output_names == list("abcd")


def test_targets_that_double_with_each_row():
    X = np.column_stack([np.arange(600.0), np.arange(600) % 7])
    model = fastml.DecisionTreeRegressor().train(X, 2.0 ** np.arange(600))
    assert model.tree_.max_depth > 200
    assert_adds_up(model, X)


def test_mostly_zeros_and_deep_trees():
    random = np.random.default_rng(0)
    X = sparse.random_array((1500, 400), density=0.05, rng=random).tocsr()
    X.data[:] = 1
    model = fastml.RandomForestRegressor(2, max_features=1, random_state=0)
    model.train(X, random.normal(size=1500))
    assert max(tree.max_depth for tree in model.ensemble.trees) > 60
    assert_adds_up(model, X[:70])


def test_long_paths_need_no_more_points(monkeypatch):
    random = np.random.default_rng(0)
    model = fastml.DecisionTreeRegressor().train(np.eye(400), random.normal(size=400))
    assert model.tree_.max_depth == 399
    X = np.vstack([random.random((4, 400)) < share for share in (0, 0.003, 0.05, 0.5, 1)]) * 1.0
    values = assert_adds_up(model, X)
    monkeypatch.setattr(_shap, "_count_points", lambda n_distinct: (n_distinct + 1) // 2)
    np.testing.assert_allclose(values, shap_values(model, X).values, atol=1e-11)


def test_shifted_targets_lose_no_digits():
    X, y = tables.regression()
    y = np.round(y * 8)
    plain, shifted = (
        fastml.DecisionTreeRegressor(random_state=0).train(X, y + c) for c in (0, 1e12)
    )
    np.testing.assert_allclose(shap_values(plain, X)[0], shap_values(shifted, X)[0], atol=1e-9)


def test_constant_model_and_one_class():
    X, _ = tables.regression(30)
    values, base = shap_values(fastml.RandomForestRegressor(3).train(X, np.full(30, 0.1)), X)
    assert base == 0.1 and not values.any()
    values, base = shap_values(fastml.RandomForestClassifier(3).train(X, ["a"] * 30), X)
    assert values.shape == (30, 5, 1) and not values.any() and base.tolist() == [1]


def test_many_classes():
    X, y = tables.classification(900, 60)
    assert_adds_up(fastml.RandomForestClassifier(3, random_state=0).train(X, y), X[:100])


def test_a_row_has_the_same_bits_alone():
    model, X, _ = cases.trained("classes")
    assert np.array_equal(shap_values(model, X[77:78]).values[0], shap_values(model, X).values[77])


@pytest.mark.parametrize("name", cases.ALL)
@pytest.mark.parametrize("n_rows", [1, 200])
def test_the_base_is_the_mean_prediction_over_a_background(name, n_rows):
    model, X, _ = cases.trained(name)
    values, base = shap_values(model, X[:230], background=X[:n_rows])
    predicted = cases.response(model, cases.dense(model, X[:230]))
    np.testing.assert_allclose(base, predicted[:n_rows].mean(axis=0), atol=1e-10)
    np.testing.assert_allclose(base + values.sum(axis=1), predicted, atol=1e-10)


def test_the_training_rows_as_background_change_nothing_for_one_tree():
    model, X, _ = cases.trained("tree")
    np.testing.assert_allclose(
        shap_values(model, X, background=X).values, shap_values(model, X).values, atol=1e-10
    )


def test_the_base_under_class_weights():
    X = np.random.default_rng(0).normal(size=(1500, 3))
    y = X[:, 0] + np.random.default_rng(1).normal(size=1500) > 1.5
    forest = fastml.RandomForestClassifier(20, class_weight="balanced", random_state=0).train(X, y)
    np.testing.assert_allclose(shap_values(forest, X[:1]).base, 0.5, atol=0.03)
    base = shap_values(forest, X[:1], background=X).base
    np.testing.assert_allclose(base, forest.predict_proba(X).mean(axis=0))
    line = fastml.LogisticRegression(class_weight="balanced").train(X, y)
    (values, base), scores = shap_values(line, X, background=X), line.decision_function(X)
    np.testing.assert_allclose([base, *(base + values.sum(axis=1))], [scores.mean(), *scores])

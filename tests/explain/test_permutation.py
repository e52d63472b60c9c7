"""Out-of-bag permutation importance against a plain loop over trees and columns."""

import numpy as np
import pytest

import fastml
from fastml._dispatch import core
from fastml._errors import DataError, ParameterError
from fastml.explain import oob_permutation_importance
from fastml.explain._permutation import _halve
from tests.explain import cases
from tests.forest import tables


def spell_out(model, y, weights):
    """Return a column for each output or class, and what its covariance counts for."""
    classes = model.ensemble.outputs.classes
    parts = [y[:, [at]] if classes is None else y[:, [at]] == classes[at] for at in range(len(y.T))]
    variances = np.array([np.trace(np.atleast_2d(np.cov(p.T, aweights=weights))) for p in parts])
    factors = (2 if classes is None else 1) * variances.mean() / variances / len(parts)
    return np.hstack(parts).astype(float), np.repeat(factors, [len(part.T) for part in parts])


def plain_error(tree, cells, y, weights):
    predicted = tree.outputs.predictions(tree.average(cells, 1)).reshape(len(y), -1)
    losses = (predicted - y) ** 2 if tree.outputs.classes is None else predicted != y
    return np.average(losses.mean(axis=1), weights=weights)


def honest_leaves(tree, cells, truth, weights):
    """Return each node's mean over these rows; or its parent's, if it has none."""
    leaves, nodes = tree.find_leaves(cells, 1)[:, 0], tree.trees[0]
    members = nodes.sum_leaves(1.0 * (np.flatnonzero(nodes.is_leaf)[:, None] == leaves)) * weights
    values = np.empty((nodes.node_count, truth.shape[1]))
    for node, left in enumerate(nodes.children_left):
        if members[node].any():
            values[node] = np.average(truth, axis=0, weights=members[node])
        if left >= 0:
            values[left : left + 2] = values[node]
    return values


def plain_loop(model, X, y, n_repeats, seed, weights, measure):
    matrix, y = cases.dense(model, X), np.reshape(y, (len(y), -1))
    units, votes = model.ensemble.baggings[0].units, model.ensemble.votes
    units = np.arange(len(y)) if units is None else units
    truth, factors = spell_out(model, y, weights * (units >= 0))
    seeds, increases = core.random_integers(seed, len(votes)).tolist(), []

    def measure_tree(tree, rows, seed):
        if measure == "covariance":
            is_out = np.isin(np.arange(units.max() + 1), units[rows])
            is_first = _halve(is_out, np.random.default_rng(seed))[0][units[rows]]
            first, rows = rows[is_first], rows[~is_first]
            values = honest_leaves(tree, matrix[first], truth[first], weights[first])
        shifts = core.plan_permutations(seed, rows, n_repeats)

        def loss(column, shift):
            cells = matrix[rows]
            cells[:, column] = np.roll(cells[:, column], -shift)
            if measure == "error":
                return plain_error(tree, cells, y[rows], weights[rows])
            centred = truth[rows] - np.average(truth[rows], axis=0, weights=weights[rows])
            products = centred * values[tree.find_leaves(cells, 1)[:, 0]]
            return -np.average(products, axis=0, weights=weights[rows]) @ factors

        return [[loss(j, shift) - loss(0, 0) for shift in shifts] for j in range(matrix.shape[1])]

    for tree, drawn, seed in zip(model.estimators_, model.estimators_samples_, seeds, strict=True):
        rows = np.flatnonzero((units >= 0) & ~np.isin(units, units[drawn])).astype(np.int32)
        increases.append(measure_tree(tree.ensemble, rows, seed))
    return np.average(increases, axis=0, weights=votes)


@pytest.mark.parametrize("measure", ["covariance", "error"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", cases.FORESTS)
def test_equals_a_plain_loop(name, weighted, measure):
    model, X, y = cases.trained(name)
    weights = 1.0 + weighted * (np.arange(len(y)) % 5)
    options = {"measure": measure, "sample_weight": weights if weighted else None}
    result = oob_permutation_importance(model, X, y, n_repeats=3, random_state=7, **options)
    expected = plain_loop(model, X, y, 3, 7, weights, measure)
    np.testing.assert_allclose(result.importances, expected, atol=1e-11)
    np.testing.assert_allclose(result.importances_mean, expected.mean(axis=1), atol=1e-11)
    np.testing.assert_allclose(result["importances_std"], expected.std(axis=1), atol=1e-11)
    assert result.feature_names == model.schema_.names


def test_noise_with_many_values_is_near_zero_beside_a_weak_flag():
    random = np.random.default_rng(0)
    flag = random.random(6000) < 0.5
    X = np.column_stack([flag, random.normal(size=6000)])
    y = random.random(6000) < 0.35 + 0.3 * flag
    model = fastml.RandomForestClassifier(30, random_state=0).train(X, y)
    assert model.feature_importances_[1] > 5 * model.feature_importances_[0]
    signal, noise = oob_permutation_importance(model, X, y, random_state=0).importances_mean
    assert signal > 0.03 and abs(noise) < 0.015


def test_refuses_other_data():
    model, X, y = cases.trained("numbers")
    changed = X.copy()
    changed[100, 3] += 1e-9
    for other in [(X[1:], y[1:]), (X[::-1], y[::-1]), (changed, y), (X, y + 1), (X, np.c_[y, y])]:
        with pytest.raises(DataError, match="the data that the model was trained on"):
            oob_permutation_importance(model, *other)
    model, X, y = cases.trained("classes")
    with pytest.raises(DataError, match="other classes"):
        oob_permutation_importance(model, X, np.char.upper(y))


def test_accepts_the_same_data_in_another_form(tmp_path):
    model, frame, y = cases.trained("messy")
    model.save(tmp_path / "model")
    other = frame[frame.columns[::-1]].astype({"city": "category"})
    first = oob_permutation_importance(model, frame, y, random_state=0)
    second = oob_permutation_importance(
        fastml.load(tmp_path / "model"), other, list(y), random_state=0
    )
    assert np.array_equal(first.importances, second.importances)


def test_warm_start_and_balanced_samples():
    X, y = tables.classification()
    model = fastml.RandomForestClassifier(
        3, warm_start=True, class_weight="balanced_bootstrap", random_state=0
    )
    model.train(X, y).set_params(n_estimators=6).train(X, y)
    assert oob_permutation_importance(model, X, y).importances_mean.argmax() == 0
    model.set_params(n_estimators=8).train(X + 1, y)
    with pytest.raises(DataError, match="same rows"):
        oob_permutation_importance(model, X, y)


def test_needs_out_of_bag_rows():
    tree, X, y = cases.trained("tree")
    for model in (tree, fastml.RandomForestRegressor(2, bootstrap=False).train(X, y)):
        with pytest.raises(ParameterError, match="no out-of-bag rows"):
            oob_permutation_importance(model, X, y)
    with pytest.raises(DataError, match="two out-of-bag rows"):
        oob_permutation_importance(fastml.RandomForestRegressor().train(X[:2], y[:2]), X[:2], y[:2])


def test_very_deep_trees():
    X, y = np.arange(900.0)[:, None], 1.3 ** np.arange(900)
    model = fastml.RandomForestRegressor(3, random_state=0).train(X, y)
    for measure in ("covariance", "error"):
        result = oob_permutation_importance(
            model, X, y, measure=measure, n_repeats=2, random_state=1
        )
        expected = plain_loop(model, X, y, 2, 1, np.ones(900), measure)
        np.testing.assert_allclose(result.importances, expected)


def test_a_sample_of_the_rows_estimates_the_same_importance():
    X, y = tables.regression(3000)
    model = fastml.RandomForestRegressor(60, random_state=0).train(X, y)
    whole, sampled = (
        oob_permutation_importance(model, X, y, max_samples=most, random_state=0).importances_mean
        for most in (None, 200)
    )
    assert not np.array_equal(whole, sampled)
    np.testing.assert_allclose(sampled, whole, rtol=0.05, atol=0.01)

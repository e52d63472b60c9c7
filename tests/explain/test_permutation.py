"""Out-of-bag permutation importance against a plain loop over trees and columns."""

import numpy as np
import pytest

import fastml
from fastml._dispatch import core
from fastml._errors import DataError, ParameterError
from fastml.explain import oob_permutation_importance
from tests.explain import cases
from tests.forest import tables


def plain_loop(model, X, y, n_repeats, seed, weights):
    matrix, y = cases.dense(model, X), np.reshape(y, (len(y), -1))
    units, votes = model.ensemble.baggings[0].units, model.ensemble.votes
    took_part = np.arange(len(y)) if units is None else np.flatnonzero(units >= 0)
    seeds, increases = core.random_integers(seed, len(votes)).tolist(), []
    for tree, drawn, seed in zip(model.estimators_, model.estimators_samples_, seeds, strict=True):
        rows = np.setdiff1d(took_part, drawn).astype(np.int32)
        shifts = core.plan_permutations(seed, rows, n_repeats)

        def error(column, shift, tree=tree.ensemble, rows=rows):
            cells = matrix[rows]
            cells[:, column] = np.roll(cells[:, column], -shift)
            predicted = tree.outputs.predictions(tree.average(cells, 1)).reshape(len(rows), -1)
            is_number = tree.outputs.classes is None
            losses = (predicted - y[rows]) ** 2 if is_number else predicted != y[rows]
            return np.average(losses.mean(axis=1), weights=weights[rows])

        columns = range(matrix.shape[1])
        increases.append([[error(j, shift) - error(0, 0) for shift in shifts] for j in columns])
    return np.average(increases, axis=0, weights=votes)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", cases.FORESTS)
def test_equals_a_plain_loop(name, weighted):
    model, X, y = cases.trained(name)
    weights = 1.0 + weighted * (np.arange(len(y)) % 5)
    result = oob_permutation_importance(
        model, X, y, n_repeats=3, random_state=7, sample_weight=weights if weighted else None
    )
    expected = plain_loop(model, X, y, 3, 7, weights)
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
    result = oob_permutation_importance(model, X, y, n_repeats=2, random_state=1)
    np.testing.assert_allclose(result.importances, plain_loop(model, X, y, 2, 1, np.ones(900)))


def test_a_sample_of_the_rows_estimates_the_same_importance():
    X, y = tables.regression(3000)
    model = fastml.RandomForestRegressor(60, random_state=0).train(X, y)
    whole, sampled = (
        oob_permutation_importance(model, X, y, max_samples=most, random_state=0).importances_mean
        for most in (None, 200)
    )
    assert not np.array_equal(whole, sampled)
    np.testing.assert_allclose(sampled, whole, rtol=0.05, atol=0.01)

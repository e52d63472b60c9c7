"""Kinds of input that tree libraries are known to get wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble as reference

import fastml
from fastml import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests.forest import tables

either_search = pytest.mark.parametrize("search", ["exact", "histogram"])


@either_search
@pytest.mark.parametrize(
    "values",
    [
        np.array([1.0, np.nextafter(1.0, 2)]),
        np.array([1, np.nextafter(np.float32(1), 2)], np.float32),
        np.array([1.5e308, 1.7e308]),
        np.array([-1.7e308, 1.7e308]),
        np.array([-np.inf, np.inf]),
        np.array([-np.inf, -1e308, 0, 5e-324, 1e308, np.inf, np.nan]),
        1.7e9 + np.arange(300.0),
        1_700_000_000 + np.arange(300),
        2**62 + np.arange(300),
        np.datetime64("2024-01-01", "ns") + np.arange(300).astype("timedelta64[ns]"),
    ],
)
def test_distinct_values_are_separated(values, search):
    X, y = values[:, None], np.arange(len(values)) % 2
    assert DecisionTreeClassifier(split_search=search).train(X, y).score(X, y) == 1


def test_neighbours_among_very_many_values_are_separated():
    X = np.arange(200_000.0)[:, None]
    y = np.isin(X[:, 0], [70_001, 150_000])
    assert DecisionTreeClassifier(split_search="histogram").train(X, y).score(X, y) == 1


def test_units_of_a_feature_do_not_matter():
    X, y = tables.regression()
    plain, tiny = (RandomForestRegressor(5, random_state=0).train(X * k, y) for k in (1, 1e-8))
    np.testing.assert_array_equal(plain.predict(X), tiny.predict(X * 1e-8))


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e8), (1e-250, 0), (1e250, 0)])
def test_units_of_the_target_do_not_matter(scale, shift):
    X, y = tables.regression(6000)

    def scores(y):
        model = RandomForestRegressor(10, oob_score=True, random_state=0).train(X[:5000], y[:5000])
        return model.score(X[5000:], y[5000:]), model.oob_score_, *model.feature_importances_

    assert scores(y * scale + shift) == pytest.approx(scores(y), abs=1e-3)


def test_constant_target_is_one_exact_leaf():
    X, _ = tables.regression()
    model = RandomForestRegressor().train(X, np.full(len(X), 0.1), np.abs(X[:, 0]))
    assert {tree.get_n_leaves() for tree in model.estimators_} == {1}
    assert set(model.predict(X)) == {0.1}


@either_search
@pytest.mark.parametrize("n_rows", [4, 1000])
def test_missingness_alone_can_split(n_rows, search):
    y = np.arange(n_rows) % 2
    model = DecisionTreeClassifier(split_search=search).train(np.where(y, np.nan, 0)[:, None], y)
    assert model.predict([[0.0], [np.nan], [-9.0], [np.inf]]).tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("weights", [[1, 1, 5], [3, 3, 5]])
def test_new_missing_value_goes_to_the_heavier_child(weights):
    model = DecisionTreeRegressor().train([[0], [1], [2]], [0, 0, 1], weights)
    assert model.predict([[np.nan]]) == (weights[2] > sum(weights[:2]))


def test_rows_without_weight_have_no_effect():
    X, y = tables.regression()
    kept = np.arange(len(y)) % 50 == 0
    options = {"n_estimators": 30, "oob_score": True, "random_state": 0}
    weighted = RandomForestRegressor(**options).train(X, np.where(kept, y, 1e30), kept * 2.0)
    dropped = RandomForestRegressor(**options).train(X[kept], y[kept])
    assert tables.same_trees(weighted, dropped)
    assert weighted.oob_score_ == dropped.oob_score_
    np.testing.assert_array_equal(weighted.oob_curve_, dropped.oob_curve_)


@pytest.mark.parametrize("spread", [0.1, 3])
def test_scale_of_the_weights_does_not_matter(spread):
    X, y = tables.regression(3000)
    weights = np.random.default_rng(0).lognormal(0, spread, len(y))
    first, second = (
        RandomForestRegressor(10, max_samples=0.5, random_state=0).train(X, y, weights / total)
        for total in (weights.sum(), weights.sum() / 1000)
    )
    np.testing.assert_allclose(first.predict(X), second.predict(X), rtol=0, atol=1e-12)


@either_search
def test_weights_may_span_many_orders(search):
    X, y = tables.regression(500)
    weights = 10.0 ** np.random.default_rng(0).uniform(-150, 150, len(y))
    model = DecisionTreeRegressor(split_search=search).train(X, y, weights)
    np.testing.assert_array_equal(model.predict(X), y)


def test_heavy_rows_are_still_out_of_bag():
    X, y = tables.regression(200)
    model = RandomForestRegressor(oob_score=True, random_state=0)
    assert np.isfinite(
        model.train(X, y, np.where(np.arange(200) < 3, 1e6, 1)).oob_prediction_
    ).all()


def test_rows_in_every_sample_are_left_out_of_the_score():
    X, y = tables.classification(n_classes=2)
    model = RandomForestClassifier(3, oob_score=True, random_state=0).train(X, y)
    always = sorted(set.intersection(*map(set, model.estimators_samples_)))
    unscored = np.isnan(model.oob_decision_function_).all(axis=1)
    assert always and np.flatnonzero(unscored).tolist() == always
    guesses = model.oob_decision_function_[~unscored].argmax(axis=1)
    assert model.oob_score_ == np.mean(guesses == y[~unscored])


def test_groups_keep_out_of_bag_scores_honest():
    random = np.random.default_rng(0)
    subject = np.repeat(np.arange(400), 4)
    X = random.normal(size=(400, 4))[subject] + random.normal(0, 1e-3, (1600, 4))
    y = random.integers(2, size=400)[subject]
    model = RandomForestClassifier(40, oob_score=True, random_state=0)
    assert model.train(X, y).oob_score_ > 0.95
    assert model.train(X, y, groups=[f"s{s}" for s in subject]).oob_score_ == pytest.approx(
        0.5, abs=0.08
    )
    counts = np.bincount(model.estimators_samples_[0], minlength=1600).reshape(400, 4)
    assert (counts == counts[:, :1]).all()


def test_a_row_is_predicted_the_same_however_it_comes():
    frame, y = tables.messy(3000)
    model = RandomForestRegressor(30, random_state=0).train(frame, y)
    expected = model.predict(frame)
    assert [model.predict(frame[row : row + 1])[0] for row in range(20)] == expected[:20].tolist()
    other = frame[frame.columns[::-1]].assign(
        city=pd.Categorical(frame["city"], ["Pune", "Bern", "Oslo", "Lima", "Graz"])
    )
    np.testing.assert_array_equal(model.predict(other), expected)


@pytest.mark.parametrize("end", [1, -1])
def test_histograms_find_a_few_outlying_rows_at_an_end(end):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(8000, 6)), random.normal(size=8000)
    y[np.argsort(end * X[:, 4])[:2]] = 5
    tree = DecisionTreeRegressor(max_depth=1, split_search="histogram").train(X, y)
    assert np.count_nonzero(tree.predict(X) == 5) == 2


def test_declared_class_without_rows():
    X, y = tables.classification()
    labels = pd.Series(pd.Categorical.from_codes(y * 2 % 5, list("vwxyz")))
    model = RandomForestClassifier(3, bootstrap=False).train(X, labels)
    shares = model.predict_proba(X)
    assert shares.shape[1] == len(model.classes_)
    assert model.classes_[shares.argmax(axis=1)].tolist() == labels.tolist()


@either_search
def test_tree_hundreds_deep(search, tmp_path):
    X, y = np.arange(990.0)[:, None], 2.0 ** np.arange(990)
    model = DecisionTreeRegressor(split_search=search).train(X, y)
    assert model.get_depth() > 300
    model.save(tmp_path / "deep.fastml")
    np.testing.assert_array_equal(fastml.load(tmp_path / "deep.fastml").predict(X), y)
    assert len(model.rules().splitlines()) == 2 * 989


def test_signal_in_a_heavy_tail():
    random = np.random.default_rng(0)
    X = random.pareto(0.7, (16_000, 3))
    y = np.log1p(np.maximum(X[:, 0] - 2000, 0)) + 0.05 * random.normal(size=16_000)
    ours, exact = (
        cls(10, max_depth=6, random_state=0).fit(X[:8000], y[:8000]).score(X[8000:], y[8000:])
        for cls in (RandomForestRegressor, reference.RandomForestRegressor)
    )
    assert ours > exact - 0.005


def test_layout_and_threads_do_not_change_a_bit(tmp_path):
    X, y = tables.regression(3000)
    X = X.astype(np.float32).astype(float)
    np.save(tmp_path / "X.npy", X)
    wide = np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)
    forms = [np.load(tmp_path / "X.npy", mmap_mode="r"), np.asfortranarray(X), wide[::2, ::3]]
    forms += [X.astype(">f8"), X[::-1].copy()[::-1], X.astype(np.float32), X.tolist()]
    options = {"n_estimators": 9, "oob_score": True, "random_state": 0}
    expected = RandomForestRegressor(**options, n_jobs=1).train(X, y)
    for form, n_jobs in zip(forms, [1, 2, 7, 2, 7, 2, 7], strict=True):
        model = RandomForestRegressor(**options, n_jobs=n_jobs).train(form, y)
        assert tables.same_trees(model, expected)
        np.testing.assert_array_equal(model.predict(form), expected.predict(X))
        np.testing.assert_array_equal(model.oob_curve_, expected.oob_curve_)


@pytest.mark.slow
def test_more_than_two_billion_cells():
    n_rows, n_features = 2_200_000, 1000
    X = np.zeros((n_rows, n_features), np.float32, order="F")
    X[:, -1] = np.arange(n_rows) % 7
    X[-1000:, -2] = 1
    y = X[:, -1] + 10 * X[:, -2]
    model = RandomForestRegressor(2, random_state=0).train(X, y)
    np.testing.assert_array_equal(model.predict(X), y)


@pytest.mark.slow
def test_sums_over_a_hundred_million_rows():
    x = np.arange(10**8, dtype=np.int32) % 1000
    model = DecisionTreeRegressor(max_depth=1, split_search="histogram")
    model.train(x[:, None].astype(np.float32), 1e8 + (x > 336) + (x % 2) * 0.25)
    assert model.tree_.threshold[0] == 336.5
    expected = [1e8 + 0.25 * 168 / 337, 1e8 + 1 + 0.25 * 332 / 663]
    np.testing.assert_allclose(model.predict([[0], [999]]), expected, rtol=1e-15)

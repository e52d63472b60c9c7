"""Text columns, gaps and bad values, trained at once or in chunks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model

from fastml import ElasticNet, LinearRegression, LogisticRegression, Ridge
from tests.linear import oracles
from tests.linear.oracles import assert_same_model


def make_table(n_rows=120, gaps=False, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "km": random.normal(1e5, 3e4, n_rows),
            "city": random.choice(["Lyon", "Nice", "Paris"], n_rows),
            "age": random.normal(8, 2, n_rows),
            "fuel": random.choice(["diesel", "petrol"], n_rows),
        }
    )
    y = 2 * (table.city == "Paris") - table.km / 3e4 + table.age + random.normal(size=n_rows)
    if gaps:
        table = table.mask(random.random(table.shape) < 0.15)
    return table, y.to_numpy()


def one_hot(table, names):
    """Code a table by hand, filling its gaps."""
    columns = []
    for name, _, level in (name.partition("=") for name in names):
        filler = "(missing)" if level else table[name].mean()
        values = table[name].fillna(filler)
        columns.append(values == level if level else values)
    return np.column_stack(columns).astype(float)


def test_unpenalised_fits_measure_levels_from_the_first():
    table, y = make_table()
    model = LinearRegression().train(table, y)
    assert model.coef_names_[:5] == ["km", "city=Lyon", "city=Nice", "city=Paris", "age"]
    assert model.encoding_.offsets.tolist() == [0, 1, 4, 5, 7]
    coded, kept = one_hot(table, model.coef_names_), [0, 2, 3, 4, 6]
    assert_allclose(model.design_means_, coded.mean(axis=0))
    assert_allclose(model.coef_[kept], oracles.exact_least_squares(coded[:, kept], y)[:-1])
    assert not model.coef_[[1, 5]].any()
    without = LinearRegression(fit_intercept=False).train(table, y)
    assert_allclose(without.predict(table), model.predict(table), atol=1e-10)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("model", "tolerance"),
    [
        (Ridge(), 1e-9),
        (ElasticNet(0.05), 1e-9),
        (LinearRegression(solver="gd", alpha=0.1), 1e-7),
        (LinearRegression(solver="sgd", alpha=0.1, random_state=0), 1e-3),
        (LinearRegression(loss="huber", alpha=0.1), 1e-6),
        (LogisticRegression(), 1e-6),
    ],
    ids=str,
)
def test_a_table_equals_its_coding_by_hand(model, tolerance, gaps):
    table, y = make_table(gaps=gaps)
    y = np.digitize(y, [4, 6]) if isinstance(model, LogisticRegression) else y
    model = type(model)(**model.get_params() | {"missing": "impute"}).train(table, y)
    coded = one_hot(table, model.coef_names_)
    plain = type(model)(**model.get_params()).train(coded, y)
    assert_same_model(model, plain, tolerance)
    assert_allclose(model.predict(table[table.columns[::-1]]), plain.predict(coded), atol=0.02)


@pytest.mark.parametrize("missing", ["error", "impute"])
def test_an_unseen_level_gets_the_average_effect(missing):
    table, y = make_table()
    model = LinearRegression(missing=missing).train(table, y)
    row = table[:1]
    average = model.predict(row.loc[[0] * len(y)].assign(city=table.city.to_numpy())).mean()
    assert_allclose(model.predict(row.assign(city="Oslo")), average)
    low, high = model.predict_interval(row.assign(city="Oslo"))[0]
    known = np.diff(model.predict_interval(row))[0, 0]
    assert low < average < high
    assert_allclose(high - low, known, rtol=0.02)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge()], ids=str)
@pytest.mark.parametrize("city", ["Lyon", "Nice"])
def test_a_level_without_weight_counts_as_unseen(model, city):
    table, y = make_table()
    kept = (table.city != city).to_numpy()
    expected = model.train(table[kept], y[kept]).predict(table)
    assert_allclose(model.train(table, y, 1.0 * kept).predict(table), expected)


@pytest.mark.parametrize("model", [LinearRegression(), LogisticRegression()], ids=str)
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("age", np.nan, "'age' contains NaN.*row 7"),
        ("fuel", None, "'fuel' contains NaN.*row 7"),
        ("km", -np.inf, "'km' contains infinity.*row 7"),
    ],
)
def test_bad_values_are_named(model, column, value, message):
    table, y = make_table()
    model.train(table, y > 5)
    table.loc[7, column] = value
    for call in (lambda: model.predict(table), lambda: model.train(table, y > 5)):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_imputing_does_not_hide_infinity(form):
    X, y = oracles.make_regression(30, 3)
    X[X < 1], X[2, 0], X[5, 1] = 0, np.nan, np.inf
    with pytest.raises(ValueError, match="'x1' contains infinity, first in row 5"):
        LinearRegression(missing="impute").train(form(X), y)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e200, 1), (1e-200, 1), (1, 1e200), (1, 1e-200)])
def test_units_whose_squares_overflow_are_refused(x_unit, y_unit):
    X, y = oracles.make_regression(30, 2)
    with pytest.raises(ValueError, match="1e140"):
        LinearRegression().train(X * x_unit, y * y_unit)


def test_gaps_in_sparse_input_and_in_whole_columns():
    X, y = oracles.make_regression(80, 5)
    X[X < 1] = 0
    X[::7, :2] = X[:, 4] = np.nan
    weights = np.arange(80.0)
    filled = np.ma.masked_invalid(X)
    filled = np.where(np.isnan(X), np.ma.average(filled, 0, weights).filled(0), X)
    peer = linear_model.LinearRegression().fit(filled, y, weights)
    for form in (np.asarray, sparse.csr_array):
        whole, streamed = LinearRegression(missing="impute"), LinearRegression(missing="impute")
        for rows in (slice(40), slice(40, None)):
            streamed.partial_fit(form(X[rows]), y[rows], weights[rows])
        for model in (whole.train(form(X), y, weights), streamed):
            assert_same_model(model, peer, 1e-10)
            assert_allclose(model.predict(form(X)), peer.predict(filled))


@given(
    st.sampled_from([LinearRegression(), Ridge(), ElasticNet(0.05), Ridge(fit_intercept=False)]),
    st.sets(st.integers(1, 59), max_size=4),
    st.sampled_from(["km", "city", "fuel", "age"]),
    st.booleans(),
    st.integers(0, 50),
)
def test_chunks_in_any_order_give_the_same_model(model, cuts, sorted_by, gaps, seed):
    table, y = make_table(60, gaps, seed)
    y, weights = np.column_stack([y, y**2]), np.random.default_rng(seed).exponential(size=60)
    options = model.get_params() | {"missing": "impute"}
    whole, streamed = type(model)(**options).train(table, y, weights), type(model)(**options)
    order = table.sort_values(sorted_by, ascending=False, na_position="first").index.to_numpy()
    for rows in np.split(order, sorted(cuts)):
        streamed.partial_fit(table.iloc[rows], y[rows], weights[rows])
        streamed = pickle.loads(pickle.dumps(streamed))
    assert streamed.coef_names_ == whole.coef_names_
    assert_same_model(streamed, whole, 1e-9)
    assert_allclose(streamed.design_means_, whole.design_means_)
    assert_allclose(streamed.training_score_, whole.training_score_)
    if type(model) is LinearRegression:
        assert_allclose(streamed.predict_interval(table), whole.predict_interval(table), atol=1e-8)
        assert_allclose(streamed.summary().standard_errors, whole.summary().standard_errors)


def test_partial_fit_continues_train_in_constant_memory():
    X, y = oracles.make_regression(3000, 4)
    model = LinearRegression().train(X[:100], y[:100]).partial_fit(X[100:200], y[100:200])
    size = len(pickle.dumps(model))
    assert_same_model(model.partial_fit(X[200:], y[200:]), LinearRegression().train(X, y), 1e-12)
    assert len(pickle.dumps(model)) <= size + 8


def test_a_saved_stream_keeps_a_column_that_began_late_and_far_from_zero():
    X, y = oracles.make_regression(90, 2)
    X[:, 0] = 1.7e9 + X[:, 0].round(2)
    X[:30, 0] = np.nan
    model = LinearRegression(missing="impute")
    for rows in np.split(np.arange(90), 3):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], y[rows])))
    assert_allclose(model.coef_, LinearRegression(missing="impute").train(X, y).coef_, rtol=1e-7)


def test_a_refused_chunk_changes_nothing():
    X, y = oracles.make_regression(100, 2)
    model = LinearRegression().partial_fit(X[:50], y[:50])
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X * np.nan, y)
    with pytest.raises(ValueError, match="2 target"):
        model.partial_fit(X, X)
    assert_same_model(model.partial_fit(X[50:], y[50:]), LinearRegression().train(X, y), 1e-12)


def test_partial_fit_never_forgets_silently():
    X, y = oracles.make_regression(100, 2)
    with pytest.raises(ValueError, match="cannot continue"):
        pickle.loads(pickle.dumps(Ridge().train(X, y))).partial_fit(X, y)
    with pytest.raises(ValueError, match="huber"):
        LinearRegression(loss="huber").partial_fit(X, y)

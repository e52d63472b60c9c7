"""A summary gives no test that its own fit shows to be invalid, and its tests have their level."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml import LinearRegression, LogisticRegression
from tests.linear import oracles


@pytest.mark.parametrize("by_row", [False, True])
def test_weights_that_balance_classes_are_not_counts(by_row):
    random, p_values = np.random.default_rng(0), []
    for _ in range(200):
        X = random.normal(size=(2000, 2))
        y = random.logistic(size=2000) < X[:, 0] - 3
        weights = np.where(y, 0.5 / y.mean(), 0.5 / (~y).mean()) if by_row else None
        model = LogisticRegression(C=np.inf, class_weight=None if by_row else "balanced")
        p_values.append(model.train(X, y, weights).summary(X, y, weights).p_values[2])
    assert 0.02 < np.mean(np.array(p_values) < 0.05) < 0.09
    for call in (model.summary, lambda: model.summary(X, y, weights, errors="classical")):
        with pytest.raises(ValueError, match=r"for counts.*summary\(X, y\)"):
            call()


@pytest.mark.parametrize("errors", ["classical", "HC0", "HC1", "HC2", "HC3", "cluster"])
@pytest.mark.parametrize("kind", ["regression", "classes", "balanced"])
def test_counts_equal_repeated_rows(kind, errors):
    if (kind, errors) == ("balanced", "classical"):
        errors = None
    X, y = oracles.make_regression(80, 2) if kind == "regression" else oracles.make_classes(80, 2)
    counts, groups = np.random.default_rng(0).integers(0, 30, 80), np.arange(80) // 4
    model = LogisticRegression(C=np.inf, class_weight="balanced" if kind == "balanced" else None)
    model = LinearRegression() if kind == "regression" else model

    def summarise(rows, weights=None, **options):
        model.train(X[rows], y[rows], weights)
        own = groups[rows] if errors == "cluster" else None
        return model.summary(X[rows], y[rows], weights, errors=errors, groups=own, **options)

    repeated = summarise(np.arange(80).repeat(counts))
    counted = summarise(slice(None), counts, weight_type="counts")
    assert_allclose(counted.confidence_intervals, repeated.confidence_intervals, rtol=1e-6)
    assert "weights are taken as counts" in str(counted)
    assert "sampling weights" in str(model.summary(X, y, counts))
    with pytest.raises(ValueError, match="classical errors"):
        model.summary(weight_type="sampling")


def test_the_table_names_its_errors_and_weights():
    X, y = oracles.make_regression(40, 2)
    weights = np.resize([0.5, 1.5], 40)
    assert "classical standard errors\n" in str(LinearRegression().train(X, y).summary())
    streamed = LinearRegression().partial_fit(X, y, weights).partial_fit(X, y)
    assert "taken as precisions" in streamed.summary()._repr_html_()
    model = LogisticRegression(C=np.inf).train(X, np.arange(40) % 3 == 0, weights)
    assert model.summary(weight_type="counts").weight_type == "counts"


def make_levels(sizes, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"x": random.normal(size=sum(sizes))})
    table["level"] = np.repeat([f"{at:03}" for at in range(len(sizes))], sizes)
    return table, table.x + random.normal(size=len(table))


@pytest.mark.parametrize("errors", ["HC0", "HC1", "HC2", "HC3"])
def test_robust_tests_need_several_rows(errors):
    table, y = make_levels([60, 1, 2, 40])
    summary = LinearRegression().train(table, y).summary(table, y, errors=errors)
    assert np.isnan(summary.standard_errors).tolist() == [False, False, True, False, False]
    assert np.isnan(summary.p_values).tolist() == [False, False, True, True, False]
    assert "Too few rows for a robust test: level=001, level=002" in str(summary)
    assert np.isfinite(LinearRegression().train(table, y).summary().p_values).all()

    table, y = make_levels([1, 50, 50])  # every level is measured from the lone row
    summary = LinearRegression().train(table, y).summary(table, y, errors=errors)
    assert np.isfinite(summary.p_values).tolist() == [False, True, False, False]


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_clustered_tests_need_several_clusters(n_classes):
    table, y = make_levels([60] * 12)
    model = LogisticRegression(C=np.inf) if n_classes else LinearRegression()
    y = np.digitize(y, [-0.5, 0.5][: n_classes - 1]) if n_classes else y
    summary = model.train(table, y).summary(table, y, groups=table.level)
    assert summary.unsupported == [name for name in summary.names if name != "x"]
    assert np.isfinite(summary.standard_errors).sum() == max(n_classes - 1, 1)


def test_a_column_that_is_constant_within_levels():
    table, y = make_levels([4] * 300)
    table["size"] = np.random.default_rng(1).normal(size=300).repeat(4)
    summary = LinearRegression().train(table, y).summary()
    assert_array_equal(np.isnan(summary.estimates), np.isnan(summary.standard_errors))
    assert np.flatnonzero(np.isfinite(summary.estimates)).tolist() == [1]
    assert str(summary).endswith("singly: intercept, level (299 levels), size")


@pytest.mark.parametrize("constant", ["category", "ones", "dummies"])
def test_r_squared_is_about_the_mean_if_the_columns_make_a_constant(constant):
    table, y = make_levels([50, 50, 50])
    X = {
        "category": table,
        "ones": table.assign(level=1.0),
        "dummies": pd.get_dummies(table, dtype=float),
    }[constant]
    model = LinearRegression(fit_intercept=False).train(X, y + 100)
    expected = LinearRegression().train(X, y).summary()
    assert_allclose(model.summary().r_squared, model.score(X, y + 100))
    assert_allclose(model.summary().adjusted_r_squared, expected.adjusted_r_squared)
    assert "R² about zero" in str(model.train(table[["x"]], y).summary())


@pytest.mark.filterwarnings("ignore:the classes are separable")
class TestSeparation:
    @pytest.mark.parametrize("solver", ["auto", "gd"])
    @pytest.mark.parametrize("n_features", [2, 200])
    def test_complete(self, solver, n_features):
        X, _ = oracles.make_regression(600, n_features)
        y = X[:, 0] > X[:, 0].mean()
        model = LogisticRegression(C=np.inf, solver=solver, max_iter=300).train(X, y)
        for summary in (model.summary(), model.summary(X, y)):
            assert np.isnan(summary.p_values).all()
            assert "No finite estimate" in str(summary)

    @pytest.mark.parametrize("n_rows", [100, 30_000])
    @pytest.mark.parametrize("n_classes", [2, 3])
    @pytest.mark.parametrize("is_reference", [False, True])
    def test_one_level(self, is_reference, n_classes, n_rows):
        table, y = make_levels([3, n_rows, n_rows] if is_reference else [n_rows, 3, n_rows])
        is_pure = table.level == ("000" if is_reference else "001")
        y = np.where(is_pure, 0, np.digitize(y, [-0.5, 0.5][: n_classes - 1]))
        model = LogisticRegression(C=np.inf).train(table, y)
        rest = LogisticRegression(C=np.inf).train(table[~is_pure], y[~is_pure])
        expected = ["intercept", "level=001", "level=002"] if is_reference else ["level=001"]
        for summary in (model.summary(), model.summary(table, y)):
            assert (summary.unbounded, summary.collinear) == (expected, [])
            assert np.isnan(summary.p_values).sum() == len(expected) * (n_classes - 1)
        errors = rest.summary(table[~is_pure], y[~is_pure]).standard_errors
        assert_allclose(summary.standard_errors[..., 1], errors[..., 1], rtol=1e-4)


@pytest.mark.parametrize("model", [LinearRegression(), LogisticRegression(C=np.inf)], ids=str)
def test_a_descent_that_stops_short_gives_no_tests(model):
    X, y = oracles.make_classes(500, 4, correlation=0.8)
    early = model.set_params(solver="gd", tol=0, max_iter=3).train(X, y).summary()
    assert np.isnan(early.p_values).all() and "stopped short" in str(early)
    assert np.isfinite(model.set_params(max_iter=3000).train(X, y).summary().p_values).all()


def test_an_exact_fit_gives_no_tests():
    X = np.random.default_rng(0).integers(10, size=(30, 3))
    summary = LinearRegression().train(X, 2 * X[:, 0] + 1).summary()
    assert_allclose(summary.estimates, [1, 2, 0, 0], atol=1e-12)
    assert np.isnan(summary.p_values).all() and "exact fit" in str(summary)

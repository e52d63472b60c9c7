"""`penalty_factor` is the same as rescaling columns, by every route."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from fastml import ElasticNet, Lasso, LinearRegression, LogisticRegression, PoissonRegressor, Ridge

MODELS = [
    Ridge(20.0),
    ElasticNet(0.1),
    LinearRegression(alpha=0.1, l1_ratio=0.5, solver="gd"),
    LogisticRegression(C=0.2, l1_ratio=0.5, tol=1e-8),
    PoissonRegressor(alpha=0.1, l1_ratio=0.5, tol=1e-8),
]


def problem(n_rows, width):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, width))
    return (
        X,
        random.poisson(np.exp(0.5 * X[:, 0] - 0.4 * X[:, 1])),
        10 ** random.uniform(-2, 2, width),
    )


@pytest.mark.parametrize("shape", [(300, 5), (60, 300)])
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_std_equals_standardising_first(model, shape):
    X, y, units = problem(*shape)
    X, y = X * units + 3, np.minimum(y, 2)
    expected = clone(model).train((X - X.mean(axis=0)) / X.std(axis=0), y).coef_
    actual = clone(model).set_params(penalty_factor="std").train(X, y).coef_
    assert_allclose(actual * X.std(axis=0), expected, atol=1e-5)


def test_a_factor_is_a_change_of_units():
    X, y, factors = problem(200, 6)
    actual = Lasso(0.02, penalty_factor=list(factors)).train(X, y).coef_
    assert_allclose(actual * factors, Lasso(0.02).train(X / factors, y).coef_, atol=1e-9)


def test_a_factor_of_zero_frees_all_the_levels_of_a_column():
    X, y, _ = problem(200, 2)
    table = pd.DataFrame({"a": X[:, 0], "side": np.where(X[:, 1] > 0, "left", "right")})
    expected = LinearRegression().train(table[["side"]], y).predict(table)
    model = Lasso(100, penalty_factor={"side": 0})
    assert_allclose(clone(model).train(table, y).predict(table), expected)
    assert_allclose(model.partial_fit(table, y).predict(table), expected)


@pytest.mark.parametrize("given", ["sd", [1], [1, -1], {"b": 1}, [1, np.nan], 2])
def test_bad_factors_are_named(given):
    with pytest.raises(ValueError, match="penalty_factor"):
        Ridge(penalty_factor=given).train(*problem(20, 2)[:2])

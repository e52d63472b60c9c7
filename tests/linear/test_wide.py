"""L1 penalties on more columns than rows, judged by the conditions that define the optimum."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastml import ElasticNet
from fastml._dispatch import core
from fastml._engine.linear.solvers.columns import solve_dual
from tests.linear import oracles


def optimality_error(X, residuals, coefficients, l1, l2, positive):
    """Return the least subgradient of the objective, given weighted residuals."""
    slopes = X.T @ residuals + l2 * coefficients
    at_zero = np.maximum((-slopes if positive else np.abs(slopes)) - l1, 0)
    return np.where(coefficients == 0, at_zero, np.abs(slopes + l1 * np.sign(coefficients)))


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    alpha=st.sampled_from([1, 0.03, 1e-4]),
    l1_ratio=st.sampled_from([0.1, 0.9, 1]),
    correlation=st.sampled_from([0, 0.9]),
    positive=st.booleans(),
    fit_intercept=st.booleans(),
    is_messy=st.booleans(),
)
def test_wide_fits_are_optimal(
    seed, alpha, l1_ratio, correlation, positive, fit_intercept, is_messy
):
    X, y = oracles.make_regression(90, 700, seed, correlation)
    random, weights = np.random.default_rng(seed), np.ones(90)
    if is_messy:
        X = np.asfortranarray(X * 10 ** random.uniform(-2, 2, 700))
        X[:, 0], X[:, 1], X[:, 2] = 0, 5, X[:, 3]
        weights = random.integers(3, size=90) * 0.5
    options = {"l1_ratio": l1_ratio, "positive": positive, "fit_intercept": fit_intercept}
    model = ElasticNet(alpha=alpha, **options).train(X, y, weights)
    residuals = (model.predict(X) - y) * weights / weights.sum()
    errors = optimality_error(
        X, residuals, model.coef_, alpha * l1_ratio, alpha * (1 - l1_ratio), positive
    )
    assert (errors <= 1e-9 * np.abs(X).max(axis=0) * np.abs(y).max()).all()
    assert not fit_intercept or abs(residuals.sum()) < 1e-9 * np.abs(y).max()
    assert not positive or model.coef_.min() == 0


@pytest.mark.parametrize("positive", [False, True])
def test_sweeps_on_columns_equal_those_on_their_gram_matrix(positive):
    X, y = oracles.make_regression(50, 20)
    theta, residuals = np.zeros(20), -y
    penalty = core.LinearPenalty(3, 2, positive, np.ones(20, bool), 0)
    assert core.sweep_columns(X.T.copy(), residuals, theta, penalty, 1e-13, 100_000)[1]
    expected = oracles.coordinate_descent(X.T @ X, X.T @ y, 3, 2, positive)
    np.testing.assert_allclose(theta, expected, atol=1e-9)
    np.testing.assert_allclose(residuals, X @ theta - y, atol=1e-9)


@pytest.mark.parametrize("positive", [False, True])
def test_the_dual_alone_reaches_the_optimum(positive):
    X, y = oracles.make_regression(40, 300)
    penalty = core.LinearPenalty(0.1, 0.1, positive, np.ones(301, bool))
    theta = solve_dual(penalty, oracles.open_design(X), X.T.copy(), y, np.zeros(300))
    assert optimality_error(X, X @ theta - y, theta, 0.1, 0.1, positive).max() < 1e-7

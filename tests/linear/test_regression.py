"""Every regression solver reaches the optimum that scikit-learn reaches when pressed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_diabetes

from fastml import ElasticNet, Lasso, LinearRegression, Ridge
from fastml._engine.linear.solvers import least_squares
from tests.linear import oracles
from tests.linear.oracles import assert_same_model

TIGHT = {"tol": 1e-13, "max_iter": 200_000}
PAIRS = {
    "least squares": (LinearRegression, {}, linear_model.LinearRegression, {"tol": 1e-12}),
    "ridge": (Ridge, {"alpha": 3.0}, linear_model.Ridge, {"solver": "svd"}),
    "lasso": (Lasso, {"alpha": 0.3}, linear_model.Lasso, TIGHT),
    "net": (ElasticNet, {"alpha": 0.2, "l1_ratio": 0.3}, linear_model.ElasticNet, TIGHT),
    "positive": (ElasticNet, {"alpha": 0.2, "positive": True}, linear_model.ElasticNet, TIGHT),
}


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(200, 7), (20, 45), (700, 280), (50, 400)])
@pytest.mark.parametrize("name", PAIRS)
def test_against_scikit_learn(name, shape, fit_intercept):
    ours, options, theirs, tight = PAIRS[name]
    X, y = oracles.make_regression(*shape, correlation=0.2)
    y = np.column_stack([y, X[:, 0] + np.cos(y)])
    weights = np.random.default_rng(1).integers(0, 4, len(y)).astype(float)
    model = ours(fit_intercept=fit_intercept, **options).train(X, y, weights)
    peer = theirs(fit_intercept=fit_intercept, **options, **tight).fit(X, y, weights)
    assert_same_model(model, peer, 1e-8)
    assert_allclose(model.predict(X), peer.predict(X), atol=1e-6)
    assert_allclose(model.training_score_, model.score(X, y, weights), atol=1e-9)


@pytest.mark.parametrize("name", PAIRS)
def test_real_unscaled_table(name):
    ours, options, theirs, tight = PAIRS[name]
    X, y = load_diabetes(return_X_y=True, scaled=False)
    assert_same_model(ours(**options).train(X, y), theirs(**options, **tight).fit(X, y), 1e-9)


@pytest.mark.parametrize("shape", [(400, 30), (300, 1100)])
@pytest.mark.parametrize("name", PAIRS)
def test_sparse_equals_dense(name, shape):
    ours, options, _, _ = PAIRS[name]
    X = sparse.random_array(shape, density=0.05, rng=0, format="csc") * 20
    y = X @ np.random.default_rng(0).normal(size=shape[1]) + np.cos(np.arange(shape[0]))
    model = ours(**options).train(X, y)
    assert_same_model(model, ours(**options).train(X.toarray(), y), 1e-8)
    assert_allclose(model.predict(X), model.predict(X.toarray()), atol=1e-10)


def test_wide_data_with_repeated_rows():
    X, y = oracles.make_regression(30, 270)
    X[1] = X[0]
    peer = linear_model.LinearRegression(tol=1e-12).fit(X, y)
    assert_same_model(LinearRegression().train(X, y), peer, 1e-9)


def test_dependent_columns_on_many_rows_get_the_shortest_solution():
    X, y = oracles.make_regression(20_000, 4)
    X = np.column_stack([X, np.eye(3)[np.arange(len(y)) % 3], 0.1 * X[:, 0] + 7 * X[:, 1]])
    peer = linear_model.LinearRegression(tol=1e-10).fit(X, y)
    assert_same_model(LinearRegression().train(X, y), peer, 1e-10)


def test_elastic_net_with_too_many_coefficients_for_a_working_set():
    X = sparse.random_array((1500, 4000), density=0.005, rng=0, format="csc")
    y = X @ np.random.default_rng(0).normal(size=4000)
    options = {"alpha": 1e-3, "l1_ratio": 0.02}
    model = ElasticNet(**options).train(X, y)
    assert np.count_nonzero(model.coef_) > 1500
    assert_same_model(model, linear_model.ElasticNet(**options, tol=1e-10).fit(X, y), 1e-5)


def test_non_negative_least_squares():
    X, y = oracles.make_regression(300, 12, correlation=0.9)
    peer = linear_model.LinearRegression(positive=True).fit(X, y)
    assert_same_model(LinearRegression(positive=True).train(X, y), peer, 1e-10)


@given(st.integers(2, 60), st.integers(1, 20), st.integers(1, 200), st.sampled_from([0.0, 0.7]))
def test_descent_takes_the_textbook_steps(n_rows, n_features, n_steps, momentum):
    X, y = oracles.make_regression(n_rows, n_features)
    rate = 1.5 * n_rows / np.linalg.norm(oracles.with_ones(X), 2) ** 2
    model = LinearRegression(
        solver="gd", standardize=False, learning_rate=rate, max_iter=n_steps, tol=0
    )
    model.set_params(momentum=momentum).train(X, y)
    theta, losses = oracles.textbook_descent(X, y, rate, n_steps, momentum)
    assert model.n_iter_ == n_steps
    assert_allclose(oracles.parameters(model)[0], theta, atol=1e-11)
    assert_allclose(model.loss_history_, losses, rtol=1e-6, atol=1e-14 * losses[0])


def test_descent_without_a_gram_matrix_takes_the_same_steps(monkeypatch):
    monkeypatch.setattr(least_squares, "_gram_fits", lambda passes: False)
    X, y = oracles.make_regression(50, 9)
    model = LinearRegression(solver="gd", standardize=False, learning_rate=0.01, max_iter=40, tol=0)
    theta, losses = oracles.textbook_descent(X, y, 0.01, 40)
    assert_allclose(oracles.parameters(model.train(X, y))[0], theta, atol=1e-12)
    assert_allclose(model.loss_history_, losses)


def test_loss_history_stays_accurate_near_a_perfect_fit():
    X, _ = oracles.make_regression(100, 3)
    y = X @ [1.0, 2.0, 3.0] + 1000
    model = LinearRegression(solver="gd").train(X, y)
    assert_allclose(model.loss_history_[0], np.mean(y**2) / 2)
    assert_allclose(model.loss_history_[-1], np.mean((model.predict(X) - y) ** 2) / 2, rtol=1e-2)
    assert (np.diff(model.loss_history_) < 0).all()
    assert len(model.loss_history_) == model.n_iter_ + 1


@pytest.mark.parametrize(("solver", "tolerance"), [("gd", 1e-7), ("sgd", 2e-3)])
@pytest.mark.parametrize(
    "options",
    [
        {"momentum": 0.8},
        {"alpha": 0.5},
        {"alpha": 0.5, "l1_ratio": 0.7},
        {"positive": True},
        {"fit_intercept": False},
        {"standardize": False},
        {"loss": "huber"},
    ],
    ids=str,
)
def test_descent_reaches_the_optimum(solver, tolerance, options):
    X, y = oracles.make_regression(600, 6, correlation=0.6)
    weights = np.random.default_rng(0).exponential(size=len(y))
    model = LinearRegression(solver=solver, random_state=0, **options).train(X, y, weights)
    exact = LinearRegression(**options | {"momentum": 0.0}).train(X, y, weights)
    assert_same_model(model, exact, max(tolerance, 1e-5 * ("loss" in options)))


def test_one_epoch_comes_close_even_on_sorted_rows():
    X, y = oracles.make_regression(100_000, 10)
    X, y = X[y.argsort()], np.sort(y)
    model = LinearRegression(solver="sgd", max_iter=1, tol=0, random_state=0).train(X, y)
    assert model.loss_history_[-1] < 1.01 * 0.5 * np.var(
        y - LinearRegression().train(X, y).predict(X)
    )
    assert_allclose(model.loss_history_[0], np.var(y) / 2)


def test_the_seed_decides_the_shuffle():
    X, y = oracles.make_regression(300, 4)
    first, again, other = (
        LinearRegression(solver="sgd", batch_size=5, random_state=seed).train(X, y).coef_
        for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_running_out_of_steps_warns(solver):
    X, y = oracles.make_regression(100, 5, correlation=0.9)
    with pytest.warns(UserWarning, match="did not converge in 3 iterations"):
        LinearRegression(solver=solver, max_iter=3).train(X, y)


@pytest.mark.parametrize(("n_rows", "n_features"), [(300, 4), (40_000, 4), (1500, 170)])
@pytest.mark.parametrize("alpha", [0.0, 0.05])
def test_huber(n_rows, n_features, alpha):
    X, y = oracles.make_regression(n_rows, n_features)
    X -= X.mean(axis=0)
    y[::10] += 30
    model = LinearRegression(loss="huber", alpha=alpha).train(X, y)
    peer = linear_model.HuberRegressor(alpha=alpha * n_rows, tol=1e-9, max_iter=2000).fit(X, y)
    assert_same_model(model, peer, 2e-4)
    assert_allclose(model.scale_, peer.scale_, rtol=1e-3)


def test_huber_ignores_units_and_the_size_of_an_outlier():
    X, y = oracles.make_regression(200, 3)
    y[0] = 1e3
    plain = LinearRegression(loss="huber").train(X, y)
    y[0] = 1e15
    scaled = LinearRegression(loss="huber").train(X * 1e6, y * 1e-6)
    assert_allclose(scaled.coef_ * 1e12, plain.coef_, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "direct", "alpha": 1, "l1_ratio": 0.5}, "direct.*l1_ratio"),
        ({"solver": "direct", "positive": True}, "direct.*positive"),
        ({"solver": "direct", "loss": "huber"}, "direct.*huber"),
        ({"momentum": 0.5}, "momentum needs"),
        ({"learning_rate": 0.5}, "learning_rate needs"),
        ({"solver": "gd", "batch_size": 4}, "batch_size needs"),
        ({"solver": "gd", "momentum": 1}, "momentum"),
        ({"solver": "gd", "learning_rate": 0}, "learning_rate"),
        ({"solver": "newton"}, "solver"),
        ({"alpha": -1}, "alpha"),
        ({"max_iter": 0}, "max_iter"),
        ({"missing": "drop"}, "missing"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        LinearRegression(**options).train(*oracles.make_regression(10, 2))

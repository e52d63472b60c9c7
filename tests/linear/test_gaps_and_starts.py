"""Duality gaps, warm starts, and a penalty for each target."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastml import ElasticNet, Lasso, LassoCV, Ridge
from fastml._errors import ParameterError
from tests.linear import oracles

SHAPES = [(200, 12), (700, 280), (60, 400)]


def objective_and_gap(model, X, y, weights):
    """The elastic net as a lasso on augmented rows, whose scaled residuals are the dual point."""
    l1, l2 = model.alpha * model.l1_ratio, model.alpha * (1 - model.l1_ratio)
    roots, w = np.sqrt(weights / weights.sum()), model.coef_
    if model.fit_intercept:
        X, y = X - np.average(X, 0, weights), y - np.average(y, 0, weights)
    rows = np.vstack([X * roots[:, None], l2**0.5 * np.eye(len(w))])
    target = np.append(y * roots, 0 * w)
    residuals = target - rows @ w
    pulls = residuals @ rows
    dual = residuals / max(1, (pulls if model.positive else np.abs(pulls)).max() / l1)
    primal = residuals @ residuals / 2 + l1 * np.abs(w).sum()
    return primal, primal - (dual @ target - dual @ dual / 2)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 1.0}, {"positive": True}, {"fit_intercept": False}]
)
def test_the_gap_is_the_textbook_one_and_bounds_the_error(shape, options):
    X, y = oracles.make_regression(*shape, correlation=0.7)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    exact = ElasticNet(0.05, **options).train(X, y, weights)
    with pytest.warns(ConvergenceWarning):
        rough = ElasticNet(0.05, max_iter=1, **options).train(X, y, weights)
    least = objective_and_gap(exact, X, y, weights)[0]
    value, gap = objective_and_gap(rough, X, y, weights)
    assert 0 <= exact.dual_gap_ < 1e-7 * least
    assert rough.dual_gap_ == pytest.approx(gap, rel=1e-6, abs=1e-9 * least)
    assert rough.dual_gap_ >= value - least - 1e-9 * least


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0.0}, {"alpha": 0.0}, {"penalty_factor": {"x0": 0}}]
)
def test_every_route_gives_each_target_a_gap(shape, options):
    X, y = oracles.make_regression(*shape)
    model = ElasticNet(**options).train(X, np.column_stack([y, -2 * y]))
    assert model.dual_gap_.shape == (2,)
    assert_allclose(model.dual_gap_, 0, atol=1e-7 * y.var())
    assert np.array_equal(pickle.loads(pickle.dumps(model)).dual_gap_, model.dual_gap_)


def test_chunks_and_cross_validation_give_a_gap():
    X, y = oracles.make_regression(100, 5)
    models = LassoCV().train(X, y), Lasso().partial_fit(X, y), Lasso(0.0).partial_fit(X, y)
    assert all(0 <= model.dual_gap_ < 1e-9 for model in models)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_warm_start_saves_sweeps_and_keeps_the_optimum(shape, container):
    X, y = oracles.make_regression(*shape, correlation=0.7)
    X = container(X)
    cold, warm = Lasso(0.05).train(X, y), Lasso(0.5, warm_start=True).train(X, y)
    warm.set_params(alpha=0.05).train(X, y)
    assert_allclose(warm.coef_, cold.coef_, atol=1e-7)
    assert warm.train(X, y).n_iter_ < cold.n_iter_
    assert_allclose(warm.train(X, np.column_stack([y, y])).coef_[1], cold.coef_, atol=1e-7)
    assert warm.set_params(positive=True).train(X, np.column_stack([y, y])).coef_.min() >= 0


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_ridge_takes_an_alpha_for_each_target(shape, container):
    X, y = oracles.make_regression(*shape)
    Y, alphas = np.column_stack([y, X[:, 0] - y, y**2]), np.array([0.1, 30, 2000])
    ours, theirs = Ridge(alphas).train(container(X), Y), linear_model.Ridge(alphas).fit(X, Y)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-6, atol=1e-7)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-6)
    assert ours.training_score_ == pytest.approx(theirs.score(X, Y))


def test_alphas_must_match_the_targets():
    X, y = oracles.make_regression(30, 3)
    with pytest.raises(ParameterError, match="alpha has 2 values, but y has 1 target"):
        Ridge([1, 2]).train(X, y)
    with pytest.raises(ParameterError, match="alpha"):
        Ridge([1, -2]).train(X, np.column_stack([y, y]))
    with pytest.raises(ParameterError, match="one alpha"):
        Ridge([1, 2]).partial_fit(X, np.column_stack([y, y]))
    assert np.array_equal(Ridge([3]).train(X, y).coef_, Ridge(3).train(X, y).coef_)

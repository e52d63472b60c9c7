"""Logistic regression reaches the optimum by default, whatever the shape or scale."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import datasets, linear_model

from fastml import LogisticRegression
from tests.linear import oracles
from tests.linear.oracles import assert_same_model


def tight(**options):
    return linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)


def optimality_gap(model, X, y):
    """Return the largest subgradient of the mean objective, for columns of unit spread."""
    X = X.toarray() if sparse.issparse(X) else X
    slopes = model.predict_proba(X) - (y[:, None] == model.classes_)
    slopes = slopes[:, -len(model.coef_) :]
    l1, l2 = model.l1_ratio / model.C, (1 - model.l1_ratio) / model.C
    smooth = slopes.T @ (X - X.mean(axis=0)) + l2 * model.coef_
    gaps = np.where(model.coef_, smooth + l1 * np.sign(model.coef_), (abs(smooth) - l1).clip(0))
    return max(abs(gaps / (X.std(axis=0) + 1e-9)).max(), abs(slopes.sum(axis=0)).max()) / len(y)


@pytest.mark.parametrize("name", ["breast_cancer", "wine", "iris", "digits"])
def test_real_unscaled_tables(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    model, peer = LogisticRegression().train(X, y), tight().fit(X, y)
    assert_same_model(model, peer, 1e-5)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-5)
    assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-3)
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X), atol=1e-14)
    assert (model.predict(X) == peer.predict(X)).all()


@pytest.mark.parametrize("shape", [(50_000, 6, 2), (40_000, 3, 4), (60, 250, 2), (900, 20, 12)])
@pytest.mark.parametrize(
    "options", [{}, {"C": 0.01, "class_weight": "balanced"}, {"fit_intercept": False}], ids=str
)
def test_against_scikit_learn(shape, options):
    X, y = oracles.make_classes(*shape, correlation=0.7)
    weights = np.random.default_rng(0).integers(0, 3, len(y)).astype(float)
    model = LogisticRegression(**options).train(X, y, weights)
    assert_same_model(model, tight(**options).fit(X, y, weights), 1e-5)


@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
@pytest.mark.parametrize("shape", [(300, 10, 2), (300, 10, 4), (60, 1200, 2), (200, 300, 4)])
def test_l1_is_optimal_and_sparse(shape, l1_ratio):
    X, y = oracles.make_classes(*shape, correlation=0.3)
    model = LogisticRegression(C=0.05, l1_ratio=l1_ratio).train(X, y)
    assert optimality_gap(model, X, y) < 1e-6
    assert 0 < np.count_nonzero(model.coef_) < model.coef_.size


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_wide_sparse(n_classes, l1_ratio):
    X = sparse.random_array((400, 8000), density=0.003, rng=0, format="csr")
    y = (X @ np.random.default_rng(0).normal(size=(8000, n_classes))).argmax(axis=1)
    model = LogisticRegression(C=5, l1_ratio=l1_ratio, max_iter=3000 if l1_ratio else 100).train(
        X, y
    )
    assert optimality_gap(model, X, y) < 1e-6


def test_a_hundred_classes():
    X, y = oracles.make_classes(1500, 6, 100)
    assert optimality_gap(LogisticRegression().train(X, y), X, y) < 1e-6


@pytest.mark.parametrize("C", [1.0, np.inf])
def test_a_sample_that_misses_what_matters(C):
    X, y = oracles.make_classes(100_000, 4)
    X[:, 0], X[:, 1] = 0, X[:, 2]
    X[500:506, 0], y[500:506] = 1, [1, 1, 1, 1, 0, 0]
    X[900:908, 1] += [1, -1] * 4
    X[900:908, 3], y[900:908] = 0, [1, 1, 0, 0, 1, 0, 1, 0]
    assert_same_model(LogisticRegression(C=C).train(X, y), tight(C=C).fit(X, y), 1e-5)


def test_rare_indicator_columns_do_not_stall_a_weak_penalty():
    random = np.random.default_rng(0)
    levels = np.minimum(random.geometric(0.12, 17_000) - 1, 69)
    y = (levels + random.integers(2, size=len(levels))) % 4
    model = LogisticRegression(C=1e4).train(np.eye(70)[levels], y)
    assert model.n_iter_[0] < 1000


def test_unpenalised_twins_share_their_effect():
    X, y = oracles.make_classes(300, 2)
    single = LogisticRegression(penalty=None).train(X, y)
    twins = LogisticRegression(penalty=None).train(np.column_stack([X, X[:, 1] + 2]), y)
    assert_allclose(twins.coef_[0], single.coef_[0, [0, 1, 1]] / [1, 2, 2], rtol=1e-7)
    assert twins.summary().collinear == ["intercept", "x1", "x2"]


@pytest.mark.parametrize(("solver", "tolerance"), [("gd", 1e-5), ("sgd", 2e-3)])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"C": 0.05, "l1_ratio": 0.5}, {"momentum": 0.8}], ids=str)
def test_descent(solver, tolerance, n_classes, options):
    X, y = oracles.make_classes(400, 5, n_classes, correlation=0.5)
    model = LogisticRegression(solver=solver, random_state=0, **options).train(X, y)
    exact = LogisticRegression(**options | {"momentum": 0.0}).train(X, y)
    assert_same_model(model, exact, tolerance)
    assert_allclose(model.loss_history_[0], np.log(n_classes))
    assert len(model.loss_history_) == model.n_iter_[0] + 1


def test_warm_start_resumes():
    X, y = oracles.make_classes(300, 4, 3)
    model = LogisticRegression(warm_start=True).train(X, y)
    assert model.n_iter_[0] > 2
    assert model.train(X, y).n_iter_[0] == 1
    assert model.train(X[:, :2], y).coef_.shape == (3, 2)


@pytest.mark.parametrize("seed", range(6))
def test_classes_that_a_weak_penalty_lets_be_predicted_perfectly(seed):
    X, _ = oracles.make_regression(3, 270, seed, correlation=0.9)
    X[:, 0] += 1e5
    y = np.arange(3)
    assert optimality_gap(LogisticRegression(C=1e4).train(X, y), X, y) < 1e-9


def test_penalty_names():
    X, y = oracles.make_classes(100, 4)
    for named, plain in [("l1", {"l1_ratio": 1}), ("l2", {}), (None, {"C": np.inf})]:
        model = LogisticRegression(named, solver="liblinear").train(X, y)
        assert_same_model(model, LogisticRegression(**plain).train(X, y), 0)


def test_labels_of_many_classes_take_memory_by_the_block():
    random = np.random.default_rng(0)
    X = {"x": random.normal(size=60_000), "kind": random.choice(["a", "b"], 60_000)}
    model = LogisticRegression().train({k: v[:1000] for k, v in X.items()}, np.arange(1000) % 500)
    X["kind"][-1] = "c"
    tracemalloc.start()
    labels = model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6  # every row's scores would take 240 MB
    last = {name: values[-3000:] for name, values in X.items()}
    assert np.array_equal(labels[-3000:], model.decision_function(last).argmax(axis=1))
    X["x"][50_000] = np.nan
    with pytest.raises(ValueError, match="row 50000"):
        model.predict(X)

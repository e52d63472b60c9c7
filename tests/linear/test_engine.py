"""What the engine offers beyond today's estimators: factors, offsets and starts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastml import LinearRegression, LogisticRegression
from fastml._engine.linear.design import Design
from fastml._engine.linear.losses import HuberLoss, LogLoss, SquaredLoss
from fastml._engine.linear.problem import Penalty, Settings
from fastml._engine.linear.solving import solve
from tests.linear import oracles

SHAPES = {"tall": (300, 6), "mid": (600, 280), "wide": (60, 500), "sparse": (300, 1100)}


def make_case(shape, n_classes):
    X, y = oracles.make_classes(*SHAPES[shape], n_classes or 4)
    if shape == "sparse":
        X = sparse.csr_array(X * (np.random.default_rng(0).random(X.shape) < 0.05))
    return X, y, LogLoss(np.bincount(y).tolist()) if n_classes else SquaredLoss()


@pytest.mark.parametrize("l1", [0.0, 0.003])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    ("shape", "solver"), [*((shape, "auto") for shape in SHAPES), ("tall", "gd")]
)
def test_factors_and_offsets_give_the_optimum(shape, solver, n_classes, l1):
    X, y, loss = make_case(shape, n_classes)
    random = np.random.default_rng(0)
    factors = np.append([0, np.inf], random.uniform(0.5, 2, X.shape[1] - 2))
    offsets = random.normal(size=len(y)) if n_classes < 3 else None
    design = oracles.open_design(X, y).changed(offsets=offsets)
    fit = solve(design, loss, Penalty(l1, 0.02, factors=factors), None, Settings(solver=solver))

    scores = X @ fit.coefficients.T + fit.intercepts + (0 if offsets is None else offsets[:, None])
    slopes = oracles.row_derivatives(scores, y, n_classes)[1] / len(y)
    assert not fit.coefficients[:, 1].any()
    factors[1] = 0
    smooth = (X.T @ slopes).T + 0.02 * factors * fit.coefficients
    gaps = np.where(
        fit.coefficients,
        abs(smooth + l1 * factors * np.sign(fit.coefficients)),
        abs(smooth) - l1 * factors,
    )
    assert np.delete(gaps, 1, axis=1).max() < 1e-5
    assert abs(slopes.sum(axis=0)).max() < 1e-5


@pytest.mark.parametrize(
    ("shape", "loss", "l1", "solver"),
    [
        ("tall", SquaredLoss(), 0.01, "auto"),
        ("tall", SquaredLoss(), 0.0, "gd"),
        ("mid", SquaredLoss(), 0.01, "auto"),
        ("sparse", SquaredLoss(), 0.0, "auto"),
        ("tall", HuberLoss(1.35), 0.0, "auto"),
    ],
)
def test_a_start_saves_steps_and_keeps_the_optimum(shape, loss, l1, solver):
    design = oracles.open_design(*make_case(shape, 0)[:2])
    penalty, settings = Penalty(l1, 0.01), Settings(solver=solver)
    cold = solve(design, loss, penalty, None, settings)
    warm = solve(design, loss, penalty, cold, settings)
    assert_allclose(warm.thetas(), cold.thetas(), atol=1e-5)
    assert warm.n_iter < cold.n_iter or isinstance(loss, HuberLoss)


@pytest.mark.parametrize(
    "model", [LogisticRegression(), LinearRegression(loss="huber")], ids=["log", "huber"]
)
def test_descent_makes_no_python_call_for_a_step(model, monkeypatch):
    calls, gradient = [], Design.gradient
    monkeypatch.setattr(Design, "gradient", lambda *rest: calls.append(1) or gradient(*rest))
    model.set_params(solver="gd", tol=0, max_iter=5000).train(*oracles.make_classes(50, 3))
    assert len(model.loss_history_) > 5000 and len(calls) < 100


@pytest.mark.parametrize(("solver", "shape"), [("sgd", (900, 260)), ("gd", (2500, 1050))])
def test_a_summary_exists_whichever_route_was_quickest(solver, shape):
    X = sparse.random_array(shape, density=0.02, rng=0, format="csr")
    y = np.cos(np.arange(shape[0]))
    errors = LinearRegression(solver=solver).train(X, y).summary().standard_errors
    assert_allclose(errors, LinearRegression().train(X, y).summary().standard_errors, rtol=1e-6)


def test_assigned_coefficients_take_effect():
    X, y = oracles.make_classes(40, 3)
    model, before = LinearRegression().train(X, y), LogisticRegression().train(X, y)
    model.coef_, model.intercept_ = [1, 2, 3], 4
    model.coef_[0] = 0
    assert_allclose(model.predict(X), X @ [0, 2, 3] + 4)
    fit, before.classes_ = before.fit_, ["no", "yes"]
    assert set(before.predict(X)) == {"no", "yes"} and fit.classes.tolist() == [0, 1]
    with pytest.raises(AttributeError):
        model.design_means_ = np.zeros(3)

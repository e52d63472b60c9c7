"""Each linear kernel beside its NumPy oracle: pytest bench/test_linear_kernels.py"""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastml import LinearRegression
from fastml._dispatch import core
from fastml._engine.linear.factor import factor_matrix
from fastml._engine.linear.losses import LogLoss, SquaredLoss
from fastml._engine.linear.passes import find_moments
from tests.linear import oracles

MILLION, WIDTH = 1_000_000, 48
THETA = np.linspace(-0.1, 0.1, WIDTH + 1)
CENTRE = np.zeros(WIDTH + 1)

pytestmark = pytest.mark.parametrize("engine", ["fastml", "numpy"])


@cache
def tall(order="C"):
    X, y = oracles.make_regression(MILLION, WIDTH)
    return np.asarray(X, order=order), y


def race(benchmark, group, engine, ours, oracle):
    """Time one of two functions, and check it against the other."""
    benchmark.group = group
    result = benchmark(ours if engine == "fastml" else oracle)
    if engine == "fastml":
        expected = oracle()
        assert_allclose(result, expected, atol=1e-9 * np.abs(expected).max())


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_gradient(benchmark, engine, loss, order):
    X, y = tall(order)
    y, kernel_loss = (y, SquaredLoss()) if loss == "squared" else (1.0 * (y > 3), LogLoss([1, 1]))
    design, oracle = oracles.open_design(X, y), getattr(oracles, f"{loss}_gradient")
    race(
        benchmark,
        f"{loss} gradient, a million rows, order {order}",
        engine,
        lambda: design.gradient(kernel_loss, CENTRE, THETA)[:-2],
        lambda: oracle(X, y, THETA)[1],
    )


@pytest.mark.parametrize("order", "CF")
def test_covariances(benchmark, engine, order):
    X, y = tall(order)
    design = oracles.open_design(X, y)
    race(
        benchmark,
        f"covariances, a million rows, order {order}",
        engine,
        lambda: find_moments(design, covariances=True).covariances[:WIDTH, :WIDTH],
        lambda: oracles.covariances(X, y)[:WIDTH, :WIDTH],
    )


def test_scores(benchmark, engine):
    X, _ = tall()
    design = oracles.open_design(X)
    race(
        benchmark,
        "scores, a million rows",
        engine,
        lambda: design.scores(CENTRE, THETA)[0][:, 0],
        lambda: oracles.scores(X, THETA),
    )


def steps_on_gram(gram, linear, rate, n_steps):
    """Return theta at the start and after each step. As in fastml, no step reads the rows."""
    thetas = np.zeros((n_steps + 1, len(linear)))
    for at in range(n_steps):
        thetas[at + 1] = thetas[at] - rate * (gram @ thetas[at] - linear)
    return thetas


def losses_of_descent(X, y, rate, n_steps):
    sums, n_rows = X.sum(axis=0), len(y)
    gram = np.block([[X.T @ X, sums[:, None]], [sums, n_rows]]) / n_rows
    linear = np.append(y @ X, y.sum()) / n_rows
    thetas = steps_on_gram(gram, linear, rate, n_steps)
    return ((thetas @ gram / 2 - linear) * thetas).sum(axis=1) + y @ y / (2 * n_rows)


@pytest.mark.parametrize(("n_rows", "n_features"), [(24, 1), (MILLION, 4)])
def test_thousand_steps(benchmark, engine, n_rows, n_features):
    """The whole of `train`, from the rows to the losses of every step."""
    X, y = oracles.make_regression(n_rows, n_features)
    model = LinearRegression(
        solver="gd", standardize=False, learning_rate=0.01, max_iter=1000, tol=0
    )
    race(
        benchmark,
        f"1,000 steps of descent, {n_rows:,} rows",
        engine,
        lambda: model.train(X, y).loss_history_,
        lambda: losses_of_descent(X, y, 0.01, 1000),
    )


def test_thousand_steps_in_the_kernel(benchmark, engine):
    """The loop alone, which on 24 rows takes less time than reading the input."""
    X, y = oracles.make_regression(24, 1)
    rows, ones = oracles.with_ones(X), np.ones(2)
    gram, linear, rates = rows.T @ rows / 24, y @ rows / 24, np.full(2, 0.01)
    penalty = core.LinearPenalty(0, 0, False, np.ones(2, bool))

    def descend():
        theta = np.zeros(2)
        descent = core.LinearDescent(theta, penalty, rates, ones, 0, 0, 1, True)
        descent.run_on_gram(gram, linear, np.empty(1000))
        return theta

    group = "1,000 steps of descent, 24 rows, loop alone"
    race(benchmark, group, engine, descend, lambda: steps_on_gram(gram, linear, 0.01, 1000)[-1])


def test_epoch(benchmark, engine):
    X, y = tall()
    design, order = oracles.open_design(X, y), np.random.default_rng(0).permutation(MILLION)
    ones = np.ones(WIDTH + 1)
    penalty = core.LinearPenalty(0, 0, False, ones > 0)

    def run():
        theta = np.zeros(WIDTH + 1)
        descent = core.LinearDescent(theta, penalty, 1e-3 * ones, ones, 0, 0, 1, False)
        task = core.LinearTask(design.rows, CENTRE, order, 0, MILLION)
        descent.use_batches(task, core.ResidualLoss(), 32, 1, MILLION, 0)  # one run stays in order
        unmeasured = core.LinearObjective(None, core.ResidualLoss(), 1, lambda theta: 0)
        descent.run(unmeasured, np.zeros(WIDTH + 3), False, np.full(2, np.inf), 0, False, 0)
        return theta

    group = "epoch of batches of 32, a million rows"
    race(benchmark, group, engine, run, lambda: oracles.epoch(X, y, order, 32, 1e-3))


def test_elastic_net(benchmark, engine):
    products = oracles.covariances(*oracles.make_regression(1000, 100, correlation=0.5))
    gram, linear = products[:-1, :-1], products[-1, :-1]
    penalty = core.LinearPenalty(0.5, 0.5, False, np.ones(100, bool), 0)
    race(
        benchmark,
        "elastic net on a Gram matrix of 100",
        engine,
        lambda: core.minimise_quadratic(gram, -linear, np.zeros(100), penalty, 1e-11, 10**5)[0],
        lambda: oracles.coordinate_descent(gram, linear, 0.5, 0.5, tol=1e-12),
    )


def test_cholesky(benchmark, engine):
    gram = oracles.covariances(*oracles.make_regression(2000, 999))
    race(
        benchmark,
        "Cholesky factor of 1,000",
        engine,
        lambda: factor_matrix(gram)[0],
        lambda: np.linalg.cholesky(gram, upper=True),
    )

"""Each kernel against NumPy, over shapes that cross every block and lane boundary."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.encoding import Layout
from fastml._engine.linear.factor import factor_matrix, solve_factored
from fastml._engine.linear.losses import HuberLoss, LogLoss, SquaredLoss
from fastml._engine.linear.passes import Objective, find_moments
from tests.linear import oracles

FORMS = ("C", "F", "single", "single F", "strided", "reversed", "csr", "csc", "levels", "gaps")


def make_loss(n_classes, threshold=np.inf):
    if n_classes:
        return LogLoss([1.0] * n_classes)
    return SquaredLoss() if threshold == np.inf else HuberLoss(threshold)


@st.composite
def designs(draw, n_classes=0):
    """Return a design, its columns as a dense array in the layout's order, y and the weights."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows, width = draw(st.integers(3, 600)), draw(st.integers(1, 40))
    form = draw(st.sampled_from(FORMS))
    dense = random.normal(1, 2, (n_rows, width)).astype(np.float32).astype(float)
    y = random.integers(n_classes, size=n_rows) if n_classes else random.normal(size=n_rows)
    weights = random.integers(0, 4, n_rows) / 2 if draw(st.booleans()) else np.ones(n_rows)
    weights[:2] = 1
    categories = None
    if form in ("csr", "csc"):
        dense *= random.random(dense.shape) < random.random(width) * 0.7
        X = sparse.csr_array(dense).asformat(form)
    elif form == "levels":
        codes = random.integers(5, size=(n_rows, 2))
        X, categories = np.column_stack([codes[:, 0], dense, codes[:, 1]]), [0, width + 1]
        first, last = (column[:, None] == np.unique(column) for column in codes.T)
        dense = np.column_stack([first, dense, last])
    elif form == "gaps":
        X = np.where(random.random(dense.shape) < 0.2, np.nan, dense)
        X, dense = np.asarray(X, order=draw(st.sampled_from("CF"))), np.nan_to_num(X, nan=0.5)
    else:
        X = {
            "C": dense,
            "F": np.asfortranarray(dense),
            "single": dense.astype(np.float32),
            "single F": np.asfortranarray(dense, np.float32),
            "strided": dense.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
            "reversed": dense[::-1, ::-1].copy()[::-1, ::-1],
        }[form]
    design = oracles.open_design(X, y, None if (weights == 1).all() else weights, categories)
    if form == "gaps":
        design = design.filled(np.full(width, 0.5))
    return design, design.layout.from_coefficients(dense), y, weights


@given(designs())
def test_moments(case):
    design, dense, y, weights = case
    expected = oracles.covariances(oracles.with_ones(dense), y, weights)
    expected[-2, -2] = 1
    means = np.average(np.column_stack([dense, 0 * y, y]), axis=0, weights=weights)
    for covariances in (False, True):
        moments = find_moments(design, covariances=covariances)
        assert_allclose(moments.weight, weights.sum())
        assert_allclose(moments.means, means, atol=1e-12)
        assert_allclose(moments.variances, expected.diagonal(), atol=1e-11)
    assert_allclose(moments.covariances, expected, atol=1e-11)


@pytest.mark.parametrize(
    ("n_classes", "threshold"), [(0, np.inf), (0, 1.0), (2, np.inf), (3, np.inf), (11, np.inf)]
)
@given(data=st.data())
def test_losses_and_derivatives(n_classes, threshold, data):
    design, dense, y, weights = data.draw(designs(n_classes))
    loss, random = make_loss(n_classes, threshold), np.random.default_rng(0)
    centre = np.append(random.normal(size=dense.shape[1]), 0)
    rows = oracles.with_ones(dense) - centre
    table = random.normal(size=(len(centre), loss.n_outputs)) / 2
    theta, shares = table.ravel(), weights / weights.sum()
    assert_allclose(design.scores(centre, theta)[0], rows @ table, atol=1e-12)
    assert_allclose(next(design.dense_rows(centre))[1], rows, atol=1e-15)

    losses, slopes, curvatures = oracles.row_derivatives(rows @ table, y, n_classes, threshold)
    objective = Objective(design, loss, centre, weights.sum())
    value, gradient = objective.evaluate(theta)
    assert_allclose(value, shares @ losses, rtol=1e-12, atol=1e-15)
    assert_allclose(gradient, ((rows.T * shares) @ slopes).ravel(), atol=1e-12)
    found = np.empty((2, *slopes.shape))
    total = core.linear_derivatives(design.task(centre), loss.kernel(), theta, found)
    assert_allclose(total, weights @ losses)
    assert_allclose(found[0], weights[:, None] * slopes, atol=1e-11)
    assert_allclose(found[1], weights[:, None] * np.einsum("iaa->ia", curvatures), atol=1e-11)
    hessian = np.tensordot(rows.T * shares, rows[:, :, None, None] * curvatures[:, None], 1)
    blocks = np.einsum("ijaa->aij", hessian)
    hessian = hessian.transpose(0, 2, 1, 3).reshape(len(theta), -1)
    assert_allclose(objective.hessian(theta)[0], hessian, atol=1e-11)
    assert_allclose(objective.hessian(theta, by_class=True), blocks, atol=1e-11)
    assert_allclose(objective.hessian_diagonal(theta), hessian.diagonal(), atol=1e-11)


@pytest.mark.parametrize("order", ["C", "F"])
def test_rough_blocks_lack_only_a_little_curvature(order):
    random = np.random.default_rng(0)
    X, table = np.asarray(random.normal(size=(2000, 70)), order=order), random.normal(size=(71, 5))
    design = Design(X, None, Layout(0, 70), random.integers(5, size=(2000, 1)).astype(float))
    exact = Objective(design, make_loss(5), np.zeros(71), 2000)
    whole, part = (exact.hessian(table.ravel(), by_class=True, negligible=x) for x in (0, 0.1))
    assert np.linalg.eigvalsh(whole - part).min() > -1e-12
    lost = 1 - part[:, -1, -1] / whole[:, -1, -1]
    assert (lost > 0).all() and (lost < 0.1).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_rows", "width"), [(1, 257), (6, 264), (403, 301)])
@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_gradient_on_long_rows(dtype, n_rows, width, n_classes):
    random = np.random.default_rng(0)
    X = random.normal(50, size=(n_rows, width + 3)).astype(dtype)[::-1, :width]
    y, weights = random.integers(2, size=n_rows).astype(float), random.random(n_rows)
    centre, theta = np.append(np.full(width, 50.0), 0), random.normal(size=width + 1) / 10
    rows = oracles.with_ones(X.astype(float)) - centre
    losses, slopes, _ = oracles.row_derivatives(rows @ theta[:, None], y, n_classes, np.inf)
    design = Design(X, None, Layout(0, width), y[:, None], weights)
    value, gradient = Objective(design, make_loss(n_classes), centre, 1).evaluate(theta)
    assert_allclose(value, weights @ losses, rtol=1e-12)
    assert_allclose(gradient, ((rows.T * weights) @ slopes).ravel(), atol=1e-10)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 33), (531, 70), (1030, 261), (11, 2100)])
def test_passes_that_read_lines_in_place(order, dtype, shape):
    random = np.random.default_rng(0)
    X, y = np.asarray(random.normal(50, size=shape), dtype, order), random.normal(size=shape[0])
    centre, theta = np.append(X[0], 0).astype(float), random.normal(size=shape[1] + 1)
    theta[4:20] = 0  # a gradient skips these columns' part in the scores
    design, rows = Design(X, None, Layout(0, shape[1]), y[:, None]), oracles.with_ones(X) - centre
    objective = Objective(design, SquaredLoss(), centre, 1)
    assert_allclose(objective.evaluate(theta)[1], (rows @ theta - y) @ rows, atol=1e-8)
    assert_allclose(objective.hessian_diagonal(theta), (rows**2).sum(axis=0))
    assert_allclose(design.scores(centre, theta)[0][:, 0], rows @ theta, atol=1e-11)
    X[-1, 9] = np.nan
    assert not design.scores(centre, theta)[1]


def test_solving_by_class():
    random = np.random.default_rng(0)
    uppers, table = np.triu(random.random((3, 11, 11))) + np.eye(11), random.normal(size=(11, 3))
    solved = solve_factored(uppers.reshape(33, 11), table.T).T
    assert_allclose(np.einsum("cki,ckj,jc->ic", uppers, uppers, solved), table, atol=1e-12)


@given(designs(), st.data())
def test_selecting_columns(case, data):
    design, dense, y, weights = case
    columns = np.array(sorted(data.draw(st.sets(st.integers(0, dense.shape[1] - 1), min_size=1))))
    found = find_moments(design.select(columns), covariances=True).covariances
    expected = oracles.covariances(dense[:, columns], y, weights)
    assert_allclose(found[:-2, :-2], expected[:-1, :-1], atol=1e-11)


def test_log_loss_is_accurate_at_any_score():
    for score in [*np.linspace(-40, 40, 161), -250.0, 1e-9, 800.0, 1e100]:
        design = oracles.open_design(np.array([[score]]), [0])
        sums = design.gradient(make_loss(2), np.zeros(2), np.array([1.0, 0.0]))
        assert_allclose(sums[2], np.logaddexp(0, score), rtol=2e-15)
        assert_allclose(sums[1], np.exp(-np.logaddexp(0, -score)), rtol=2e-14)


@given(st.integers(1, 250), st.integers(0, 100))
def test_cholesky_skips_dependent_columns(size, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(2 * size + 5, size)) * 10.0 ** random.integers(-3, 4, size)
    dependent = np.flatnonzero(random.random(size) < 0.1)
    dependent = dependent[dependent > 0]
    X[:, dependent] = X[:, :1] * random.normal(size=len(dependent))
    gram = X.T @ X
    factor, n_skipped = factor_matrix(gram)
    assert n_skipped == len(dependent)
    assert not factor[dependent].any()
    scales = np.outer(gram.diagonal(), gram.diagonal()) ** 0.5
    assert_allclose(factor.T @ factor / scales, gram / scales, atol=1e-12)
    fitted = X @ random.normal(size=size)
    assert_allclose(
        X @ solve_factored(factor, X.T @ fitted), fitted, atol=1e-9 * np.abs(fitted).max()
    )


@given(st.integers(1, 12), st.floats(0, 3), st.floats(0, 1), st.booleans(), st.integers(0, 100))
def test_quadratic_minimum(size, l1, l2, positive, seed):
    products = oracles.covariances(*oracles.make_regression(40, size, seed, 0.5))
    gram, linear = products[:-1, :-1], products[-1, :-1]
    penalty = core.LinearPenalty(l1, l2, positive, np.ones(size, bool), 0)
    theta = core.minimise_quadratic(gram, -linear, np.zeros(size), penalty, 1e-11, 1000)[0]
    assert_allclose(theta, oracles.coordinate_descent(gram, linear, l1, l2, positive), atol=1e-10)


@given(designs(), st.integers(1, 300), st.sampled_from([1, 8]))
def test_first_epoch(case, batch_size, run_length):
    design, dense, y, _ = case
    design = design.changed(targets=y[:, None], weights=None)
    size, order = dense.shape[1] + 1, np.arange(len(y))
    theta, penalty = np.zeros(size), core.LinearPenalty(0, 0, False, np.ones(size, bool))
    descent = core.LinearDescent(theta, penalty, np.full(size, 1e-3), np.ones(size), 0, 0, 1, False)
    task = core.LinearTask(design.rows, np.zeros(size), order, 0, len(y))
    descent.use_batches(task, core.ResidualLoss(), batch_size, 1, run_length, 7)
    whole = core.LinearObjective(design.task(np.zeros(size)), core.ResidualLoss(), len(y), None)
    assert descent.run(whole, np.zeros(size + 2), False, np.full(2, np.inf), 0, False, 0) == 1
    assert sorted(order) == list(range(len(y)))
    assert len(y) < 100 or (np.diff(order) < 0).any()
    assert_allclose(theta, oracles.epoch(dense, y, order, batch_size, 1e-3), atol=1e-13)

"""Inputs that other libraries get wrong, under every solver."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastml import LinearRegression, LogisticRegression
from tests.linear import oracles
from tests.paths import shared_file

TOLERANCES = {"auto": 1e-9, "direct": 1e-9, "gd": 1e-5, "sgd": 2e-2}
KM, STEPS, TEN = 20_000.0 * np.arange(1, 11), np.arange(24), np.arange(1.0, 11)
UNIT = np.linspace(-1, 1, 21)
A, B = 1e6 * np.arange(1, 21), np.arange(20) % 2
CASES = {
    "large units": ([KM], 8500 - 0.02 * KM, None, [-0.02, 8500]),
    "small slope": ([UNIT], 0.002 * UNIT, None, [0.002, 0]),
    "timestamps": ([1.7e12 + 1000 * STEPS], 5 + 2 * STEPS, None, [0.002, 5 - 3.4e9]),
    "mixed units": ([A, B], 1e-6 * A + 5 * B, None, [1e-6, 5, 0]),
    "collinear": ([TEN, TEN + 2], 2 * TEN + 1, None, [1, 1, -1]),
    "column of ones": ([0 * TEN + 1, TEN], 10 + 7 * TEN, None, [0, 7, 10]),
    "constant to rounding": ([TEN * 0.1 / TEN, TEN], 10 + 7 * TEN, None, [0, 7, 10]),
    "weights": ([np.arange(4)], np.array([1, 3, 100, 8]), [1, 2, 0, 3], [127 / 53, 41 / 53]),
    "constant target": ([TEN], 0 * TEN + 0.1, None, [0, 0.1]),
    "distant target": ([TEN], 1e9 + TEN, None, [1, 1e9]),
    "tiny": ([1e-100 * TEN], 1e-100 * (2 * TEN + 1), None, [2, 1e-100]),
    "unlike twins": ([TEN, 2 * TEN], 5 * TEN + 1, None, [1, 2, 1]),
    "huge": ([1e100 * TEN], 1e100 * (2 * TEN + 1), None, [2, 1e100]),
}


def check_case(model, case, tolerance):
    _, y, _, expected = CASES[case]
    for actual, wanted in zip(oracles.parameters(model)[0], expected, strict=True):
        assert abs(actual - wanted) <= tolerance * (abs(wanted) or np.abs(y).max())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("solver", TOLERANCES)
@pytest.mark.parametrize("case", CASES)
def test_regression(case, solver, form):
    columns, y, weights, _ = CASES[case]
    model = LinearRegression(solver=solver, random_state=0)
    check_case(model.train(form(np.column_stack(columns)), y, weights), case, TOLERANCES[solver])


@pytest.mark.parametrize("solver", TOLERANCES)
@pytest.mark.parametrize("case", CASES)
def test_regression_on_many_rows(case, solver):
    columns, y, weights, _ = CASES[case]
    X, weights = np.column_stack(columns).repeat(7001, axis=0), weights and np.repeat(weights, 7001)
    model = LinearRegression(solver=solver, random_state=0).train(X, y.repeat(7001), weights)
    check_case(model, case, TOLERANCES[solver])


@pytest.mark.parametrize("case", CASES)
def test_regression_row_by_row(case):
    columns, y, weights, _ = CASES[case]
    X, model = np.column_stack(columns), LinearRegression()
    for at in range(len(y)):
        model.partial_fit(X[at : at + 1], y[at : at + 1], weights and weights[at : at + 1])
    check_case(model, case, 1e-9)


@pytest.mark.parametrize("case", [case for case in CASES if case != "weights"])
def test_huber_on_exact_lines(case):
    columns, y, _, _ = CASES[case]
    check_case(LinearRegression(loss="huber").train(np.column_stack(columns), y), case, 1e-5)


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_too_large_a_step_names_one_that_works(solver):
    model = LinearRegression(solver=solver, standardize=False, learning_rate=0.02, tol=0)
    with pytest.raises(ValueError, match=r"learning_rate=0\.02 is too large") as caught:
        model.train(KM[:, None], 8500 - 0.02 * KM)
    rate = float(re.findall(r"learning_rate=(\S+)", str(caught.value))[1])
    model.set_params(learning_rate=rate, max_iter=50).train(KM[:, None], 8500 - 0.02 * KM)
    assert model.loss_history_[-1] < model.loss_history_[0]


def test_summary_names_collinear_columns():
    X = {"x": TEN, "shifted": TEN + 2, "other": TEN**2}
    summary = LinearRegression().train(X, 2 * TEN + 1 + np.sin(TEN)).summary()
    assert summary.collinear == ["intercept", "x", "shifted"]
    assert np.isfinite(summary.standard_errors).tolist() == [False, False, False, True]
    assert "x, shifted" in str(summary)


def test_a_difference_of_timestamps_is_collinear_despite_their_rounding():
    X, y = oracles.make_regression(50, 2)
    start, duration = 1.7e9 + 1e4 * X[:, 0], 100 * X[:, 1]
    model = LinearRegression().train(np.column_stack([start, start + duration, duration]), y)
    plain = LinearRegression().train(np.column_stack([start, duration]), y)
    assert_allclose(model.coef_[:2].sum(), plain.coef_[0], rtol=1e-6)
    assert model.summary().collinear[-3:] == ["x0", "x1", "x2"]


def test_millions_of_float32_rows():
    random = np.random.default_rng(0)
    X = random.integers(1000, 10_000, (2_000_000, 2)).astype(np.float32)
    y = X @ np.array([0.5, -2.0]) + 7
    for solver, tolerance in TOLERANCES.items():
        model = LinearRegression(solver=solver, random_state=0).train(X, y)
        assert_allclose(oracles.parameters(model)[0], [0.5, -2, 7], rtol=tolerance)


@pytest.mark.parametrize("solver", ["auto", "gd", "sgd"])
def test_logistic_on_timestamps(solver):
    X, y = np.repeat([1.7e9, 1.7e9 + 86_400], 4)[:, None], [1, 0, 0, 0, 1, 1, 1, 0]
    model = LogisticRegression(C=np.inf, solver=solver).train(X, y)
    assert_allclose(model.coef_, [[2 * np.log(3) / 86_400]], rtol=max(TOLERANCES[solver], 1e-5))


def test_logistic_with_one_class():
    with pytest.raises(ValueError, match="only one class: 'a'"):
        LogisticRegression().train(TEN[:, None], ["a"] * 10)
    with pytest.raises(ValueError, match="only one class: False"):
        LogisticRegression().train(TEN[:, None], TEN > 5, TEN < 3)


@pytest.mark.parametrize("solver", ["auto", "gd", "sgd"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_logistic_on_separable_classes(solver, n_classes):
    y = (TEN > 3).astype(int) + (TEN > 7) * (n_classes - 2)
    with pytest.warns(UserWarning, match="separable"):
        model = LogisticRegression(C=np.inf, solver=solver, max_iter=500).train(TEN[:, None], y)
    assert model.score(TEN[:, None], y) == 1


@pytest.mark.parametrize(("n_rows", "n_features"), [(200, 3), (60_000, 3), (3000, 200)])
def test_logistic_where_one_rare_column_separates(n_rows, n_features):
    X, y = oracles.make_classes(n_rows, n_features)
    X[:, 0] = np.arange(n_rows) == 77
    with pytest.warns(UserWarning, match="separable"):
        LogisticRegression(C=np.inf).train(X, y)


def test_cars():
    table = np.loadtxt(shared_file("data/cars.csv"), delimiter=",", skiprows=1)
    model = LinearRegression(solver="gd").train(table[:, :1], table[:, 1])
    assert_allclose(oracles.parameters(model)[0], [-0.02144896, 8499.5996], rtol=1e-6)
    assert_allclose(model.training_score_, 0.73297, atol=1e-5)


DEGREES = {"Pontius": 2, "Filip": 10, **{f"Wampler{at}": 5 for at in range(1, 6)}}


def read_nist(name):
    path = shared_file(f"data/nist/{name}.dat")
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)\s+(\S+)", path.read_text(), re.M), float)
    table = np.loadtxt(path, skiprows=60)
    X = table[:, 1:] ** np.arange(1, DEGREES[name] + 1) if name in DEGREES else table[:, 1:]
    return X, table[:, 0], certified


@pytest.mark.parametrize("way", ["train", "chunks", "repeated"])
@pytest.mark.parametrize("name", ["Norris", "NoInt1", "NoInt2", "Longley", *DEGREES])
def test_nist(name, way):
    X, y, certified = read_nist(name)
    model = LinearRegression(fit_intercept=not name.startswith("NoInt"))
    if way == "chunks":
        for rows in np.array_split(np.arange(len(y)), 3):
            model.partial_fit(X[rows], y[rows])
    else:
        copies = 1 if way == "train" else 500
        model.train(np.tile(X, (copies, 1)), np.tile(y, copies))
    summary, tolerance = model.summary(), 1e-7 if name == "Filip" else 1e-10
    assert_allclose(
        summary.estimates, certified[:, 0], rtol=tolerance if way != "repeated" else 1e-6
    )
    if way == "train":
        assert_allclose(summary.standard_errors, certified[:, 1], rtol=1e-6, atol=1e-9)


def test_descent_converges_on_longley():
    X, y, certified = read_nist("Longley")
    assert_allclose(LinearRegression(solver="gd").train(X, y).coef_, certified[1:, 0], rtol=1e-5)


def test_descent_is_not_fooled_by_a_flat_valley():
    X, _ = oracles.make_regression(100, 2)
    X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    with pytest.warns(UserWarning, match="did not converge"):
        LinearRegression(solver="sgd", max_iter=300).train(X, X[:, 0])


@pytest.mark.parametrize("n_rows", [40, 70_000])
@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-6, 1e-9])
def test_nearly_dependent_columns(n_rows, gap):
    X, y = oracles.make_regression(40, 3)
    X[:, 2] = X[:, 0] - X[:, 1] + gap * X[:, 2]
    model = LinearRegression().train(X.repeat(n_rows // 40, axis=0), y.repeat(n_rows // 40))
    assert_allclose(oracles.parameters(model)[0], oracles.exact_least_squares(X, y), rtol=1e-9)

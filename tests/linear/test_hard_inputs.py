"""Inputs that other libraries get wrong, under every solver."""

import re
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model

import fastml
from fastml import LinearRegression, LogisticRegression
from fastml._dispatch import core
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


def make_bills(n_rows, order, offset=0, seed=0):
    """Return a frame in which the total is the price plus the fee, and a target."""
    random = np.random.default_rng(seed)
    price, fee = offset + random.uniform(10, 500, n_rows), random.uniform(1, 9, n_rows)
    other = 1e-9 * random.normal(size=n_rows)
    table = pd.DataFrame({"other": other, "price": price, "fee": fee, "total": price + fee})
    y = (price - price.mean()) / 200 + fee / 5 + 1e9 * other + random.normal(size=n_rows)
    return table[["other", *order.split()]], y


@pytest.mark.parametrize(("n_rows", "offset"), [(300, 0), (300, 1e4), (70_000, 0)])
@pytest.mark.parametrize("order", ["price fee total", "total price fee"])
@pytest.mark.parametrize(
    "way", ["array", "frame", "sparse", "chunks", "gd", "origin", "huber", "binary", "classes"]
)
def test_collinearity_is_judged_at_the_precision_of_float32(way, order, n_rows, offset):
    table, y = make_bills(n_rows, order, offset)

    def train(X):
        if way == "frame":
            X = X.assign(shop=np.resize(["a", "b", "c"], n_rows), wide=np.cos(np.arange(n_rows)))
        else:
            X = sparse.csr_array(X.to_numpy()) if way == "sparse" else X.to_numpy()
        if way in ("binary", "classes"):
            return LogisticRegression(C=np.inf).train(X, np.digitize(y, [1, 2][: len(way) - 5]))
        if way == "chunks":
            return LinearRegression().partial_fit(X[:99], y[:99]).partial_fit(X[99:], y[99:])
        options = {"gd": {"solver": "gd"}, "huber": {"loss": "huber"}}.get(way, {})
        return LinearRegression(fit_intercept=way != "origin", **options).train(X, y)

    single, double = train(table.astype(np.float32)), train(table)
    assert_allclose(single.coef_, double.coef_, rtol=2e-3, atol=2e-5)
    if way != "huber":
        assert len(double.summary().collinear) == 3
        assert single.summary().collinear == double.summary().collinear
        assert_allclose(single.summary().standard_errors, double.summary().standard_errors, 1e-3)


def test_float32_totals_among_many_columns_or_under_bounds():
    table, y = make_bills(1000, "price fee total")
    X = np.column_stack([oracles.make_regression(1000, 170)[0], table.iloc[:, 1:]])
    model = LinearRegression(loss="huber")
    assert_allclose(model.train(X.astype(np.float32), y).coef_, model.train(X, y).coef_, atol=1e-4)
    model, single = LinearRegression(positive=True), table.astype(np.float32)
    expected = model.train(table, y).predict(table)
    assert_allclose(model.train(single, y).predict(single), expected, atol=1e-5)


@pytest.mark.parametrize("model", [fastml.Ridge(1e-12), fastml.Lasso(1e-9)], ids=str)
def test_the_training_score_beside_a_huge_coefficient(model):
    X, y = oracles.make_regression(100, 3)
    X[:, 0] = 1
    model.set_params(fit_intercept=False).train(X, y + 1e8)
    assert_allclose(model.training_score_, model.score(X, y + 1e8), rtol=1e-6)


def test_integers_held_as_float32_are_exact():
    steps = np.random.default_rng(0).integers(3, size=(200, 2))
    model = LinearRegression().train((16_000_000 + steps).astype(np.int32), steps @ [2.0, -1.0])
    assert_allclose(model.coef_, [2, -1])


def test_a_float32_constant_explains_nothing():
    X, y = oracles.make_regression(200, 2)
    X = X.astype(np.float32)
    X[:, 0] = X[:, 0] * np.float32(0.9) / X[:, 0]
    assert np.ptp(X[:, 0]) > 0
    assert LinearRegression().train(X, y).coef_[0] == 0


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso", "ElasticNet"])
@pytest.mark.parametrize("shape", [(30,), (30, 1), (30, 2)])
def test_shapes_are_those_of_scikit_learn(name, shape, tmp_path):
    X, _ = oracles.make_regression(30, 3)
    y = np.random.default_rng(0).normal(size=shape)
    peer, model = getattr(linear_model, name)().fit(X, y), getattr(fastml, name)().train(X, y)
    model.save(tmp_path / "model")
    streamed = getattr(fastml, name)().partial_fit(X, y).partial_fit(X, y)
    for ours in (model, fastml.load(tmp_path / "model"), streamed):
        assert ours.predict(X).shape == peer.predict(X).shape
        assert (ours.coef_.shape, ours.intercept_.shape) == (
            peer.coef_.shape,
            peer.intercept_.shape,
        )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression("l2", l1_ratio=1), "penalty='l2' conflicts with l1_ratio=1"),
        (LogisticRegression("l1", l1_ratio=0.5), "penalty='l1' conflicts with l1_ratio=0.5"),
        (LogisticRegression(None, l1_ratio=0.5), "penalty=None conflicts with l1_ratio=0.5"),
        (LogisticRegression(None, C=0.02), "penalty=None conflicts with C=0.02"),
        (LinearRegression(epsilon=2), 'epsilon needs loss="huber"'),
    ],
    ids=str,
)
def test_no_parameter_is_dropped_silently(model, message):
    with pytest.raises(ValueError, match=message):
        model.train(TEN[:, None], TEN % 2)


@pytest.mark.parametrize("solver", ["auto", "gd"])
@pytest.mark.parametrize("n_features", [3, 170])
@pytest.mark.parametrize("source", ["ones", "slope"])
def test_huber_beside_a_huge_coefficient(source, n_features, solver):
    X, y = oracles.make_regression(1000, n_features)
    X -= X.mean(axis=0)
    y[::10] += 30
    if source == "ones":
        X[:, 0] = 1
    model = LinearRegression(loss="huber", fit_intercept=source != "ones", solver=solver)
    expected, scale = model.train(X, y).coef_.copy(), model.scale_
    expected[0] += 1e8
    assert_allclose(model.train(X, y + 1e8 * X[:, 0]).coef_, expected, rtol=0, atol=2e-3)
    assert_allclose(model.scale_, scale, rtol=1e-3)


@pytest.mark.parametrize("source", ["made", "file"])
def test_l1_logistic_with_wild_weights_and_units_takes_few_sweeps(source, monkeypatch):
    X, y = oracles.make_classes(200, 300, 3, correlation=0.5)
    random = np.random.default_rng(0)
    X, weights = X * 10 ** random.uniform(-4, 4, 300), random.lognormal(0, 3.5, 200)
    if source == "file":
        X, y, weights = map(np.load(shared_file("data/slow_l1_logistic.npz")).get, "Xyw")
    sweeps, minimise = [], core.minimise_quadratic

    def counted(*arguments):
        result = minimise(*arguments)
        sweeps.append(result[2])
        return result

    monkeypatch.setattr(core, "minimise_quadratic", counted)
    model = LogisticRegression(C=100, l1_ratio=1).train(X, y, weights)
    assert min(sweeps) > 0 and sum(sweeps) < 12_000
    slopes = 100 * (weights * (model.predict_proba(X) - np.eye(3)[y.astype(int)]).T) @ X
    gaps = np.where(model.coef_, abs(slopes + np.sign(model.coef_)), abs(slopes) - 1)
    assert gaps.max() < 1e-3


@pytest.mark.parametrize("is_classifier", [False, True])
def test_calls_during_retraining_answer_from_one_model(is_classifier, tmp_path):
    X, y = oracles.make_regression(60, 3)
    first = dict(zip("abc", X.T, strict=True))
    second = dict(reversed(first.items()))
    model = LogisticRegression(C=np.inf) if is_classifier else LinearRegression()
    y = np.digitize(y + 9 * np.cos(np.arange(60) ** 2), [0, 6]) if is_classifier else y
    names = ["predict_proba", "predict_log_proba"] if is_classifier else ["predict_interval"]

    def saved():
        model.save(tmp_path / "model")
        return fastml.load(tmp_path / "model").predict(first)

    calls = [lambda name=name: getattr(model, name)(first) for name in ["predict", *names]]
    calls += [
        saved,
        lambda: model.score(first, y),
        lambda: sorted(model.summary(first, y).p_values.flat),
    ]
    if not is_classifier:
        calls.append(lambda: model.partial_fit(first, y, np.zeros(60)).predict(first))
    model.train(first, y)
    expected, stop = [call() for call in calls], threading.Event()

    def retrain():
        while not stop.is_set():
            model.train(second, y).train(first, y)

    interval, thread = sys.getswitchinterval(), threading.Thread(target=retrain)
    sys.setswitchinterval(1e-5)
    thread.start()
    try:
        for _ in range(15):
            for call, answer in zip(calls, expected, strict=True):
                assert_allclose(call(), answer, rtol=1e-5, atol=1e-9)
    finally:
        stop.set()
        thread.join()
        sys.setswitchinterval(interval)

"""What holds for every linear estimator: the protocol, files, threads, memory and Ctrl-C."""

import signal
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import fastml
from fastml import ElasticNet, Lasso, LinearRegression, LogisticRegression, Ridge
from fastml._dispatch import core
from fastml._errors import ModelFileError
from tests.linear import oracles
from tests.linear.test_tables import make_table

DEFAULTS = [LinearRegression(), Ridge(), Lasso(), ElasticNet(), LogisticRegression()]
OTHERS = [
    fastml.PoissonRegressor(),
    fastml.GammaRegressor(),
    fastml.TweedieRegressor(),
    fastml.TweedieRegressor(power=1.5),
    fastml.RidgeCV(),
    fastml.LassoCV(),
    fastml.ElasticNetCV(),
    fastml.LogisticRegressionCV(Cs=3),
]
SOLVERS = [
    LinearRegression(),
    ElasticNet(0.1),
    LinearRegression(solver="gd"),
    LinearRegression(solver="sgd", max_iter=2, tol=0, random_state=0),
    LinearRegression(loss="huber"),
    LogisticRegression(C=np.inf),
]


def targets_for(model, y):
    noisy = y + y.std() * np.cos(np.arange(len(y)) ** 2)
    return noisy > y.mean() if isinstance(model, LogisticRegression) else y


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit", "ignore:Skipping check")
@pytest.mark.parametrize("model", [*DEFAULTS, *OTHERS, LinearRegression(missing="impute")], ids=str)
def test_scikit_learn_checks(model):
    results = check_estimator(model, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("model", SOLVERS, ids=str)
def test_saving_keeps_everything(model, tmp_path):
    table, y = make_table(300, gaps=True)
    model = clone(model).set_params(missing="impute").train(table, targets_for(model, y))
    model.save(tmp_path / "model")
    loaded = fastml.load(tmp_path / "model")
    assert_array_equal(loaded.predict(table), model.predict(table))
    assert vars(loaded).keys() == vars(model).keys()
    for name in ("coef_", "intercept_", "n_iter_", "loss_history_", "coef_names_"):
        assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)
    if model.fit_.inference is not None:
        assert_array_equal(loaded.summary().p_values, model.summary().p_values)


def damaged(state):
    """Yield copies of a state with one field spoiled."""
    for name, value in state.items():
        changes = ["text"]
        if isinstance(value, dict):
            changes = damaged(value)
        elif isinstance(value, np.ndarray):
            changes += [value[..., 1:], value * np.nan if value.dtype.kind == "f" else value + 99]
        for change in changes:
            yield state | {name: change}


def test_damaged_states_are_refused():
    table, y = make_table(gaps=True)
    for method in ("train", "partial_fit"):
        model = getattr(LinearRegression(missing="impute"), method)(table, y)
        for state in damaged(model._fitted_state()):
            with pytest.raises((ModelFileError, TypeError)):
                LinearRegression()._restore(model.schema_, state)


def test_predicting_from_a_file_imports_nothing_heavy(tmp_path):
    LinearRegression().train({"km": [1, 2, 4], "city": [*"aab"]}, [2, 4, 9]).save(tmp_path / "m")
    script = (
        "import sys, fastml;"
        "print(fastml.load(sys.argv[1]).predict({'km': [3.0], 'city': ['b']}).round(6),"
        "{'scipy', 'pandas', 'pyarrow', 'sklearn'} & {*sys.modules})"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m"], text=True)
    assert output.strip() == "[7.] set()"


@pytest.mark.parametrize("shape", [(100_000, 12), (3000, 400)])
@pytest.mark.parametrize("model", SOLVERS, ids=str)
def test_same_bits_at_any_thread_count(model, shape):
    X, y = oracles.make_regression(*shape)
    first, second = (
        oracles.parameters(clone(model).set_params(n_jobs=n_jobs).train(X, targets_for(model, y)))
        for n_jobs in (1, 5)
    )
    assert_array_equal(second, first)


def peak_memory(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("order", "dtype"), [("C", np.float32), ("F", np.float64)])
@pytest.mark.parametrize("model", SOLVERS, ids=str)
def test_dense_training_does_not_copy(model, order, dtype):
    X, y = oracles.make_regression(40_000, 60)
    X, y = np.array(X, dtype, order=order), targets_for(model, y)
    X[::9, 3] = np.nan
    X.flags.writeable = False
    model = clone(model).set_params(missing="impute", n_jobs=2)
    assert peak_memory(lambda: model.train(X, y).predict(X)) < X.nbytes / 4


@pytest.mark.parametrize("model", [Ridge(), Lasso(1e-3), LogisticRegression()], ids=str)
def test_very_wide_data_stays_sparse(model):
    X = sparse.random_array((2000, 100_000), density=1e-4, rng=0, format="csr")
    model = clone(model)
    y = targets_for(model, X @ np.random.default_rng(0).normal(size=100_000))
    assert peak_memory(lambda: model.train(X, y)) < 50e6
    assert model.score(X, y) > 0

    table = {"code": np.arange(20_000) % 8000, "x": np.cos(np.arange(20_000))}
    model = clone(model).set_params(categorical_features=["code"])
    assert peak_memory(lambda: model.train(table, targets_for(model, table["x"]))) < 20e6


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(solver="gd", tol=0, max_iter=10**12),
        LinearRegression(solver="sgd", tol=0, max_iter=10**12),
        LogisticRegression(solver="gd", tol=0, max_iter=10**12),
    ],
    ids=str,
)
def test_ctrl_c_from_another_thread_stops_endless_training(model, interruptible):
    X, y = oracles.make_regression(2000, 100)
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.train(X, targets_for(model, y))
    assert not hasattr(model, "coef_")


def test_running_out_of_memory_is_a_memory_error():
    with pytest.raises(MemoryError):
        core.LinearPenalty(0, 0, False, np.ones(10**7, bool)).factor(
            np.broadcast_to(1.0, (10**7, 10**7)), 0
        )

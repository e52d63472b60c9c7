"""What all explanations promise: any thread count, progress, Ctrl-C and clear refusals."""

import copy
import signal
import threading

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

import fastml
from fastml import _costs, explain
from fastml._errors import ParameterError
from fastml.explain import _shared
from tests.explain import cases
from tests.forest import tables

CALLS = {
    "shap": lambda model, X, y, **more: explain.shap_values(model, X, **more).values,
    "permutation": lambda model, X, y, **more: (
        explain.oob_permutation_importance(model, X, y, random_state=0, **more).importances
    ),
    "dependence": lambda model, X, y, **more: (
        explain.partial_dependence(model, X, (0, 2), **more).average
    ),
    "neighbors": lambda model, X, y, **more: explain.neighbors(model, X, X, **more).indices,
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@every_call
def test_same_bits_at_any_thread_count(call):
    X, y = tables.messy(700)
    model = fastml.RandomForestRegressor(25, random_state=0).train(X, y)
    assert len({call(model.set_params(n_jobs=n), X, y).tobytes() for n in (1, 2, 7)}) == 1


@every_call
def test_only_long_runs_show_progress(call, capsys, monkeypatch):
    case = cases.trained("numbers")
    call(*case)
    monkeypatch.setattr(_costs, "LONG", 0)
    call(*case, verbose=False)
    assert capsys.readouterr() == ("", "")
    call(*case)
    assert "%" in capsys.readouterr().err


@every_call
def test_ctrl_c_stops_the_threads_and_spoils_nothing(call, monkeypatch, interruptible):
    model, X, y = cases.trained("messy")
    expected, run_tasks, threads = call(model, X, y), _shared.run_tasks, set()

    def interrupt(function, tasks, n_jobs, *, seconds, on_result):
        def task(each, cancel):
            threads.add(threading.current_thread())
            if each is tasks[0]:
                signal.raise_signal(signal.SIGINT)
            while not cancel[0]:
                function(each, cancel)
            return function(each, cancel)

        run_tasks(task, tasks, n_jobs, seconds=1, on_result=on_result)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_shared, "run_tasks", interrupt)
        call(model, X, y)
    assert threads and not any(thread.is_alive() for thread in threads)
    assert np.array_equal(call(copy.copy(model), X, y), expected)


@every_call
def test_needs_a_trained_fastml_model(call):
    X, y = tables.regression(20)
    with pytest.raises(ParameterError, match=r"needs a fastml .*, not sklearn"):
        call(RandomForestRegressor(), X, y)
    with pytest.raises(ValueError, match=r"not (fitted|trained)"):
        call(fastml.RandomForestRegressor(), X, y)


def test_a_result_too_large_for_memory_is_a_memory_error():
    model = cases.trained("classes")[0]
    X = np.broadcast_to(np.zeros(5), (2**44, 5))
    for call in (CALLS["shap"], lambda *_: explain.neighbors(model, X[:9], X)):
        with pytest.raises(MemoryError):
            call(model, X, None)

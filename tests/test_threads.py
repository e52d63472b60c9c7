import threading

import pytest

from fastml._threads import count_threads, run_tasks


@pytest.mark.parametrize("seconds", [0, 1e-3, 1])
def test_results_come_in_task_order(seconds):
    delivered = []
    arguments = (lambda task, cancel: task * task, range(100), 7)
    assert run_tasks(*arguments, seconds=seconds) == [task * task for task in range(100)]
    run_tasks(*arguments, seconds=seconds, on_result=delivered.append)
    assert delivered == [task * task for task in range(100)]


def test_a_failure_cancels_the_other_tasks():
    started = threading.Event()

    def task(number, cancel):
        if number:
            started.wait()
            raise KeyError(number)
        started.set()
        while not cancel[0]:
            pass

    with pytest.raises(KeyError):
        run_tasks(task, [0, 1], 2, seconds=1)


def test_threads_follow_the_openmp_limit(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = count_threads(None)
    assert (count_threads(-1), count_threads(-2), count_threads(7)) == (cores, max(cores - 1, 1), 7)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert count_threads(None) == 1


def test_idle_threads_end():
    threads = set(run_tasks(lambda task, cancel: threading.current_thread(), [0, 1], 2, seconds=1))
    for thread in threads:
        thread.join(30)
    assert not any(thread.is_alive() for thread in threads)

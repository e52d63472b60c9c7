import os
import threading
from collections import defaultdict

import pytest

from fastml import _threads, _workers
from fastml._threads import count_threads, run_tasks
from tests.forest.test_process import on_linux, run_script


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


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.cfs_quota_us": "400000\n", "cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu.cfs_quota_us": "-1\n", "cpu.cfs_period_us": "100000\n"}, 64),
        ({}, 64),
    ],
)
def test_threads_follow_the_cpu_quota(monkeypatch, request, files, expected):
    def read(path):
        if path.name not in files:
            raise FileNotFoundError(path)
        return files[path.name]

    request.addfinalizer(_threads._within_quota.cache_clear)
    _threads._within_quota.cache_clear()
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(_threads.Path, "read_text", read)
    assert (count_threads(None), count_threads(-2), count_threads(8)) == (expected, expected - 1, 8)


@pytest.mark.parametrize("seconds", [1e-3, 1])
def test_jobs_may_be_nested_and_reuse_their_threads(seconds):
    def add_up(n, cancel):
        return sum(run_tasks(lambda task, cancel: task, range(n), 2, seconds=seconds))

    before = threading.active_count()
    for _ in range(30):
        assert run_tasks(add_up, range(5), 2, seconds=seconds) == [0, 0, 1, 3, 6]
    assert threading.active_count() <= before + 6


def test_workers_run_only_so_far_ahead():
    started, leads = [], []

    def note_lead(task):
        leads.append(len(started) - task)

    run_tasks(
        lambda task, cancel: started.append(task) or task,
        range(500),
        2,
        seconds=100,
        on_result=note_lead,
    )
    assert len(leads) == 500 and max(leads) <= 17


@pytest.mark.parametrize("seconds", [1e-3, 1])
@pytest.mark.parametrize("allowed", [0, 2])
def test_a_limit_on_threads_changes_no_result(monkeypatch, allowed, seconds):
    start, before = threading.Thread.start, threading.active_count()

    def start_if_allowed(thread):
        if threading.active_count() >= before + allowed:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_if_allowed)
    monkeypatch.setattr(_workers, "_idle", defaultdict(list))
    assert run_tasks(lambda task, cancel: task, range(50), 5, seconds=seconds) == list(range(50))
    _workers._end_idle_pools()


@on_linux
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitiser reserves terabytes")
def test_no_room_for_a_thread_is_a_memory_error():
    """A thread that has ended leaves its stack to the next, which starts and then has no memory."""
    script = """
import resource, threading
from fastml._threads import run_tasks
thread = threading.Thread(target=int)
thread.start(), thread.join()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
for spare in [0, *(2**23 + 2**12 * pages for pages in range(8))]:
    resource.setrlimit(resource.RLIMIT_AS, (used + spare, -1))
    try:
        run_tasks(max, [0, 1], 2, seconds=1)
    except MemoryError:
        print(end="refused ")
"""
    assert run_script(script) == "refused " * 9


def test_a_thread_may_train_after_the_main_one_has_ended():
    script = """
import threading
model, (X, y) = fastml.RandomForestRegressor(20), tables.regression(5000)
def train():
    threading.main_thread().join()
    print(model.train(X, y).score(X, y) > 0.9)
threading.Thread(target=train).start()
"""
    assert run_script(script) == "True\n"


def test_python_exits_while_a_daemon_thread_has_a_job():
    script = """
import threading, time
from fastml._threads import run_tasks
started = threading.Event()
def task(number, cancel):
    started.set(), time.sleep(0.01)
job = threading.Thread(target=lambda: run_tasks(task, range(10**6), 2, seconds=1e4), daemon=True)
job.start()
print(started.wait())
"""
    assert run_script(script) == "True\n"

"""Run kernels on Python threads, leaving the main thread free for Ctrl-C and progress."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from fastml import _costs, _workers
from fastml._errors import ParameterError

Task = TypeVar("Task")
Result = TypeVar("Result")

_BATCHES_AHEAD = 8  # for each thread
_POLL_SECONDS = 0.1


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None is every allowed core; -1 is too, -2 is all but one, and so on."""
    if n_jobs is not None:
        if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
            raise ParameterError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}")
        if n_jobs > 0:
            return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = _within_quota(cores or 1)
    # joblib sets this in its workers, so that nested parallelism does not oversubscribe.
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if limit.isdecimal() and int(limit) > 0:
        cores = min(cores, int(limit))
    return cores if n_jobs is None else max(1, cores + 1 + int(n_jobs))


@cache
def _within_quota(cores: int) -> int:
    """Return how many of these cores the container's CPU quota pays for.

    joblib reads the same files, but importing it takes longer than training a small forest.
    """
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # no such file, or the quota is "max"
            words = [Path("/sys/fs/cgroup", name).read_text() for name in names]
            quota, period = map(int, " ".join(words).split())
            return min(cores, math.ceil(quota / period)) if quota > 0 < period else cores
    return cores


def row_blocks(n_rows: int, block_size: int) -> list[tuple[int, int]]:
    """Cut rows into (start, stop) blocks."""
    return [(start, min(start + block_size, n_rows)) for start in range(0, n_rows, block_size)]


def even_blocks(n_rows: int, most: int, n_jobs: int | None) -> list[tuple[int, int]]:
    """Cut rows into blocks of at most `most`, the same number for each thread."""
    n_threads = count_threads(n_jobs)
    n_blocks = n_threads * math.ceil(n_rows / (n_threads * max(most, 1)))
    return row_blocks(n_rows, math.ceil(n_rows / n_blocks)) if n_rows else []


def run_tasks(
    function: Callable[[Task, bytearray], Result],
    tasks: Sequence[Task],
    n_jobs: int | None,
    *,
    seconds: float,
    on_result: Callable[[Result], object] | None = None,
) -> list[Result]:
    """Call `function(task, cancel)` for every task, and return the results in task order.

    `cancel` is a one-byte flag that long kernels poll; it is set on Ctrl-C or when a task fails.
    `seconds` is a rough estimate of the whole job on one core: small jobs run inline.
    `on_result` takes each result instead of the returned list, on the calling thread and in task
    order, so that a reduction through it has the same bits at any thread count.
    """
    results: list[Result] = []
    deliver = on_result or results.append
    cancel = bytearray(1)
    # The caller cannot see Ctrl-C inside a kernel, so it joins in only on a short job.
    is_short = seconds < _costs.SHARED
    if seconds < _costs.INLINE or (is_short and min(count_threads(n_jobs), len(tasks)) < 2):
        for task in tasks:
            deliver(function(task, cancel))
        return results
    pool, n_threads = _workers.borrow(count_threads(n_jobs))
    try:
        if is_short:
            for result in _share(pool, min(n_threads, len(tasks)), function, tasks, cancel):
                deliver(result)
        else:
            _delegate(pool, max(n_threads, 1), function, tasks, cancel, deliver, seconds)
    except BaseException:
        cancel[0] = 1
        pool.shutdown(cancel_futures=True)
        raise
    _workers.give_back(pool, n_threads)
    return results


def _share(
    pool: Executor,
    n_threads: int,
    function: Callable[[Task, bytearray], Result],
    tasks: Sequence[Task],
    cancel: bytearray,
) -> list[Result]:
    """Work beside the other threads, which are woken once and awaited once."""
    results: list[Any] = [None] * len(tasks)
    waiting = list(range(len(tasks)))[::-1]
    errors: dict[int, BaseException] = {}

    def work() -> None:
        while not cancel[0]:
            try:
                index = waiting.pop()
            except IndexError:
                return
            try:
                results[index] = function(tasks[index], cancel)
            except BaseException as error:
                errors[index], cancel[0] = error, 1

    futures = [_submit(pool, work) for _ in range(n_threads - 1)]
    work()
    for future in futures:
        if not future.cancel():
            future.result()
    if errors:  # Ctrl-C, or else the first task's
        raise errors[min(errors, key=lambda index: (isinstance(errors[index], Exception), index))]
    return results


def _delegate(
    pool: Executor,
    n_threads: int,
    function: Callable[[Task, bytearray], Result],
    tasks: Sequence[Task],
    cancel: bytearray,
    deliver: Callable[[Result], object],
    seconds: float,
) -> None:
    """Leave the work to other threads, in batches that are long enough to be worth a future."""
    errors: list[BaseException] = []

    def work(start: int, stop: int) -> list[Result]:
        try:
            return [function(tasks[at], cancel) for at in range(start, stop) if not cancel[0]]
        except BaseException as error:  # the caller may be waiting for an earlier, longer task
            errors.append(error)
            cancel[0] = 1
            return []

    # Results that wait for an earlier task take memory, so workers may run only so far ahead.
    lead = _BATCHES_AHEAD * n_threads
    size = max(1, int(len(tasks) / max(lead, seconds / _costs.BATCH)))
    futures = (_submit(pool, work, *batch) for batch in row_blocks(len(tasks), size))
    running = deque(islice(futures, lead))
    while running:
        try:
            batch = running[0].result(_POLL_SECONDS)  # Windows delivers Ctrl-C only between waits
        except TimeoutError:
            continue
        if errors:
            raise errors[0]
        running.popleft()
        running.extend(islice(futures, 1))
        for result in batch:
            deliver(result)


def _submit(pool: Executor, function: Callable[..., Result], *arguments: int) -> Future[Result]:
    try:
        return pool.submit(function, *arguments)
    except RuntimeError:  # the pool has no threads, as is so once the main thread has ended
        future: Future[Result] = Future()
        future.set_result(function(*arguments))
        return future


@contextmanager
def progress_bar(total: int, unit: str, *, shown: bool) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar on standard error, or does nothing if not `shown`."""
    if not shown:
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, leave=False) as bar:
        yield bar.update

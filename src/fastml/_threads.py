"""Run kernels on Python threads, leaving the main thread free for Ctrl-C and progress."""

import math
import os
from _thread import LockType
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from fastml import _workers
from fastml._errors import ParameterError

Task = TypeVar("Task")
Result = TypeVar("Result")

# Below this, waking threads costs more than it saves.
INLINE_SECONDS = 1.5e-4
_SHARED_SECONDS = 1e-2
_POLL_SECONDS = 0.1


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None is every allowed core; -1 is too, -2 is all but one, and so on."""
    if n_jobs is not None:
        if isinstance(n_jobs, bool) or not hasattr(n_jobs, "__index__") or n_jobs == 0:
            raise ParameterError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}")
        if n_jobs > 0:
            return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = cores or 1
    # joblib sets this in its workers, so that nested parallelism does not oversubscribe.
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if limit.isdecimal() and int(limit) > 0:
        cores = min(cores, int(limit))
    return cores if n_jobs is None else max(1, cores + 1 + int(n_jobs))


def row_blocks(n_rows: int, block_size: int) -> list[tuple[int, int]]:
    """Cut rows into (start, stop) blocks."""
    return [(start, min(start + block_size, n_rows)) for start in range(0, n_rows, block_size)]


def even_blocks(n_rows: int, most: int, n_jobs: int | None) -> list[tuple[int, int]]:
    """Cut rows into blocks of at most `most`, the same number for each thread."""
    n_threads = count_threads(n_jobs)
    n_blocks = n_threads * math.ceil(n_rows / (n_threads * max(most, 1)))
    return row_blocks(n_rows, math.ceil(n_rows / n_blocks))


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
    if seconds < INLINE_SECONDS:
        for task in tasks:
            deliver(function(task, cancel))
        return results
    n_threads = min(count_threads(n_jobs), len(tasks))
    # The caller cannot see Ctrl-C inside a kernel, so it joins in only on a short job.
    if seconds < _SHARED_SECONDS:
        for result in _share(function, tasks, n_threads, cancel):
            deliver(result)
    else:
        # Results that wait for an earlier task take memory, so workers may run only so far ahead.
        lead = 8 * n_threads if on_result else len(tasks)
        _delegate(function, tasks, n_threads, cancel, deliver, lead)
    return results


def _share(
    function: Callable[[Task, bytearray], Result],
    tasks: Sequence[Task],
    n_threads: int,
    cancel: bytearray,
) -> list[Result]:
    """Work beside the other threads, which are woken once and awaited once."""
    results: list[Any] = [None] * len(tasks)
    waiting = list(range(len(tasks)))[::-1]
    errors: dict[int, BaseException] = {}

    def work() -> None:
        while not errors:
            try:
                index = waiting.pop()
            except IndexError:
                return
            try:
                results[index] = function(tasks[index], cancel)
            except BaseException as error:
                errors[index], cancel[0] = error, 1

    jobs: list[LockType] = []
    try:
        _workers.start(work, n_threads - 1, jobs)
        work()
    finally:
        waiting.clear()
        for job in jobs:
            job.acquire()
    if errors:  # Ctrl-C, or else the first task's
        raise errors[min(errors, key=lambda index: (isinstance(errors[index], Exception), index))]
    return results


def _delegate(
    function: Callable[[Task, bytearray], Result],
    tasks: Sequence[Task],
    n_threads: int,
    cancel: bytearray,
    deliver: Callable[[Result], object],
    lead: int,
) -> None:
    """Leave the work to other threads, at most `lead` tasks ahead of the results delivered."""
    waiting: SimpleQueue[int | None] = SimpleQueue()
    finished: SimpleQueue[tuple[int, Any, BaseException | None]] = SimpleQueue()

    def work() -> None:
        while (index := waiting.get()) is not None and not cancel[0]:
            try:
                finished.put((index, function(tasks[index], cancel), None))
            except BaseException as error:
                finished.put((index, None, error))

    for index in range(min(lead, len(tasks))):
        waiting.put(index)
    early: dict[int, Result] = {}
    jobs: list[LockType] = []
    try:
        _workers.start(work, n_threads, jobs)
        for index in range(len(tasks)):
            while index not in early:
                with suppress(Empty):  # Windows delivers Ctrl-C only between waits
                    done, result, error = finished.get(timeout=_POLL_SECONDS)
                    if error is not None:
                        raise error
                    early[done] = result
            if index + lead < len(tasks):
                waiting.put(index + lead)
            deliver(early.pop(index))
    finally:
        cancel[0] = 1
        for _ in range(n_threads):
            waiting.put(None)
        for job in jobs:
            job.acquire()


@contextmanager
def progress_bar(total: int, unit: str, *, shown: bool) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar on standard error, or does nothing if not `shown`."""
    if not shown:
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, leave=False) as bar:
        yield bar.update

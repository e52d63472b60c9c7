"""Threads that wait a moment for more work, since starting one takes longer than a small job."""

import os
import threading
from _thread import LockType
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

_IDLE_SECONDS = 0.1
_idle: list["_Worker"] = []  # whoever removes a worker from here owes it a job


class _Worker(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="fastml", daemon=True)
        self.jobs: SimpleQueue[tuple[Callable[[], None], LockType] | None] = SimpleQueue()

    def run(self) -> None:
        while True:
            try:
                job = self.jobs.get(timeout=_IDLE_SECONDS)
            except Empty:
                with suppress(ValueError):
                    _idle.remove(self)
                    return
                continue
            if job is None:
                return
            job[0]()
            _idle.append(self)
            job[1].release()
            del job  # it refers to the user's data


def start(function: Callable[[], None], count: int, jobs: list[LockType]) -> None:
    """Run `function` on up to `count` threads. Add to `jobs` a lock that each holds until done."""
    for _ in range(count):
        running = threading.Lock()
        running.acquire()
        try:
            worker = _idle.pop()
        except IndexError:
            worker = _Worker()
        # The job comes first, so that Ctrl-C during a slow start cannot strand the thread.
        worker.jobs.put((function, running))
        try:
            if worker.ident is None:
                worker.start()
        except RuntimeError as error:
            if jobs:  # fewer threads give the same result
                return
            raise MemoryError("there is not enough memory to start a thread") from error
        jobs.append(running)


def _retire() -> None:
    with suppress(IndexError):
        while worker := _idle.pop():
            worker.jobs.put(None)
            worker.join()


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(before=_retire, after_in_child=_idle.clear)

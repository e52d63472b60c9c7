"""Pools of threads, kept between jobs, since starting a thread takes longer than a small job.

A job has a pool to itself, so that jobs which are nested or simultaneous never wait for each other.
"""

import mmap
import os
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

_THREAD_BYTES = 32 << 20  # a stack, with room to spare
_idle: defaultdict[int, list[ThreadPoolExecutor]] = defaultdict(list)  # by number of threads


def borrow(n_threads: int) -> tuple[ThreadPoolExecutor, int]:
    """Return a pool and its number of threads, which is lower if the system refuses some."""
    with suppress(IndexError):
        return _idle[n_threads].pop(), n_threads
    pool, all_started, n_started = ThreadPoolExecutor(n_threads, "fastml"), threading.Event(), 0
    try:
        while n_started < n_threads:
            # Python waits for ever on a thread that gets its stack and then runs out of memory.
            # So check for room first, and start every thread before any task can take that room.
            mmap.mmap(-1, _THREAD_BYTES).close()
            pool.submit(all_started.wait)
            n_started += 1
        return pool, n_threads
    except OSError as error:
        if not n_started:
            raise MemoryError("there is not enough memory to start a thread") from error
    except RuntimeError:  # the process may have no more threads, or Python is exiting
        pass
    finally:
        all_started.set()
    pool.shutdown()
    return borrow(n_started) if n_started else (pool, 0)


def give_back(pool: ThreadPoolExecutor, n_threads: int) -> None:
    """Keep a pool, whose tasks have all ended, for the next job."""
    if n_threads:
        _idle[n_threads].append(pool)


def _end_idle_pools() -> None:
    for pools in list(_idle.values()):
        with suppress(IndexError):
            while True:
                pools.pop().shutdown()


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(before=_end_idle_pools, after_in_child=_idle.clear)

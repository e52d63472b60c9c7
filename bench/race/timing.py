"""Time one call fairly."""

import time

from threadpoolctl import threadpool_limits

FAR_BEHIND = 3  # a peer that takes this many times as long as the best peer cannot catch up


def once(function, *arguments):
    """Return the seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def best_seconds(function, budget=1.0):
    """Return the fastest of repeated calls, and the last result.

    The first call warms up, and counts only if it is too long to repeat.
    """
    times, result = [], None
    while not times or (sum(times) < budget * (3 if len(times) < 3 else 1) and len(times) < 2000):
        result = None  # free the last model first
        seconds, result = once(function)
        times.append(seconds)
    return min(times), result


def best_over_blas_threads(function, budget=0.1):
    """Small products are often quicker on one BLAS thread, so the better setting counts."""
    with threadpool_limits(1):
        alone = best_seconds(function, budget)
    return min(alone, best_seconds(function, budget), key=lambda result: result[0])

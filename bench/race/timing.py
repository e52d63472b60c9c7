"""Time one call fairly."""

import time


def best_seconds(function, budget=1.0):
    """Return the fastest of repeated calls, and the last result.

    The first call warms up, and counts only if it is too long to repeat.
    """
    times, result = [], None
    while not times or (sum(times) < budget * (3 if len(times) < 3 else 1) and len(times) < 2000):
        result = None  # free the last model first
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result

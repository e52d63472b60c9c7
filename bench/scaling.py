"""Threads, the serial share, memory, file size and growth of forest training.

`python -m bench.scaling [threads] [growth] [memory]`
"""

import ctypes
import pickle
import sys
import tempfile
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil

import fastml
from bench import datasets
from bench.race.cases import FORESTS
from bench.race.forests import make_adapter, prepare
from bench.race.timing import best_seconds
from bench.race.worker import Worker
from fastml import _threads

LARGE_TREES = ("ames", "diamonds", "flights", "MNIST 5k")
SMALL_TREES = ("military", "flights, depth 6", "generated, depth 6", "generated, 5,000 features")
MEMORY_CASES = LARGE_TREES + SMALL_TREES


def seconds_to_train(X, y, n_trees, n_jobs=2):
    model = fastml.RandomForestClassifier(n_trees, n_jobs=n_jobs, random_state=0)
    return best_seconds(lambda: model.train(X, y))[0]


def threads():
    X, y = datasets.classification(500_000, 28)()
    one, two = (seconds_to_train(X, y, 20, n_jobs) for n_jobs in (1, 2))
    print(f"Two threads against one, 500,000 × 28, 20 trees: {one / two:.2f}x")

    # A thread that wants the GIL every millisecond gets it late only while training holds it.
    waits, done = [], threading.Event()

    def probe():
        while not done.is_set():
            start = time.perf_counter()
            time.sleep(1e-3)
            waits.append(time.perf_counter() - start)

    prober = threading.Thread(target=probe)
    prober.start()
    start, main_start = time.perf_counter(), time.thread_time()
    fastml.RandomForestClassifier(100, n_jobs=1, random_state=0).train(X, y)
    total, on_main = time.perf_counter() - start, time.thread_time() - main_start
    done.set()
    prober.join()
    usual = sorted(waits)[len(waits) // 2]
    held = sum(wait - usual for wait in waits if wait > 1.1 * usual)
    share = (on_main + held) / total
    print(
        f"100 trees: {on_main / total:.2%} on the main thread, at most {held / total:.2%} holding "
        f"the GIL; Amdahl's law gives {1 / (share + (1 - share) / 32):.0f}x on 32 cores"
    )


def footprint(library, case, X, y):
    """Return the peak memory above the input, and the size of the saved model."""
    adapter = make_adapter(library, case, X, y, _threads.count_threads(None))
    X = adapter.convert(X, for_training=True)
    adapter.train(X[:50], y[:50], None, 1)
    ctypes.CDLL(None).malloc_trim(0)  # or training would reuse freed memory, unseen
    Path("/proc/self/clear_refs").write_text("5")  # Linux: reset the high-water mark
    before = psutil.Process().memory_info().rss
    model = adapter.train(X, y, None, 1)
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    figures = {"peak": int(status["VmHWM"].split()[0]) * 1024 - before, "input": X.nbytes}
    if library != "fastml":
        return figures | {"file": len(pickle.dumps(model))}
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return figures | {"file": path.stat().st_size}


def memory():
    from bench.scaling import footprint  # by its importable name, for the other process

    print("| Forest | X | Peak above X | Of scikit-learn's | Of that plus half of X | File |")
    print("|---" * 6 + "|")
    for case in (case for case in FORESTS if case.name in MEMORY_CASES):
        X, y, _, _ = prepare(*case.load())[0]
        figures = []
        for library in ("fastml", "scikit-learn"):
            with closing(Worker()) as worker:
                figures.append(worker.run(None, footprint, library, replace(case, load=None), X, y))
        ours, theirs = figures
        peak, allowed = ours["peak"], theirs["peak"] + ours["input"] / 2
        print(
            f"| {case.name} | {ours['input'] / 1e6:.1f} MB | {peak / 1e6:.1f} MB "
            f"| {peak / theirs['peak']:.2f} | {peak / allowed:.2f} "
            f"| {ours['file'] / theirs['file']:.2f} of its pickle |"
        )


def growth():
    usual = {"rows": 50_000, "features": 20, "classes": 10, "trees": 20}

    def measure(rows, features, classes, trees):
        return seconds_to_train(*datasets.classification(rows, features, classes)(), trees)

    base = measure(**usual)
    for name, size in usual.items():
        print(f"Ten times the {name}: {measure(**usual | {name: 10 * size}) / base:.1f}x the time")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (threads, growth, memory)}
    for name in sys.argv[1:] or parts:
        parts[name]()

"""Threads, the serial share, memory, file size and growth of forest training."""

import pickle
import tempfile
import threading
import time
from pathlib import Path

import psutil

import fastml
from bench import datasets
from bench.race.cases import FORESTS
from bench.race.forests import LIBRARIES, tree_settings
from bench.race.isolate import run_isolated
from bench.race.timing import best_seconds
from fastml import _threads

MEMORY_CASES = (
    "ames",
    "diamonds",
    "diamonds, p/3",
    "flights",
    "MNIST 5k",
    "military, few-valued",
    "synthetic, depth 6",
    "5,000 features",
)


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


def footprint(library, case_name):
    """Return the peak memory above the input, and the size of the saved model."""
    case = next(case for case in FORESTS if case.name == case_name)
    X, y = case.load()
    has_classes = y.dtype.kind != "f"
    settings = tree_settings(case, X.shape[1], has_classes)
    adapter = LIBRARIES[library](settings, has_classes, _threads.count_threads(None))
    X = adapter.convert(X, for_training=True)
    adapter.train(X[:50], y[:50], None)
    Path("/proc/self/clear_refs").write_text("5")  # Linux: reset the high-water mark
    before = psutil.Process().memory_info().rss
    model = adapter.train(X, y, None)
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    peak = int(status["VmHWM"].split()[0]) * 1024 - before
    if library != "fastml":
        return {"peak": peak, "file": len(pickle.dumps(model))}
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return {"peak": peak, "file": path.stat().st_size}


def memory():
    from bench.scaling import footprint  # by its importable name, for the other process

    for name in MEMORY_CASES:
        ours, theirs = (
            run_isolated(footprint, (library, name), 600, 16e9)
            for library in ("fastml", "scikit-learn")
        )
        parts = (
            f"{key} {ours[key] / 1e6:.1f} MB, {ours[key] / theirs[key]:.2f} of scikit-learn's"
            for key in ("peak", "file")
        )
        print(f"{name}: {'; '.join(parts)}")


def growth():
    usual = {"rows": 50_000, "features": 20, "classes": 10, "trees": 20}

    def measure(rows, features, classes, trees):
        return seconds_to_train(*datasets.classification(rows, features, classes)(), trees)

    base = measure(**usual)
    for name, size in usual.items():
        print(f"Ten times the {name}: {measure(**usual | {name: 10 * size}) / base:.1f}x the time")


if __name__ == "__main__":
    threads()
    growth()
    memory()

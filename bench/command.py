"""Measure the command beside its yardsticks: `python -m bench.command [--rows N]`.

Every figure is for a whole process, start-up included.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FASTML = [sys.executable, "-m", "fastml"]
CARS = Path(__file__).parents[1] / "examples" / "cars.csv"

# The work of `fastml train forest`: read, code the text, train on all cores, score, save.
PEER_SCRIPT = """
import pickle, sys
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

X = pd.read_csv(sys.argv[1])
y = X.pop("late")
for name in X.select_dtypes(exclude="number"):
    X[name] = pd.factorize(X[name], sort=True)[0]
model = RandomForestClassifier(int(sys.argv[2]), oob_score=True, n_jobs=-1, random_state=0)
model.fit(X, y)
with open(sys.argv[3], "wb") as file:
    pickle.dump(model, file)
print(model.oob_score_)
"""

# Run apart, because a child's peak memory is never reported below its parent's.
WRITING_SCRIPT = """
import sys
from bench.datasets import flights

X, y = flights()
table = X.assign(late=y).head(int(sys.argv[1]))
table.to_csv(sys.argv[2], index=False)
for path, copies in zip(sys.argv[3:], (3, 30)):
    with open(path, "w") as file:
        table.to_csv(file, index=False)
        file.writelines([table.to_csv(index=False, header=False)] * (copies - 1))
"""


def measure(*arguments):
    """Run a command; return its seconds, its peak memory in MB and its output."""
    start, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(
        list(map(str, arguments)), stdout=pipe, stderr=pipe, text=True
    ) as process:
        output, messages = process.stdout.read(), process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}\n{messages}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start, megabytes, output


def print_row(job, ours, yardstick, name, unit, target):
    figures = f"{ours:9.3f} {unit:2} {yardstick:9.3f} {unit:2} {ours / yardstick:6.2f}"
    print(f"{job:28} {figures}  {target:8} {name}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10**9, help="use only this many flights")
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=20, help="runs of the typed prediction")
    options = parser.parse_args()
    # Every program runs from cached bytecode, as it does once installed.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    measure(*FASTML, "train", "forest", CARS)
    measure(sys.executable, "-c", "import sklearn.ensemble")
    with tempfile.TemporaryDirectory() as name:
        table, short, long, model, pickled, cars = (
            Path(name, file) for file in ("a.csv", "b.csv", "c.csv", "forest", "pickle", "cars")
        )
        measure(sys.executable, "-c", WRITING_SCRIPT, options.rows, table, short, long)
        print(f"{'':28} {'fastml':>12} {'yardstick':>12} {'ratio':>6}  target")

        train = ["train", "forest", table, "--trees", options.trees, "--json", "-o", model]
        ours, _, report = measure(*FASTML, *train)
        theirs, _, score = measure(sys.executable, "-c", PEER_SCRIPT, table, options.trees, pickled)
        print_row("train a forest on flights", ours, theirs, "pandas, scikit-learn", "s", "<= 0.33")
        accuracy = json.loads(report)["score"]["accuracy"]
        print(f"{'  out-of-bag accuracy':28} {accuracy:9.4f} {float(score):12.4f}")

        measure(*FASTML, "train", "linear", CARS, "-o", cars)
        typed = [*FASTML, "predict", cars, "km=100000"]
        pairs = [
            (measure(*typed)[0], measure(sys.executable, "-c", "import numpy")[0])
            for _ in range(options.repeats)
        ]
        ours, theirs = map(min, zip(*pairs, strict=True))
        print_row("predict km=100000", ours, theirs, "import numpy", "s", "<= 2")

        peaks = [
            measure(*FASTML, "predict", model, path, "-o", os.devnull)[1] for path in (long, short)
        ]
        sizes = f"{short.stat().st_size / 1e6:.0f} MB of input, a tenth as much"
        print_row("peak memory of predict", *peaks, sizes, "MB", "about 1")


if __name__ == "__main__":
    main()

"""Measure the command beside its yardsticks: `python -m bench.command [--rows N]`.

Every figure is for a whole process, start-up included.
"""

import argparse
import filecmp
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

# The work of `fastml predict`, with the same model.
PANDAS_SCRIPT = """
import sys
import pandas as pd
import fastml

model, table, output = sys.argv[1:]
X = pd.read_parquet(table) if table.endswith(".parquet") else pd.read_csv(table)
pd.DataFrame({"prediction": fastml.load(model).predict(X)}).to_csv(output, index=False)
"""

# Flights drawn at random, since copies in order would compress as no real table does.
SIZED_SCRIPT = """
import os, sys
import pandas as pd

table = pd.read_csv(sys.argv[1])
for path in sys.argv[3:]:
    n_rows = len(table)
    for _ in range(2):
        rows = table.sample(n_rows, replace=True, random_state=0)
        (rows.to_csv if path.endswith(".csv") else rows.to_parquet)(path, index=False)
        n_rows = round(n_rows * float(sys.argv[2]) * 1e6 / os.path.getsize(path))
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


def race_predict(table, folder, options):
    """Predict for a CSV and a Parquet file of the given size, with three kinds of model."""
    paths = [folder / "sized.csv", folder / "sized.parquet"]
    measure(sys.executable, "-c", SIZED_SCRIPT, table, options.megabytes, *paths)
    model, outputs = folder / "model", [folder / "ours.csv", folder / "theirs.csv"]
    for name, training in {
        "logistic": ["linear"],
        "linear": ["linear", "--target", "sched_arr_time"],
        "forest": ["forest", "--trees", options.trees, "--max-depth", 10],
    }.items():
        measure(*FASTML, "train", training[0], table, *training[1:], "-o", model)
        for path in paths:
            pairs = [
                (
                    measure(*FASTML, "predict", model, path, "-o", outputs[0])[0],
                    measure(sys.executable, "-c", PANDAS_SCRIPT, model, path, outputs[1])[0],
                )
                for _ in range(options.rounds)
            ]
            if not filecmp.cmp(*outputs, shallow=False):
                raise SystemExit(f"the command and the script disagree: {name}, {path.name}")
            times = map(min, zip(*pairs, strict=True))
            job = f"predict {path.suffix[1:]}, {name}"
            print_row(job, *times, f"pandas, {path.stat().st_size / 1e6:.0f} MB", "s", "<= 0.5")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10**9, help="use only this many flights")
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=20, help="runs of the typed prediction")
    parser.add_argument("--megabytes", type=float, default=30, help="size of a table to predict")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each table's prediction")
    parser.add_argument("--only-predict", action="store_true", help="race only on those tables")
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
        race_predict(table, Path(name), options)
        if options.only_predict:
            return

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

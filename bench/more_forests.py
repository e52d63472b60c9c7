"""Race extra trees, absolute error and survival forests: `python -m bench.more_forests`.

Every library has all the cores, the same settings and the same table of numbers. A time is the
least of up to three runs, and a score is on held-out rows.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from bench.datasets import as_numbers, r_table
from bench.real_tables import Table, held_out_rows, skill

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
TABLES = [
    Table("ggplot2/diamonds", "price", False),
    Table("modeldata/ames", "Sale_Price", False),
    Table("modeldata/mlc_churn", "churn", True),
    Table("AER/CPS1988", "wage", False),
    Table("modeldata/hotel_rates", "market_segment", True),
]
# The table, its time and event, and the columns that would give them away.
SURVIVAL_TABLES = [
    ("flchain", "futime", "death", ["chapter"]),
    ("rotterdam", "dtime", "death", ["pid", "rtime", "recur"]),
    ("nwtco", "edrel", "rel", ["seqno"]),
]
RANGER = """
arguments <- commandArgs(TRUE); rows <- read.csv(arguments[1]); held <- rows$held == 1
rows$held <- NULL
seconds <- system.time(model <- ranger::ranger(
  dependent.variable.name = "time", status.variable.name = "event", data = rows[!held, ],
  num.trees = as.integer(arguments[2]), num.threads = as.integer(arguments[3]),
  mtry = floor(sqrt(ncol(rows) - 2)), min.node.size = 3, splitrule = arguments[4],
  oob.error = FALSE, verbose = FALSE, seed = 1))[["elapsed"]]
cat(seconds, rowSums(predict(model, rows[held, ])$chf))
"""
MEMORY = """
import resource, fastml
from tests.forest.tables import survival
X, y = survival(100_000)
fastml.RandomSurvivalForest(100).train(X, y | {"event": y["time"] >= 0})
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def timed(model, X, y):
    seconds = []
    while len(seconds) < 3 and sum(seconds) < 3:
        start = time.perf_counter()
        model.fit(X, y)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def entrants(name, *modules, **parameters):
    """Yield (library, estimator) for each module that is installed."""
    for module in modules:
        try:
            kind = getattr(import_module(module), name)
        except ImportError:
            print(f"  {module} is not installed")
            continue
        yield module.split(".")[0], kind(n_jobs=THREADS, random_state=0, **parameters)


def show(title, measure, results, goals):
    """`results` maps each library to its seconds and score."""
    print(title)
    for library, (seconds, score) in results.items():
        line = f"  {library:16} {seconds:8.3f} s  {measure} {score:.4f}"
        if not library.startswith("fastml"):
            goal = goals[library.split()[0]]
            line += f"  {seconds / results['fastml'][0]:6.1f}x (goal {goal}x)"
        print(line, flush=True)


def split(table):
    X, y = table.load(60_000)
    return np.asarray(as_numbers(X), np.float32), y, held_out_rows(len(y), 0)


def race_extra_trees():
    for table in TABLES:
        (X, y, held), results = split(table), {}
        name = "ExtraTrees" + ("Classifier" if table.has_classes else "Regressor")
        for library, model in entrants(name, "fastml", "sklearn.ensemble", "sklearnex.ensemble"):
            seconds = timed(model, X[~held], y[~held])
            predict = model.predict_proba if table.has_classes else model.predict
            results[library] = (
                seconds,
                skill(y, held, predict(X[held]), getattr(model, "classes_", None)),
            )
        show(f"{name}, {table.name} {X.shape}", "skill", results, {"sklearn": 3, "sklearnex": 3})


def race_absolute_error():
    settings = {"criterion": "absolute_error", "n_estimators": 20}
    for table in (each for each in TABLES if not each.has_classes):
        (X, y, held), results = split(table), {}
        for library, model in entrants(
            "RandomForestRegressor", "fastml", "sklearn.ensemble", **settings
        ):
            seconds = timed(model, X[~held], y[~held])
            results[library] = seconds, np.abs(model.predict(X[held]) - y[held]).mean()
        show(f"Absolute error, {table.name} {X.shape}", "error", results, {"sklearn": 5})


def has_ranger():
    command = ["Rscript", "-e", "library(ranger)"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


def run_ranger(X, y, held, n_trees, rule):
    """Return the seconds that R spent in training, and the held-out rows' risks."""
    with tempfile.TemporaryDirectory() as folder:
        table, script = Path(folder, "table.csv"), Path(folder, "race.R")
        extra = {"time": y["time"], "event": y["event"] * 1, "held": held * 1}
        pd.DataFrame(X).add_prefix("x").assign(**extra).to_csv(table, index=False)
        script.write_text(RANGER)
        command = ["Rscript", script, table, str(n_trees), str(THREADS), rule]
        seconds, *risks = map(float, subprocess.check_output(command).split())
    return seconds, np.array(risks)


def race_survival(n_trees=30):
    from sksurv.metrics import concordance_index_censored

    rules = ("logrank", "extratrees", "maxstat") if has_ranger() else ()
    if not rules:
        print("R's ranger is not installed")
    for name, time_column, event_column, dropped in SURVIVAL_TABLES:
        frame, times = r_table("survival", name, time_column, dropped)
        y = np.rec.fromarrays([frame.pop(event_column) == 1, times * 1.0], names="event,time")
        X, held = np.asarray(as_numbers(frame), np.float32), held_out_rows(len(y), 0)
        judge = partial(concordance_index_censored, y["event"][held], y["time"][held])
        results, race = {}, partial(entrants, "RandomSurvivalForest", n_estimators=n_trees)
        # scikit-survival is at its quickest without its curves; fastml keeps them.
        models = dict([*race("fastml"), *race("sksurv.ensemble", low_memory=True)])
        # ranger's trees stop by other rules, and on some tables score as larger leaves do.
        models["fastml leaf 15"] = next(race("fastml", min_samples_leaf=15))[1]
        for library, model in models.items():
            results[library] = timed(model, X[~held], y[~held]), judge(model.predict(X[held]))[0]
        for rule in rules:
            seconds, risks = run_ranger(X, y, held, n_trees, rule)
            results[f"ranger {rule}"] = seconds, judge(risks)[0]
        show(f"Survival, {name} {X.shape}", "C", results, {"sksurv": 20, "ranger": 10})


def measure_memory():
    peak = int(subprocess.check_output([sys.executable, "-c", MEMORY]))
    peak *= 1 if sys.platform == "darwin" else 1024
    print(f"100 survival trees, 100,000 distinct event times: {peak / 1e6:.0f} MB (goal 1,000)")


RACES = {
    "memory": measure_memory,  # first, since a child process inherits its parent's peak
    "extra-trees": race_extra_trees,
    "absolute-error": race_absolute_error,
    "survival": race_survival,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=RACES)
    only = parser.parse_args().only
    for race in [only] if only else RACES:
        RACES[race]()

"""Time predictions from frames with text and dates against those from the same rows as an array.

`python -m bench.frames` prints, for each table and kind of frame, the microseconds that one row
takes, and the frame's time as a multiple of the array's for each number of rows.
"""

import argparse
import time

import numpy as np
import pandas as pd
import polars as pl

import fastml
from bench.datasets import r_table

SIZES = (1, 100, 1000, 100_000)
TRAINING_ROWS = 15_000
# The package, the table, its target, and the column of ISO dates.
TABLES = [
    ("modeldata", "hotel_rates", "avg_price_per_room", "arrival_date"),
    ("nycflights13", "flights", "distance", "time_hour"),
]


def generated_table():
    """Return six columns of numbers and four of text, and a target that depends on both."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(TRAINING_ROWS, 6)), columns=list("abcdef"))
    y = X.a + X.b * X.c + random.normal(size=len(X))
    for n_levels in (3, 12, 50, 200):
        codes = random.integers(n_levels, size=len(X))
        X[f"text {n_levels}"] = [f"level {code}" for code in codes]
        y += random.normal(size=n_levels)[codes]
    return X, y.to_numpy()


def frames(X, date):
    """Return the table in each form. The categorical ones hold dates as dates, others as text."""
    texts = [name for name in X if X[name].dtype.kind == "O"]
    typed = X.astype(dict.fromkeys(texts, "category"))
    if date:
        typed[date] = pd.to_datetime(X[date])
    return {
        "pandas str": X.astype(dict.fromkeys(texts, "string[pyarrow]")),
        "pandas object": X.astype(dict.fromkeys(texts, object)),
        "pandas category": typed,
        "Polars String": pl.from_pandas(X),
        "Polars Categorical": pl.from_pandas(typed),
    }


def best_seconds(predict, rows):
    """Return the least time of a call, among at least three and all that fit in 30 ms."""
    times = []
    while len(times) < 3 or sum(times) < 0.03:
        start = time.perf_counter()
        predict(rows)
        times.append(time.perf_counter() - start)
    return min(times)


def report(name, X, y, date, n_jobs):
    random = np.random.default_rng(0)
    rows = random.permutation(len(X))[:TRAINING_ROWS]
    model = fastml.RandomForestRegressor(n_estimators=50, random_state=0, n_jobs=n_jobs)
    model.train(X.iloc[rows], y[rows])
    X = X.iloc[random.integers(len(X), size=max(SIZES))].reset_index(drop=True)
    # A model of text takes no array of codes, so its trees are given one directly.
    ensemble, array = model.ensemble, np.ascontiguousarray(model.schema_.read(X, name))
    expected = ensemble.predict(array, n_jobs)
    base = [best_seconds(lambda rows: ensemble.predict(rows, n_jobs), array[:n]) for n in SIZES]
    print(f"\n{name}, {X.shape[1]} columns".ljust(31), "one row", *(f"{n:>8,}" for n in SIZES))
    print(f"{'array':30} {base[0] * 1e6:4.0f} µs", *(f"{1:8.2f}" for _ in SIZES))
    for kind, frame in frames(X, date).items():
        assert np.array_equal(model.predict(frame[:1000]), expected[:1000])
        times = [best_seconds(model.predict, frame[:n]) for n in SIZES]
        print(f"{kind:30} {times[0] * 1e6:4.0f} µs", *(f"{r:8.2f}" for r in np.divide(times, base)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=-1, help="threads; by default, all")
    n_jobs = parser.parse_args().jobs
    report("generated", *generated_table(), None, n_jobs)
    for package, name, target, date in TABLES:
        report(name, *r_table(package, name, target, []), date, n_jobs)


if __name__ == "__main__":
    main()

"""Race the auto forest for accuracy and time, against its peers at their defaults.

`python -m bench.auto_forest judged --chart FILE` prints a row for each table of that half, and the
means. `--peers` names those to race; `--keep FILE` adds the results to those already in a file.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fastml
from bench.auto_tables import HALVES, MOST_ROWS
from bench.datasets import as_numbers
from bench.real_tables import held_out_rows, skill

LARGE_ROWS = 20_000
_REPEAT_SECONDS = 1.0  # a quicker job is timed three times


def dates_as_numbers(X):
    dates = X.select_dtypes(["datetime", "datetimetz"])
    return X.assign(
        **{name: (dates[name] - dates[name].min()).dt.total_seconds() for name in dates}
    )


def auto_forest(X, has_classes):
    cls = fastml.AutoForestClassifier if has_classes else fastml.AutoForestRegressor
    return cls(random_state=0), X


def random_forest(X, has_classes):
    cls = fastml.RandomForestClassifier if has_classes else fastml.RandomForestRegressor
    return cls(random_state=0), X


def lightgbm(X, has_classes):
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMClassifier if has_classes else LGBMRegressor)(verbose=-1), dates_as_numbers(X)


def xgboost(X, has_classes):
    from xgboost import XGBClassifier, XGBRegressor

    cls = XGBClassifier if has_classes else XGBRegressor
    return cls(enable_categorical=True), dates_as_numbers(X)


def catboost(X, has_classes):
    from catboost import CatBoostClassifier, CatBoostRegressor

    texts = list(X.select_dtypes("category"))  # it takes no gaps in these
    X = dates_as_numbers(X).assign(**{name: X[name].cat.codes for name in texts})
    cls = CatBoostClassifier if has_classes else CatBoostRegressor
    return cls(cat_features=texts, verbose=0, allow_writing_files=False), X


def scikit_learn(X, has_classes):
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    cls = RandomForestClassifier if has_classes else RandomForestRegressor
    return cls(n_jobs=-1, random_state=0), as_numbers(dates_as_numbers(X))


def fastforest(X, has_classes):
    from fastforest import FastForest, FastForestClassifier

    zoned = X.select_dtypes("datetimetz")  # it takes no named time zone
    X = X.assign(**{name: zoned[name].dt.tz_localize(None) for name in zoned})
    return (FastForestClassifier if has_classes else FastForest)(seed=0, allow_new_missing=True), X


CONTESTANTS = {
    "AutoForest": auto_forest,
    "RandomForest": random_forest,
    "LightGBM": lightgbm,
    "XGBoost": xgboost,
    "CatBoost": catboost,
    "scikit-learn": scikit_learn,
    "fastforest": fastforest,
}


def measure(make, X, y, has_classes, seed=0):
    """Return a contestant's scores, and its best times to train and then to predict once."""
    is_held_out, times = held_out_rows(len(y), seed), []
    while len(times) < 3 and np.sum(times) < _REPEAT_SECONDS:
        model, table = make(X, has_classes)
        training, held_out = table[~is_held_out], table[is_held_out]
        start = time.perf_counter()
        model.fit(training, y[~is_held_out])
        trained = time.perf_counter()
        predicted = (model.predict_proba if has_classes else model.predict)(held_out)
        times.append((trained - start, time.perf_counter() - trained))
    classes = np.asarray(model.classes_) if has_classes else None
    result = dict(zip(("train", "predict"), np.min(times, axis=0), strict=True))
    result["skill"] = skill(y, is_held_out, predicted, classes)
    if has_classes:
        right = np.sum(predicted * (y[is_held_out, None] == classes), axis=1)
        result["log loss"] = -np.log(np.maximum(right, 1e-15)).mean()
    if hasattr(model, "validation_score_"):
        result["flattery"] = model.validation_score_ - model.score(held_out, y[is_held_out])
    return result | {"is_large": len(y) >= LARGE_ROWS}


def summarise(results):
    """Return a row for each contestant; times are geometric means of the ratio to LightGBM's."""
    by = results.pivot(index="table", columns="model")
    is_large = by["is_large"].any(axis=1)
    summary = {
        "skill": by["skill"].mean(),
        "skill, large": by["skill"][is_large].mean(),
        "log loss": by["log loss"].mean(),
    }
    for job in ("train", "predict"):
        summary[job] = np.exp(np.log(by[job].div(by[job]["LightGBM"], axis=0).astype(float)).mean())
    return pd.DataFrame(summary).astype(float).sort_values("skill", ascending=False)


def draw(summary, path):
    from matplotlib.figure import Figure

    ax = Figure((6.5, 4), layout="constrained").add_subplot(xscale="log")
    for name, row in summary.iterrows():
        colour = "C3" if name == "AutoForest" else "C0"
        ax.plot(row["train"], row["skill"], "o", color=colour)
        offset = (0, -14 if name == "LightGBM" else 6)  # it is close to the random forest
        point = row["train"], row["skill"]
        ax.annotate(name, point, offset, textcoords="offset points", ha="center")
    ax.set(xlabel="training time, as a multiple of LightGBM's", ylabel="mean skill")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.margins(0.18, 0.1)
    ax.figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=HALVES)
    parser.add_argument("--peers", nargs="*", choices=CONTESTANTS, default=list(CONTESTANTS))
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--chart")
    options = parser.parse_args()
    rows = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else []
    for table in HALVES[options.half] if options.peers else ():
        X, y = table.load(MOST_ROWS)
        for name in options.peers:
            figures = measure(CONTESTANTS[name], X, y, table.has_classes)
            rows.append({"table": table.name, "model": name, **figures})
        if options.keep:
            options.keep.write_text(json.dumps(rows, default=float))
    results = pd.DataFrame(rows).drop_duplicates(["table", "model"], keep="last")
    print(results.pivot(index="table", columns="model", values="skill").round(3).to_string())
    print(summarise(results).round(3).to_string())
    if "flattery" in results:
        gaps = results["flattery"].dropna()
        print(f"validation_score_ less the held-out score: {gaps.mean():.4f} ± {gaps.sem():.4f}")
    if options.chart:
        draw(summarise(results), options.chart)


if __name__ == "__main__":
    main()

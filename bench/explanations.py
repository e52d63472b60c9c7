"""Explanations and quantiles beside shap, scikit-learn and quantile-forest.

Run `python -m bench.explanations`. Both sides get the same table of numbers, the same settings and
every core that they can use. `leaves` is our forest's size as a share of the peer's.
"""

import argparse
from functools import partial

import numpy as np
import quantile_forest
import shap
from sklearn import ensemble, inspection

import fastml
from bench import datasets
from bench.race.timing import best_seconds
from fastml import explain
from fastml._threads import count_threads

TABLES = ["ames", "diamonds", "digits", "flights"]
QUANTILE_TABLES = {
    "ames": datasets.ames,
    "diamonds": datasets.diamonds,
    "wages": partial(datasets.r_table, "AER", "CPS1988", "wage"),
}
QUANTILES = [0.05, 0.5, 0.95]
N_REPEATS = 5
OUT_OF_BAG_SHARE = np.exp(-1)
# shap takes time in proportion to rows × leaves; this keeps it to seconds.
SHAP_ROW_LEAVES = 5e7


def split(loader, most_rows):
    X, y = loader()
    X = X if isinstance(X, np.ndarray) else datasets.as_numbers(X)
    rows = np.random.default_rng(0).permutation(len(y))[:most_rows]
    held, kept = np.split(rows, [len(rows) // 5])
    return X[kept], y[kept], X[held], y[held]


def count_leaves(forest):
    return sum(tree.tree_.n_leaves for tree in forest.estimators_)


def report(job, table, ours, theirs, target, note):
    print(
        f"| {job} | {table} | {ours:.4f} s | {theirs:.4f} s | {theirs / ours:.1f}x | {target}x "
        f"| {note} |",
        flush=True,
    )


def race_explanations(table, settings, most_rows, seconds):
    X, y, held_X, _ = split(getattr(datasets, table), most_rows)
    name = "RandomForestRegressor" if y.dtype.kind == "f" else "RandomForestClassifier"
    ours, theirs = (getattr(home, name)(**settings).fit(X, y) for home in (fastml, ensemble))
    leaves = f"leaves {count_leaves(ours) / count_leaves(theirs):.2f}"

    rows = held_X[: max(64, int(SHAP_ROW_LEAVES / count_leaves(theirs)))]
    explainer = shap.TreeExplainer(theirs)  # not timed, though our own preparation is
    report(
        "SHAP",
        table,
        seconds(lambda: explain.shap_values(ours, rows, verbose=False))[0],
        seconds(lambda: explainer.shap_values(rows, check_additivity=False))[0],
        5,
        f"{leaves}; {len(rows)} rows",
    )

    # Each of our trees permutes only its out-of-bag rows, so scikit-learn is timed both on all the
    # rows and on as many as that. It runs its columns in parallel rather than its trees.
    options = {"n_repeats": N_REPEATS, "random_state": 0}
    own = seconds(lambda: explain.oob_permutation_importance(ours, X, y, verbose=False, **options))
    peer = partial(inspection.permutation_importance, n_jobs=settings["n_jobs"], **options)
    theirs.set_params(n_jobs=1)
    for share, job in ((1, "same rows"), (OUT_OF_BAG_SHARE, "as many rows as are out of bag")):
        n_rows = round(share * len(y))
        taken = seconds(partial(peer, theirs, X[:n_rows], y[:n_rows]))[0]
        report(f"permutation, {job}", table, own[0], taken, 10, leaves)


def race_quantiles(table, settings, most_rows, seconds):
    X, y, held_X, held_y = split(QUANTILE_TABLES[table], most_rows)
    settings = settings | {"min_samples_leaf": 5, "max_features": 1.0}

    def measure(model, predict):
        training = seconds(lambda: model.fit(X, y))[0]
        predicting, predicted = seconds(lambda: predict(held_X, quantiles=QUANTILES))
        covered = (predicted[:, 0] <= held_y) & (held_y <= predicted[:, -1])
        return training, predicting, covered.mean()

    ours = fastml.QuantileForestRegressor(**settings)
    own = measure(ours, ours.predict_quantiles)
    # By default the peer keeps one target from each leaf; Meinshausen's forest keeps them all.
    for kept, job in ((None, "whole leaves"), (1, "one target a leaf")):
        theirs = quantile_forest.RandomForestQuantileRegressor(max_samples_leaf=kept, **settings)
        other = measure(theirs, theirs.predict)
        leaves = f"leaves {count_leaves(ours) / count_leaves(theirs):.2f}"
        report(f"quantile training, {job}", table, own[0], other[0], 4, leaves)
        coverage = f"90% intervals cover {own[2]:.1%}, the peer's {other[2]:.1%}"
        report(f"quantile prediction, {job}", table, own[1], other[1], 4, coverage)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["explanations", "quantiles"])
    parser.add_argument("--trees", type=int, default=20)
    parser.add_argument("--rows", type=int, default=30_000, help="the most taken from a table")
    parser.add_argument("--budget", type=float, default=0.2, help="seconds for repeating a call")
    options = parser.parse_args()
    settings = {"n_estimators": options.trees, "random_state": 0, "n_jobs": count_threads(None)}
    seconds = partial(best_seconds, budget=options.budget)
    print("| job | table | fastml | peer | ratio | target | notes |\n|" + "---|" * 7)
    for table in TABLES if options.only != "quantiles" else ():
        race_explanations(table, settings, options.rows, seconds)
    for table in QUANTILE_TABLES if options.only != "explanations" else ():
        race_quantiles(table, settings, options.rows, seconds)


if __name__ == "__main__":
    main()

"""False alarms and power of permutation importance's p-values: `python -m bench.p_values`."""

import argparse

import numpy as np

import fastml

# Rows, columns, the correlation within blocks of ten noise columns, the target, and trees.
CASES = [
    (30, 10, 0.0, "number", 200),
    (300, 20, 0.0, "number", 100),
    (300, 20, 0.95, "number", 100),
    (100, 3, 0.95, "class", 500),
    (1000, 20, 0.9, "rare class", 100),
    (300, 20, 0.9, "time", 100),
    (72, 7000, 0.5, "genes", 2000),
]


def simulate(seed, n_rows, n_columns, correlation, target, n_trees, is_shuffled):
    """Return the result, and how many of the first columns carry the signal."""
    random = np.random.default_rng(seed)
    shared = random.normal(size=(n_rows, n_columns // 10 + 1))[:, np.arange(n_columns) // 10]
    X = correlation**0.5 * shared + (1 - correlation) ** 0.5 * random.normal(size=shared.shape)
    n_true = 20 if target == "genes" else 1
    X[:, :n_true] = random.normal(size=(n_rows, n_true))
    y, kind = 0.6 * X[:, 0] + random.normal(size=n_rows), fastml.RandomForestClassifier
    if target == "genes":
        y = np.arange(n_rows) % 2
        X[:, :n_true] += 2 * y[:, None]
    elif target.endswith("class"):
        y = y > np.quantile(y, 0.95 if target == "rare class" else 0.5)
    else:
        kind = fastml.RandomForestRegressor
    y = random.permutation(y) if is_shuffled else y
    if target == "time":
        cuts, kind = random.normal(0.5, size=n_rows), fastml.RandomSurvivalForest
        y = {"time": np.exp(np.minimum(y, cuts)), "event": y <= cuts}
    forest = kind(n_trees, random_state=seed).train(X, y)
    explain = fastml.explain.oob_permutation_importance
    return explain(forest, X, y, random_state=seed, verbose=False), n_true


def main(n_runs):
    print("case | noise < 0.05 | shuffled < 0.05 | shuffled, any discovery | power | adjusted")
    for case in CASES:
        figures = []
        for seed in range(n_runs if case[1] < 1000 else max(n_runs // 5, 1)):
            (real, n_true), (shuffled, _) = (simulate(seed, *case, flag) for flag in (False, True))
            alarms = [real.p_values[n_true:], shuffled.p_values, shuffled.adjusted_p_values.min()]
            found = [real.p_values[:n_true], real.adjusted_p_values[:n_true]]
            figures.append([np.mean(each < 0.05) for each in alarms + found])
        print(case, *(f"{each:.1%}" for each in np.mean(figures, axis=0)), sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    main(parser.parse_args().runs)

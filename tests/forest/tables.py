"""Small generated tables for the forest tests."""

import numpy as np
import pandas as pd


def regression(n_rows=400, n_features=5, seed=0, noise=0.3):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features))
    return X, 2 * X[:, 0] + np.sin(2 * X[:, 1]) + noise * random.normal(size=n_rows)


def classification(n_rows=400, n_classes=3, seed=0):
    X, y = regression(n_rows, seed=seed)
    return X, np.searchsorted(np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1]), y)


def messy(n_rows=600, seed=0):
    """A frame with text, gaps, flags and dates, and a numeric target that uses them all."""
    random = np.random.default_rng(seed)
    city = random.choice(["Oslo", "Lima", "Pune", "Graz", None], n_rows)
    shop, size = random.integers(300, size=n_rows), random.normal(size=n_rows)
    is_new, day = random.random(n_rows) < 0.5, random.integers(1000, size=n_rows)
    y = 3 * (city == "Lima") + size + is_new + (day > 500) + 4 * (shop % 2)
    frame = pd.DataFrame(
        {
            "city": city,
            "shop": [f"shop {number}" for number in shop],
            "size": np.where(random.random(n_rows) < 0.1, np.nan, size),
            "is_new": is_new,
            "day": np.datetime64("2020-01-01") + day.astype("timedelta64[D]"),
        }
    )
    return frame, y


def same_trees(first, second):
    pairs = zip(first.ensemble.trees, second.ensemble.trees, strict=True)
    return all(
        a.nodes.tobytes() == b.nodes.tobytes() and np.array_equal(a.values, b.values)
        for a, b in pairs
    )


def awkward(seed, n_rows):
    """Three columns with ties and perhaps gaps, a heavy-tailed target, and perhaps weights."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3)).round(1 + seed % 3)
    y = (X[:, 0] + random.standard_t(2, n_rows)).round(seed % 4)
    X[random.random(X.shape) < 0.15 * (seed % 2)] = np.nan
    weights = [np.ones(n_rows), random.integers(1, 4, n_rows) * 1.0, random.lognormal(size=n_rows)]
    return X, y, weights[seed // 2 % 3]


def survival(n_rows=400, seed=0):
    """The hazard rises with the first of five columns, and about a third of the times are cut."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5))
    ends, cuts = random.exponential(np.exp(-1.5 * X[:, 0])), random.exponential(3, n_rows)
    return X, {"time": np.minimum(ends, cuts), "event": ends <= cuts}


def rows_by_node(model, X):
    return model.decision_path(X).toarray().T.astype(bool)

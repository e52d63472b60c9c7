"""Show that each route to the squared loss's optimum earns its place.

`python -m bench.routes` times each on a job that takes it, then again with the route shut off, so
that the job falls to the next best.
"""

import warnings
from functools import partial
from unittest import mock

import numpy as np

import fastml
from bench import datasets as data
from bench.race.timing import best_seconds
from fastml._engine.linear.solvers import direct, least_squares, wide, working_set

tall, broad = data.linear(200_000, 48), data.linear(500, 5000)


def nearly_collinear():
    X, y = tall()
    X[:, 0] = X[:, 1] + 1e-4 * X[:, 0]
    return X, y


def tweets():
    X, y = data.tweets()
    return X, y.astype(np.float64)


def levels():
    X, y = data.linear(70_000, 7)()
    X[:, :2] = np.random.default_rng(0).integers([1000, 3000], size=(len(y), 2))
    return X, y + np.sin(X[:, 0]) + np.cos(X[:, 1])


def shut(module, **replacements):
    return partial(mock.patch.multiple, module, **replacements)


no_gram = shut(least_squares, NARROW=0, _gram_fits=lambda passes: False)

# The route, a job that takes it, and what sends that job another way.
CASES = [
    ("one Cholesky solve", tall, fastml.Ridge(), no_gram),
    (
        "refinement",
        nearly_collinear,
        fastml.LinearRegression(),
        shut(direct, _refine=lambda *_: False),
    ),
    ("conjugate gradients", tweets, fastml.Ridge(), shut(least_squares, _MAX_SPARSE_RIDGE=10**9)),
    (
        "conjugate gradients from two starts",
        levels,
        fastml.LinearRegression(categorical_features=[0, 1]),
        shut(least_squares, _steps_for_levels=lambda *_: 0),
    ),
    ("products of rows", broad, fastml.Ridge(), shut(wide, solve_by_rows=lambda *_: None)),
    ("coordinates on the Gram matrix", tall, fastml.ElasticNet(alpha=0.01), no_gram),
    (
        "working sets on columns",
        broad,
        fastml.ElasticNet(alpha=0.01),
        shut(least_squares, solve_on_columns=working_set.solve_on_gram),
    ),
    (
        "working sets on a Gram matrix",
        data.linear(5000, 2000),
        fastml.ElasticNet(alpha=3.0),
        shut(least_squares, NARROW=10**9),
    ),
    (
        "OWL-QN",
        tweets,
        fastml.ElasticNet(alpha=1e-5),
        shut(least_squares, _MAX_SPARSE_WORKING_SET=10**9),
    ),
    ("descent on the Gram matrix", tall, fastml.LinearRegression(solver="gd"), no_gram),
    (
        "descent by passes",
        tweets,
        fastml.Ridge(alpha=100, solver="gd"),
        shut(least_squares, _MAX_SPARSE_RIDGE=10**9),
    ),
]


def main():
    warnings.simplefilter("ignore")
    print("| Route | Job | Time | Times as fast as the next best |\n|---|---|---|---|")
    for route, load, model, shut_off in CASES:
        X, y = load()
        train = partial(model.train, X, y)
        seconds = best_seconds(train, 0.3)[0]
        with shut_off():
            ratio = best_seconds(train, 0.3)[0] / seconds
        job = f"`{model!r}` on {X.shape[0]:,} × {X.shape[1]:,}"
        print(f"| {route} | {job} | {1000 * seconds:.0f} ms | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    main()

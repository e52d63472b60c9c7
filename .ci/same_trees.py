"""Check that two builds grow trees with the same bits: `record FILE` with one, then `check FILE`.

The file holds the tables too, since NumPy's own functions may round differently on another CPU.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import fastml


def jobs(n_rows=3000):
    """Return (estimator, parameters, X, y, weights) for every criterion and kind of input."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 10))
    X[:, 5:] = X[:, 5:].round()
    shop = random.integers(300, size=n_rows)
    y = X[:, 0] * X[:, 1] + X[:, 5] + shop % 2 + random.normal(size=n_rows)
    frame = pd.DataFrame(np.where(random.random(X.shape) < 0.05, np.nan, X)).add_prefix("x")
    frame = frame.assign(shop=pd.Categorical(shop), town=pd.Categorical(shop % 6))
    three = {"n_estimators": 3}
    return [
        (name, parameters, table, target, weights)
        for name, parameters, table, target in [
            ("RandomForestRegressor", three, frame, y),
            ("RandomForestRegressor", three, sparse.csr_array(X * (X > 1)), y),
            ("RandomForestRegressor", three | {"criterion": "poisson"}, frame, abs(y)),
            ("RandomForestRegressor", three | {"criterion": "absolute_error"}, frame, y),
            ("RandomForestClassifier", three, frame, y.round()),
            ("RandomForestClassifier", three | {"class_weight": "balanced"}, X, y > 2),
            ("RandomForestClassifier", three | {"criterion": "entropy"}, frame, y > 0),
            ("ExtraTreesRegressor", three, frame, y),
            ("QuantileForestRegressor", three, frame, y),
            ("RandomSurvivalForest", three, X, {"time": np.exp(y), "event": shop > 99}),
            ("DecisionTreeRegressor", {}, frame, y),
        ]
        for weights in (None, random.random(n_rows))
    ]


def grown_bytes(name, parameters, X, y, weights):
    model = getattr(fastml, name)(**parameters, random_state=0).train(X, y, weights)
    arrays = [array for tree in model.ensemble.trees for array in (tree.nodes, tree.values)]
    return [array.tobytes() for array in (*arrays, model.predict(X))]


action, path = sys.argv[1], Path(sys.argv[2])
if action == "record":
    path.write_bytes(pickle.dumps([(job, grown_bytes(*job)) for job in jobs()]))
else:
    recorded = pickle.loads(path.read_bytes())
    differing = [
        f"{job[0]} {job[1]}, {'without' if job[-1] is None else 'with'} weights"
        for job, expected in recorded
        if grown_bytes(*job) != expected
    ]
    if differing:
        sys.exit("\n".join(["These models have other bits:", *differing]))
    print(f"All {len(recorded)} models have the same bits.")

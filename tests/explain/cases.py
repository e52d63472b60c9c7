"""Small trained models of every kind, with their data."""

from functools import cache

import numpy as np
from scipy import sparse

import fastml
from tests.forest import tables

FORESTS = ["numbers", "binary", "classes", "outputs", "labels", "messy", "sparse", "weights"]
FORESTS += ["selection", "selected", "quantile"]
ALL = [*FORESTS, "tree"]


@cache
def trained(name, n_jobs=None):
    """Return (model, X, y)."""
    X, y = tables.regression(240)
    cls, extras, options = fastml.RandomForestRegressor, {}, {"max_depth": 6}
    if name in ("binary", "classes", "selected"):
        X, y = tables.classification(240, 2 if name == "binary" else 4)
        cls, y = fastml.RandomForestClassifier, np.array(list("abcd"))[y]
    if name == "outputs":
        y = np.column_stack([y, X[:, 2] + 100])
    elif name == "labels":
        cls, y = fastml.RandomForestClassifier, np.column_stack([y > 0, np.digitize(y, [-1, 1])])
    elif name == "messy":
        X, y = tables.messy(2500)
    elif name == "sparse":
        X = sparse.csc_array(np.where(X > 0, X, 0).astype(np.float32))
    elif name == "weights":
        X[::7, 0] = np.nan
        extras = {"sample_weight": np.arange(240) % 4 * 2.5, "groups": np.arange(240) // 3}
    elif name == "selection":
        cls = fastml.SelectionForestRegressor
    elif name == "selected":
        cls = fastml.SelectionForestClassifier
    elif name == "quantile":
        cls = fastml.QuantileForestRegressor
    if name == "tree":
        return fastml.DecisionTreeRegressor(max_depth=7, n_jobs=n_jobs).train(X, y), X, y
    return cls(4, random_state=0, n_jobs=n_jobs, **options).train(X, y, **extras), X, y


def dense(model, X):
    """Return X as the model sees it."""
    matrix = model._read(X)
    return np.array(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float64)


def response(model, matrix):
    """Return the predictions or probabilities for rows of `dense`, with all outputs on one axis."""
    values, outputs = model.ensemble.average(matrix, 1), model.ensemble.outputs
    if outputs.classes is None:
        return outputs.predictions(values)
    return np.hstack(outputs.probabilities(values))

"""The smallest estimators that use all of the base: each copies its nearest training rows."""

import numpy as np

import fastml
from fastml._data import class_weights, learn_schema, read_labels, read_targets, read_weights
from fastml._errors import ModelFileError
from fastml._estimator import Classifier, Regressor
from fastml._model_file import checked_array


def dense(matrix):
    matrix = matrix.toarray() if hasattr(matrix, "toarray") else matrix
    return np.nan_to_num(matrix.astype(np.float64), nan=-1, posinf=-2, neginf=-3)


class Nearest:
    _allows_missing = True

    def _average(self, X):
        rows = dense(self._read(X))
        distances = abs(rows[:, None] - self.rows_).sum(axis=2)
        shares = (distances == distances.min(axis=1, keepdims=True)) * self.weights_
        return shares @ self.values_ / shares.sum(axis=1, keepdims=True)

    def _remember(self, schema, matrix, values, weights, **others):
        weights = np.ones(len(values)) if weights is None else weights
        kept = weights > 0
        arrays = {"rows_": dense(matrix)[kept], "values_": values[kept], "weights_": weights[kept]}
        self._set_fitted(schema, **arrays, **others)
        return self

    def _fitted_state(self):
        names = ("rows_", "values_", "weights_", "classes_")
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    def _restore(self, schema, state):
        rows = checked_array(state["rows_"], "rows", np.float64, (None, schema.n_features))
        values = checked_array(state["values_"], "values", np.float64, (len(rows), None))
        weights = checked_array(state["weights_"], "weights", np.float64, (len(rows),))
        if not values.size:
            raise ModelFileError("there are no rows")
        others = {}
        if isinstance(self, Classifier):
            others["classes_"] = checked_array(state["classes_"], "classes", None, values.shape[1:])
        self._set_fitted(schema, rows_=rows, values_=values, weights_=weights, **others)


class TinyRegressor(Nearest, Regressor):
    def __init__(self, *, categorical_features=None, random_state=None):
        self.categorical_features = categorical_features
        self.random_state = random_state

    def train(self, X, y, sample_weight=None):
        schema, matrix = learn_schema(X, self.categorical_features, exact_integers=True)
        n_rows = matrix.shape[0]
        targets = read_targets(y, n_rows, multi_output=False)
        return self._remember(schema, matrix, targets[:, None], read_weights(sample_weight, n_rows))

    def predict(self, X):
        return self._average(X)[:, 0]


class TinyClassifier(Nearest, Classifier):
    def __init__(self, *, class_weight=None, categorical_features=None):
        self.class_weight = class_weight
        self.categorical_features = categorical_features

    def train(self, X, y, sample_weight=None):
        schema, matrix = learn_schema(X, self.categorical_features)
        n_rows = matrix.shape[0]
        classes, codes = read_labels(y, n_rows, multi_output=False)
        weights = read_weights(sample_weight, n_rows)
        weights = class_weights(self.class_weight, classes, codes, weights)
        values = np.eye(len(classes[0]))[codes[:, 0]]
        return self._remember(schema, matrix, values, weights, classes_=classes[0])

    def predict_proba(self, X):
        return self._average(X)

    def predict(self, X):
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def publish(monkeypatch):
    """Make the tiny models public for one test, so that they can be saved and loaded."""
    for cls in (TinyClassifier, TinyRegressor):
        monkeypatch.setattr(fastml, cls.__name__, cls, raising=False)
        monkeypatch.setattr(fastml, "__all__", [*fastml.__all__, cls.__name__])


def mixed_table(n_rows=40):
    """Return a dict with a column of each kind, a numeric target and text labels."""
    random = np.random.default_rng(0)
    X = {
        "size": random.normal(size=n_rows),
        "city": random.choice(["Oslo", "Lima", "Pune"], n_rows).tolist(),
        "new": random.random(n_rows) < 0.5,
        "day": np.datetime64("2024-01-01") + random.integers(0, 300, n_rows),
        "rooms": random.integers(1, 5, n_rows),
    }
    y = X["size"] + X["rooms"]
    return X, y, np.where(y > 2.5, "dear", "cheap")

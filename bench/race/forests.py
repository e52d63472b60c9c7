"""Train and predict with one forest library, on its best footing and the same tree settings."""

import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from bench.datasets import as_numbers
from bench.race.timing import best_seconds


class ScikitLearn:
    """Also the shape of the other adapters."""

    def __init__(self, settings, has_classes, n_threads):
        self.settings, self.has_classes, self.n_threads = settings, has_classes, n_threads
        self.task = "Classifier" if has_classes else "Regressor"
        self.is_forest = "n_estimators" in settings

    def convert(self, X, *, for_training):
        if sparse.issparse(X):
            return X.tocsc() if for_training else X
        if isinstance(X, pd.DataFrame):
            X = as_numbers(X)
        return np.asarray(X, np.float32, order="F" if for_training else "C")

    def make(self):
        from sklearn import ensemble, tree

        if not self.is_forest:
            return getattr(tree, "DecisionTree" + self.task)(**self.settings)
        return getattr(ensemble, "RandomForest" + self.task)(**self.settings, n_jobs=self.n_threads)

    def train(self, X, y, weights):
        return self.make().fit(X, y, sample_weight=weights)

    def predictor(self, model, *, one_row):
        if one_row and self.is_forest:
            model.set_params(n_jobs=1)
        return model.predict

    def count_nodes(self, model):
        return sum(tree.tree_.node_count for tree in getattr(model, "estimators_", [model]))


class Fastml(ScikitLearn):
    def convert(self, X, *, for_training):
        return np.asarray(X, np.float32) if isinstance(X, np.ndarray) else X

    def make(self):
        import fastml

        name = ("RandomForest" if self.is_forest else "DecisionTree") + self.task
        return getattr(fastml, name)(**self.settings, n_jobs=self.n_threads)

    def predictor(self, model, *, one_row):
        return model.predict


class Intelex(ScikitLearn):
    def convert(self, X, *, for_training):
        return super().convert(X, for_training=False)

    def make(self):
        from sklearnex import ensemble

        return getattr(ensemble, "RandomForest" + self.task)(**self.settings, n_jobs=self.n_threads)

    def train(self, X, y, weights):
        model = super().train(X, y, weights)
        if not hasattr(model, "_onedal_estimator"):
            raise SystemExit("falls back to scikit-learn")
        return model


class SnapML(Intelex):
    def convert(self, X, *, for_training):
        X = super().convert(X, for_training=for_training)
        if not sparse.issparse(X) and np.isnan(X).any():
            raise SystemExit("has no missing values")
        return X

    def train(self, X, y, weights):
        import snapml

        cls = getattr(snapml, "RandomForest" + self.task)
        model = cls(**self.settings, n_jobs=self.n_threads, use_histograms=True)
        model.fit(X, y.astype(np.float32), sample_weight=weights)
        return model

    def count_nodes(self, model):
        return None  # it does not say


class YDF(ScikitLearn):
    def convert(self, X, *, for_training):
        if sparse.issparse(X):
            raise SystemExit("takes no sparse input")
        if isinstance(X, pd.DataFrame):
            return {
                name: column.to_numpy("f4" if pd.api.types.is_numeric_dtype(column) else "S")
                for name, column in X.items()
            }
        return {"x": np.asarray(X, np.float32, order="F")}

    def train(self, X, y, weights):
        import ydf

        ydf.verbose(0)
        learner = ydf.RandomForestLearner(
            label="y",
            weights=None if weights is None else "weights",
            task=ydf.Task.CLASSIFICATION if self.has_classes else ydf.Task.REGRESSION,
            num_trees=self.settings["n_estimators"],
            max_depth=(self.settings["max_depth"] or -2) + 1,  # it counts the root; -1 is no limit
            min_examples=self.settings["min_samples_leaf"],
            num_candidate_attributes=self.settings["max_features"],
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=self.n_threads,
        )
        return learner.train(X | {"y": y} | ({} if weights is None else {"weights": weights}))

    def predictor(self, model, *, one_row):
        labels = np.array(model.label_classes(), int) if self.has_classes else None

        options = {"num_threads": 1 if one_row else self.n_threads}

        def predict(X):
            try:
                values = model.predict(X, **options)
            except ValueError:  # its fast engine refuses very large trees
                options["use_slow_engine"] = True
                values = model.predict(X, **options)
            if labels is None:
                return values
            return labels.take(values > 0.5 if values.ndim == 1 else values.argmax(axis=1))

        return predict

    def count_nodes(self, model):
        return model.num_nodes()


class OnnxRuntime(ScikitLearn):
    """Only predicts: a forest that fastml trained, with float32 input."""

    def convert(self, X, *, for_training):
        if sparse.issparse(X):
            raise SystemExit("takes no sparse input")
        return super().convert(X, for_training=False)

    make = Fastml.make

    def predictor(self, model, *, one_row):
        import onnxruntime

        import fastml

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1 if one_row else self.n_threads
        graph = fastml.to_onnx(model, dtype=np.float32).SerializeToString()
        session = onnxruntime.InferenceSession(graph, options)
        name, output = session.get_inputs()[0].name, session.get_outputs()[0].name
        return lambda X: session.run([output], {name: X})[0].ravel()


LIBRARIES = {
    "fastml": Fastml,
    "scikit-learn": ScikitLearn,
    "intelex": Intelex,
    "Snap ML": SnapML,
    "YDF": YDF,
    "onnxruntime": OnnxRuntime,
}


def tree_settings(case, n_features, has_classes):
    settings = {"max_depth": case.max_depth, "min_samples_leaf": 1, "random_state": 1}
    if case.n_trees:
        max_features = math.isqrt(n_features) if has_classes else n_features
        settings |= {"n_estimators": case.n_trees, "max_features": max_features}
    if case.thirds:
        settings |= {"max_features": max(n_features // 3, 1), "min_samples_leaf": 5}
    return settings


def split_rows(X, y):
    """Return X and y for training, and for testing on the other fifth."""
    order = np.random.default_rng(0).permutation(len(y))
    parts = np.split(order, [len(y) * 4 // 5])
    return [((X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]), y[rows]) for rows in parts]


def score(y, predicted):
    if y.dtype.kind == "f":
        return float(1 - np.mean((y - predicted) ** 2) / y.var())
    return float(np.mean(y == predicted))


def measure(library, case, data_path, n_threads):
    (X, y), (X_test, y_test) = split_rows(*pickle.loads(Path(data_path).read_bytes()))
    has_classes = y.dtype.kind != "f"
    weights = np.random.default_rng(0).uniform(0.2, 2, len(y)) if case.weighted else None
    adapter = LIBRARIES[library](
        tree_settings(case, X.shape[1], has_classes), has_classes, n_threads
    )
    results = {"shape": X.shape}
    row = adapter.convert(X_test[:1], for_training=False) if type(X) is np.ndarray else None
    if isinstance(X, pd.DataFrame) and library not in ("fastml", "YDF"):
        # Both parts need the same codes. Coding them is not timed, which favours these peers.
        X, X_test = np.split(as_numbers(pd.concat([X, X_test])), [len(y)])
    X, X_test = adapter.convert(X, for_training=True), adapter.convert(X_test, for_training=False)
    if library == "onnxruntime":
        model = adapter.train(X, y, weights)
    else:
        results["train"], model = best_seconds(lambda: adapter.train(X, y, weights), 0.7)
    predict = adapter.predictor(model, one_row=False)
    results["predict"], predicted = best_seconds(lambda: predict(X_test), 0.2)
    if row is not None and case.group == "quick":
        predict = adapter.predictor(model, one_row=True)
        results["one row"], _ = best_seconds(lambda: predict(row), 0.2)
    return results | {"score": score(y_test, predicted), "nodes": adapter.count_nodes(model)}

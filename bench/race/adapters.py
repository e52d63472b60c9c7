"""Each forest library, on its best footing and with the same tree settings."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from bench.race.worker import Unable

BAG_SHARE = 0.632  # of the rows, for libraries that draw without replacement: a bootstrap's share
# gcc takes about a second for every 3,000 nodes of tl2cgen's source.
MOST_COMPILED_NODES = 40_000
# LightGBM looks over all its leaves before each split, so larger trees take it many seconds.
MOST_LIGHTGBM_LEAVES = 10_000
MOST_BOOSTED_CLASSES = 10  # LightGBM and XGBoost grow a whole forest for each


class ScikitLearn:
    """Also the shape of the other adapters. `settings` has scikit-learn's names."""

    training_order = "F"
    takes_sparse = True
    trains = True  # or else it only predicts, with a forest that another library trained

    def __init__(self, settings, n_classes, n_threads):
        self.settings, self.n_classes, self.n_threads = settings, n_classes, n_threads
        self.task = "Classifier" if n_classes else "Regressor"
        self.is_forest = "n_estimators" in settings

    def expect(self, n_rows, n_nodes):
        """Take note of the table's length and the size of fastml's forest, or raise `Unable`."""

    def convert(self, X, *, for_training):
        if not sparse.issparse(X):
            return np.asarray(X, np.float32, order=self.training_order if for_training else "C")
        if not self.takes_sparse:
            raise Unable("takes no sparse input")
        return X.tocsc() if for_training and self.training_order == "F" else X

    def train(self, X, y, weights, seed):
        from sklearn import ensemble, tree

        if self.is_forest:
            return self.fit(ensemble, X, y, weights, seed, n_jobs=self.n_threads)
        return self.fit(tree, X, y, weights, seed)

    def fit(self, module, X, y, weights, seed, **options):
        name = ("RandomForest" if self.is_forest else "DecisionTree") + self.task
        model = getattr(module, name)(**self.settings, **options, random_state=seed)
        model.fit(X, y, sample_weight=weights)
        return model

    def predictor(self, model):
        return model.predict

    def row_predictor(self, model):
        return (model.set_params(n_jobs=1) if self.is_forest else model).predict

    def labels(self, values):
        """Turn a number, the second class's share or every class's share into a prediction."""
        if not self.n_classes:
            return values.ravel()
        return values.argmax(axis=-1).ravel() if values.size > len(values) else values.ravel() > 0.5

    def without_leaf_limit(self):
        """For libraries whose 256 bins already set that limit."""
        return {name: value for name, value in self.settings.items() if name != "max_leaf_nodes"}


class Fastml(ScikitLearn):
    training_order = "C"

    def train(self, X, y, weights, seed, **options):
        import fastml

        return self.fit(fastml, X, y, weights, seed, n_jobs=self.n_threads, **options)

    row_predictor = ScikitLearn.predictor


class Intelex(ScikitLearn):
    training_order, takes_sparse = "C", False

    def train(self, X, y, weights, seed):
        from sklearnex import ensemble

        self.settings = self.without_leaf_limit()
        model = self.fit(ensemble, X, y, weights, seed, n_jobs=self.n_threads)
        if not hasattr(model, "_onedal_estimator"):
            raise Unable("falls back to scikit-learn")
        return model


class SnapML(ScikitLearn):
    """Its exact search."""

    training_order, takes_sparse, use_histograms = "C", False, False

    def train(self, X, y, weights, seed):
        import snapml

        self.settings = self.without_leaf_limit()
        options = {"n_jobs": self.n_threads, "use_histograms": self.use_histograms}
        return self.fit(snapml, X, y.astype(np.float32), weights, seed, **options)


class SnapMLHistograms(SnapML):
    """These cost so much for each node that they only pay on long, narrow tables."""

    use_histograms = True

    def expect(self, n_rows, n_nodes):
        if n_rows < 50_000:
            raise Unable("too slow")


class YDF(ScikitLearn):
    takes_sparse = False

    def convert(self, X, *, for_training):
        return super().convert(X, for_training=True)

    def train(self, X, y, weights, seed):
        import ydf

        ydf.verbose(0)
        learner = ydf.RandomForestLearner(
            label="y",
            weights=None if weights is None else "weights",
            task=ydf.Task.CLASSIFICATION if self.n_classes else ydf.Task.REGRESSION,
            num_trees=self.settings["n_estimators"],
            max_depth=(self.settings["max_depth"] or -2) + 1,  # it counts the root; -1 is no limit
            min_examples=self.settings["min_samples_leaf"],
            num_candidate_attributes=self.settings["max_features"],
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=self.n_threads,
            random_seed=seed,
        )
        return learner.train({"x": X, "y": y} | ({} if weights is None else {"weights": weights}))

    def predictor(self, model, n_threads=None):
        classes = np.array(model.label_classes(), int) if self.n_classes else None
        options = {"num_threads": n_threads or self.n_threads}

        def predict(X):
            try:
                values = self.labels(model.predict({"x": X}, **options))
            except ValueError:  # its fast engine refuses very large trees
                options["use_slow_engine"] = True
                values = self.labels(model.predict({"x": X}, **options))
            return values if classes is None else classes.take(values)

        return predict

    def row_predictor(self, model):
        return self.predictor(model, 1)


class LightGBM(ScikitLearn):
    """Here and in XGBoost, two classes are fitted by squared error, which splits as Gini does."""

    def expect(self, n_rows, n_nodes):
        n_leaves = n_nodes // (2 * self.settings["n_estimators"])
        if n_leaves > MOST_LIGHTGBM_LEAVES or self.n_classes > MOST_BOOSTED_CLASSES:
            raise Unable("too slow")
        self.leaf_limit = n_leaves * 5 // 4 + 2

    def train(self, X, y, weights, seed):
        import lightgbm

        depth, has_many = self.settings["max_depth"], self.n_classes > 2
        options = {
            "boosting": "rf",
            "objective": "multiclass" if has_many else "l2",
            "num_class": self.n_classes if has_many else 1,
            "bagging_fraction": BAG_SHARE,
            "bagging_freq": 1,
            "feature_fraction_bynode": self.settings["max_features"] / X.shape[1],
            "max_depth": depth or -1,
            "num_leaves": 2**depth if depth else min(len(y), self.leaf_limit),
            "min_data_in_leaf": self.settings["min_samples_leaf"],
            "min_gain_to_split": 1e-7,  # or rounding would split pure nodes
            "force_col_wise": True,
            "num_threads": self.n_threads,
            "seed": seed,
            "verbose": -1,
        }
        rows = lightgbm.Dataset(X, y, weight=weights)
        # Otherwise it ends by writing the model as text and reading that back.
        return lightgbm.train(
            options, rows, self.settings["n_estimators"], keep_training_booster=True
        )

    def predictor(self, model):
        return lambda X: self.labels(model.predict(X, num_threads=self.n_threads))

    def row_predictor(self, model):
        return lambda X: self.labels(model.predict(X, num_threads=1))


class XGBoost(ScikitLearn):
    training_order = "C"

    def expect(self, n_rows, n_nodes):
        if self.n_classes > MOST_BOOSTED_CLASSES:
            raise Unable("too slow")

    def train(self, X, y, weights, seed):
        import xgboost

        leaf, many = self.settings["min_samples_leaf"], {"objective": "multi:softprob"}
        options = (many | {"num_class": self.n_classes} if self.n_classes > 2 else {}) | {
            "num_parallel_tree": self.settings["n_estimators"],
            "subsample": BAG_SHARE,
            "colsample_bynode": min((self.settings["max_features"] + 0.5) / X.shape[1], 1),
            "max_depth": self.settings["max_depth"] or 0,
            "min_child_weight": leaf if leaf > 1 else 1e-3,
            "learning_rate": 1,
            "reg_lambda": 0,
            "nthread": self.n_threads,
            "seed": seed,
        }
        rows = xgboost.QuantileDMatrix(X, y, weight=weights, nthread=self.n_threads)
        return xgboost.train(options, rows, 1)

    def predictor(self, model):
        return lambda X: self.labels(model.inplace_predict(X))

    def row_predictor(self, model):
        model.set_param("nthread", 1)
        return self.predictor(model)


class OnnxRuntime(Fastml):
    takes_sparse = trains = False

    def predictor(self, model):
        import fastml

        self.graph = fastml.to_onnx(model, dtype=np.float32).SerializeToString()
        return self.open_session(self.n_threads)

    def row_predictor(self, model):
        return self.open_session(1)

    def open_session(self, n_threads):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = n_threads
        session = onnxruntime.InferenceSession(self.graph, options)
        name, output = session.get_inputs()[0].name, session.get_outputs()[0].name
        return lambda X: session.run([output], {name: X})[0].ravel()


class Tl2cgen(ScikitLearn):
    takes_sparse = trains = False

    def expect(self, n_rows, n_nodes):
        if n_nodes > MOST_COMPILED_NODES:
            raise Unable(f"over {MOST_COMPILED_NODES:,} nodes to compile")

    def predictor(self, model):
        import tl2cgen
        import treelite

        self.folder = tempfile.TemporaryDirectory()
        self.library = Path(self.folder.name, "forest.so")
        forest = treelite.sklearn.import_model(model)
        tl2cgen.export_lib(forest, "gcc", self.library, {"parallel_comp": 2 * self.n_threads})
        return self.open_library(self.n_threads)

    def row_predictor(self, model):
        return self.open_library(1)

    def open_library(self, n_threads):
        import tl2cgen

        compiled = tl2cgen.Predictor(self.library, nthread=n_threads)
        return lambda X: self.labels(compiled.predict(tl2cgen.DMatrix(X)))


# Those that are usually fastest come first, since they decide which others are far behind.
ADAPTERS = {
    "fastml": Fastml,
    "intelex": Intelex,
    "scikit-learn": ScikitLearn,
    "Snap ML": SnapML,
    "XGBoost": XGBoost,
    "LightGBM": LightGBM,
    "Snap ML, histograms": SnapMLHistograms,
    "YDF": YDF,
    "onnxruntime": OnnxRuntime,
    "tl2cgen": Tl2cgen,
}

"""One small model of every kind, and the script that saved them.

`python -m tests.model_file.released FOLDER` saves each with its answers in its notes. Run it into
a new folder under saved/ when the format or an estimator's state changes. Never rewrite an old one.
"""

import sys
from pathlib import Path

import numpy as np

import fastml
from fastml._estimator import Classifier

N_ROWS = 600


def table():
    """Every kind of column. It uses no random generator, whose streams NumPy may change."""
    row = np.arange(N_ROWS)
    size, shop = (row * 37 % 101) / 8, row * 7 % 300
    X = {
        "size": np.where(row % 11 == 0, np.nan, size),
        "city": np.array(["Oslo", "Lima", "Pune", None], object)[row * 5 % 13 % 4],
        "new": row % 7 < 3,
        "day": np.datetime64("2024-01-01") + row * 13 % 97,
        "shop": [f"shop {number}" for number in shop],
    }
    y = size + 5 * (X["city"] == "Lima") + X["new"] + 40 * (shop % 2) + row % 3
    return X, y, np.array(["low", "middle", "high"])[np.digitize(y, [10, 48])]


def trained_models():
    """Return {name: estimator}."""
    X, y, labels = table()
    narrow = {name: X[name] for name in X if name != "shop"}
    trees, linear = {"max_leaf_nodes": 12, "random_state": 0}, {"missing": "impute"}
    models = {
        "tree_classifier": fastml.DecisionTreeClassifier(**trees),
        "tree_regressor": fastml.DecisionTreeRegressor(**trees),
        "forest_classifier": fastml.RandomForestClassifier(3, oob_score=True, **trees),
        "forest_regressor": fastml.RandomForestRegressor(3, oob_score=True, **trees),
        "selection_classifier": fastml.SelectionForestClassifier(3, **trees),
        "selection_regressor": fastml.SelectionForestRegressor(3, **trees),
        "quantile_forest": fastml.QuantileForestRegressor(4, oob_score=True, **trees),
        "least_squares": fastml.LinearRegression(**linear),
        "descent": fastml.LinearRegression(solver="gd", **linear),
        "ridge": fastml.Ridge(**linear),
        "lasso": fastml.Lasso(0.1, **linear),
        "elastic_net": fastml.ElasticNet(0.1, **linear),
        "logistic": fastml.LogisticRegression(**linear),
    }
    for model in models.values():
        target = labels if isinstance(model, Classifier) else y
        model.train(narrow if hasattr(model, "missing") else X, target)
    models["two_classes_in_groups"] = fastml.RandomForestClassifier(3, **trees).train(
        X, y > 30, np.arange(N_ROWS) % 4, groups=np.arange(N_ROWS) // 5
    )
    models["two_outputs"] = fastml.RandomForestRegressor(3, **trees).train(X, np.c_[y, y % 5])
    models["logistic_inference"] = fastml.LogisticRegression(C=np.inf, **linear).train(
        narrow, y % 7 > 3
    )
    return models


def answers(model):
    """Return {name: array} of what the model says, through every part of its state."""
    X = {name: column[:25] for name, column in table()[0].items()}
    methods = ["predict", "predict_proba", "apply"]
    attributes = ["feature_importances_", "oob_score_", "oob_curve_", "selection_counts_", "coef_"]
    attributes += ["loss_history_", "training_score_"]
    found = {name: getattr(model, name)(X) for name in methods if hasattr(model, name)}
    found |= {name: getattr(model, name, None) for name in attributes}
    if hasattr(model, "estimators_samples_"):
        found["first sample"] = model.estimators_samples_[0]
    if type(model) in (fastml.LinearRegression, fastml.QuantileForestRegressor):
        found["interval"] = model.predict_interval(X, 0.8)
    if type(model) is fastml.LinearRegression or getattr(model, "C", 0) == np.inf:
        found["standard errors"] = model.summary().standard_errors
    return {name: np.asarray(value) for name, value in found.items() if value is not None}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    for name, model in trained_models().items():
        model.notes_ = answers(model)
        model.save(folder / f"{name}.fastml")

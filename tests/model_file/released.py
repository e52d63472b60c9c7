"""Small models of every kind, and the script that saved them.

`python -m tests.model_file.released FOLDER` saves and pickles each with its answers in its notes.
Run it into a new folder under saved/ when the format or an estimator's state changes. Never rewrite
an old one.
"""

import gzip
import pickle
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

import fastml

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


def awkward_table(row):
    """Declared categoricals, dates as text and ids. Rows past N_ROWS have levels that are new."""
    is_new = row >= N_ROWS
    grade = np.where(is_new, row % 6, np.array([0, 1, 2, 3, 5])[row * 7 % 5])
    dose, day = row * 5 % 11 % 3, np.datetime64("2024-01-01") + row * 13 % 9 + 3 * is_new
    X = pd.DataFrame(
        {
            "grade": pd.Categorical.from_codes(grade, ["XS", "S", "M", "L", "XL", "XXL"], True),
            "dose": pd.Categorical.from_codes(dose, ["placebo", "low", "high"]),
            "day": day.astype(str).astype(object),
            "amount": (row * 37 % 101) / 8,
            "customer": np.where(row % 3 == 0, "guest", np.char.add("c", (row // 2).astype(str))),
        }
    )
    y = 3 * grade + 2 * dose + row * 13 % 9 + X["amount"].to_numpy() + 9 * (row % 3 == 0) + row % 7
    return X, y, np.array(["low", "middle", "high"])[np.digitize(y, [22, 32])]


def one_of_each():
    trees, linear = {"max_leaf_nodes": 12, "random_state": 0}, {"missing": "impute"}
    return {
        "tree_classifier": fastml.DecisionTreeClassifier(**trees),
        "tree_regressor": fastml.DecisionTreeRegressor(**trees),
        "forest_classifier": fastml.RandomForestClassifier(3, oob_score=True, **trees),
        "forest_regressor": fastml.RandomForestRegressor(3, oob_score=True, **trees),
        "selection_classifier": fastml.SelectionForestClassifier(3, **trees),
        "selection_regressor": fastml.SelectionForestRegressor(3, **trees),
        "quantile_forest": fastml.QuantileForestRegressor(4, oob_score=True, **trees),
        "extra_classifier": fastml.ExtraTreesClassifier(3, **trees),
        "extra_medians": fastml.ExtraTreesRegressor(3, criterion="absolute_error", **trees),
        "survival_forest": fastml.RandomSurvivalForest(3, oob_score=True, **trees),
        "auto_classifier": fastml.AutoForestClassifier(random_state=0),
        "auto_regressor": fastml.AutoForestRegressor(random_state=0),
        "least_squares": fastml.LinearRegression(**linear),
        "descent": fastml.LinearRegression(solver="gd", **linear),
        "ridge": fastml.Ridge(**linear),
        "lasso": fastml.Lasso(0.1, **linear),
        "elastic_net": fastml.ElasticNet(0.1, **linear),
        "logistic": fastml.LogisticRegression(**linear),
        "poisson": fastml.PoissonRegressor(alpha=0, **linear),
        "gamma": fastml.GammaRegressor(alpha=0.1, penalty_factor="std", **linear),
        "tweedie": fastml.TweedieRegressor(power=1.5, alpha=0, **linear),
        "ridge_cv": fastml.RidgeCV(**linear),
        "lasso_cv": fastml.LassoCV(alphas=5, **linear),
        "elastic_net_cv": fastml.ElasticNetCV(alphas=5, l1_ratio=[0.5, 1.0], **linear),
        "logistic_cv": fastml.LogisticRegressionCV(Cs=[0.01, 1.0], **linear),
    }


def target_for(model, y, labels):
    if isinstance(model, fastml.RandomSurvivalForest):
        return {"time": y, "event": np.arange(len(y)) % 5 > 1}
    return labels if model.is_classifier else y


def plain_models():
    X, y, labels = table()
    narrow = {name: X[name] for name in X if name != "shop"}
    trees, linear = {"max_leaf_nodes": 12, "random_state": 0}, {"missing": "impute"}
    models = one_of_each()
    for model in models.values():
        target = target_for(model, y + isinstance(model, fastml.GammaRegressor), labels)
        model.train(narrow if hasattr(model, "missing") else X, target)
    models["two_classes_in_groups"] = fastml.RandomForestClassifier(3, **trees).train(
        X, y > 30, np.arange(N_ROWS) % 4, groups=np.arange(N_ROWS) // 5
    )
    models["two_outputs"] = fastml.RandomForestRegressor(3, **trees).train(X, np.c_[y, y % 5])
    models["absorbing"] = fastml.LinearRegression(absorb=["shop", "city"], **linear).train(X, y)
    models["logistic_inference"] = fastml.LogisticRegression(C=np.inf, **linear).train(
        narrow, y % 7 > 3
    )
    return models


def weighted_models():
    row = np.arange(N_ROWS)
    (X, y, labels), weights = awkward_table(row), (row * 11 % 7) ** 2 / 4
    models, trees = one_of_each(), {"max_leaf_nodes": 12, "random_state": 0}
    for choice in ("balanced", "balanced_subsample", "balanced_bootstrap"):
        models[choice] = fastml.RandomForestClassifier(3, class_weight=choice, **trees)
    for model in models.values():
        target = target_for(model, y, labels)
        model.train(X.drop(columns="customer") if hasattr(model, "missing") else X, target, weights)
    models["logistic_inference"] = fastml.LogisticRegression(C=np.inf, class_weight="balanced")
    models["logistic_inference"].train(X[["dose", "amount"]], y > 32)
    # Weights of very different sizes, with which format 1 could hold shares just outside 0 to 1.
    models["monotone"] = fastml.RandomForestClassifier(
        3, monotonic_cst={"amount": 1}, max_features=None, random_state=51
    ).train(X[["amount", "dose"]], y > 25, 0.9**row)
    return {f"weighted_{name}": model for name, model in models.items()}


def trained_models():
    """Return {name: estimator}."""
    return plain_models() | weighted_models()


def answers(model):
    """Return {name: array} of what the model says, through every part of its state."""
    if "dose" in model.feature_names_in_:
        X = awkward_table(np.arange(N_ROWS - 15, N_ROWS + 15))[0]
    else:
        X = {name: column[:25] for name, column in table()[0].items()}
    methods = ["predict", "predict_proba", "apply"]
    attributes = ["feature_importances_", "oob_score_", "oob_curve_", "selection_counts_", "coef_"]
    attributes += ["loss_history_", "training_score_", "validation_score_"]
    attributes += ["alpha_", "C_", "mse_path_", "scores_", "coef_path_"]
    found = {name: getattr(model, name)(X) for name in methods if hasattr(model, name)}
    found |= {name: getattr(model, name, None) for name in attributes}
    if hasattr(model, "unique_times_"):
        found["survival"] = model.predict_survival_function(X, times=[5, 25, 45])
    if hasattr(model, "estimators_samples_"):
        found["first sample"] = model.estimators_samples_[0]
        found["last sample"] = model.estimators_samples_[-1]
    has_interval = type(model) in (fastml.LinearRegression, fastml.QuantileForestRegressor)
    if has_interval and getattr(model, "absorb", None) is None:
        found["interval"] = model.predict_interval(X, 0.8)
    if getattr(model, "alpha", 1) == 0 or getattr(model, "C", 0) == np.inf:
        with suppress(ValueError):  # under class weights, only a released model gives them
            found["standard errors"] = model.summary().standard_errors
    return {name: np.asarray(value) for name, value in found.items() if value is not None}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    models = trained_models()
    for name, model in models.items():
        model.notes_ = answers(model)
        model.save(folder / f"{name}.fastml")
    (folder / "pickles.gz").write_bytes(gzip.compress(pickle.dumps(models)))

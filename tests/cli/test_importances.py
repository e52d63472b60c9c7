"""The columns that the command calls most important are those that matter."""

import numpy as np
import pandas as pd
import pytest

import fastml
from fastml.cli.summary import learned, measure_importances


def weak_flag_beside_noise():
    random = np.random.default_rng(0)
    flag, b, c = random.random(6000) < 0.5, *random.normal(size=(2, 6000))
    X = {"noise": b, "twin": 0.98 * b + 0.2 * c, "flag": flag}
    return X, (random.random(6000) < 0.35 + 0.3 * flag).astype(int)


@pytest.mark.parametrize(
    "name",
    [
        "DecisionTreeClassifier",
        "DecisionTreeRegressor",
        "RandomForestClassifier",
        "SelectionForestClassifier",
        "SelectionForestRegressor",
    ],
)
def test_signal_comes_before_noise(name):
    X, y = weak_flag_beside_noise()
    model = getattr(fastml, name)(random_state=0).train(X, y)
    model.notes_ = {}
    measure_importances(model, X, y)
    importances = learned(model)["importances"]
    assert importances.pop("flag") > 2 * max(importances.values())


def test_a_column_that_a_tree_does_not_use_has_no_importance():
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = fastml.DecisionTreeRegressor(max_depth=1, random_state=0).train(X, X.sum(axis=1))
    model.notes_ = {}
    measure_importances(model, X, X.sum(axis=1))
    used, unused = learned(model)["importances"].values()
    assert used > 0 == unused


def test_the_report_of_a_tree(fastml):
    X, y = weak_flag_beside_noise()
    pd.DataFrame(X | {"y": y}).to_csv("table.csv", index=False)
    assert next(iter(fastml("train tree table.csv --json").json["importances"])) == "flag"

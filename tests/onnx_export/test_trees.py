import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

import fastml
from fastml._errors import ParameterError
from tests.forest.tables import classification, messy, regression
from tests.onnx_export.runtime import assert_agrees, run

REGRESSORS = ["DecisionTreeRegressor", "RandomForestRegressor", "SelectionForestRegressor"]
CLASSIFIERS = [name.replace("Regressor", "Classifier") for name in REGRESSORS]


def make(name, **parameters):
    if "Forest" in name:
        parameters = {"n_estimators": 12} | parameters
    return getattr(fastml, name)(random_state=0, **parameters)


def on_thresholds(model, X):
    """Rows that reach each split with its threshold, and with the floats on either side."""
    rows = []
    for tree in getattr(model, "estimators_", [model]):
        first_rows = tree.decision_path(X).toarray().argmax(axis=0)
        splits, thresholds = np.flatnonzero(~tree.tree_.is_leaf), tree.tree_.threshold
        for values in (thresholds, np.nextafter(thresholds, -9), np.nextafter(thresholds, 9)):
            rows.append(X[first_rows[splits]])
            rows[-1][np.arange(len(splits)), tree.tree_.feature[splits]] = values[splits]
    return np.concatenate(rows)


@pytest.mark.parametrize("name", REGRESSORS + CLASSIFIERS)
def test_rows_on_thresholds(name):
    X, y = regression(200) if name in REGRESSORS else classification(200)
    model = make(name).train(X, y)
    assert_agrees(model, on_thresholds(model, X))


@pytest.mark.parametrize("name", REGRESSORS + CLASSIFIERS)
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("leaf", [1, 5])
def test_text_gaps_dates_and_unseen_levels(name, n_outputs, leaf):
    X, y = messy()
    if name in CLASSIFIERS:
        y = np.column_stack([np.digitize(y, [2, 5]), y > 3])
    else:
        y = np.column_stack([y, y**2])
    model = make(name, min_samples_leaf=leaf).train(X, y if n_outputs == 2 else y[:, 0])
    new = messy(seed=1)[0]
    new.loc[::7, "city"], new.loc[::5, "shop"], new.loc[::9, "day"] = "Bern", None, pd.NaT
    assert_agrees(model, new)


@given(st.integers(0, 10**6), st.sampled_from([2, 4, 9, 40, 300]), st.integers(1, 4))
def test_any_categorical_trees(seed, n_levels, n_classes):
    random = np.random.default_rng(seed)
    X = random.integers(n_levels, size=(600, 2)).astype(float)
    X[random.random(X.shape) < 0.1] = np.nan
    cells = np.nan_to_num(X, nan=n_levels).astype(int)
    effects = random.integers(n_classes, size=(n_levels + 1, 2))
    y = (effects[cells[:, 0], 0] + seed % 2 * effects[cells[:, 1], 1]) % n_classes
    model = make("RandomForestClassifier", n_estimators=3, categorical_features=[0, 1])
    model.train(X[:500], y[:500])
    assert_agrees(model, np.vstack([X, [[-0.0, 0.5], [-1, 1e9], [np.inf, np.nan]]]))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_shares_that_nearly_tie_have_the_same_bits(n_classes):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(3000, 3)), random.integers(n_classes, size=3000)
    model = make("RandomForestClassifier", min_samples_leaf=2).train(X[:500], y[:500])
    labels, shares = run(model, X)
    assert np.array_equal(shares, model.predict_proba(X))
    assert np.array_equal(labels, model.predict(X))


def test_extreme_values_stay_apart():
    values = [-np.inf, -1.7e308, 0, 5e-324, 1, np.nextafter(1, 2), 1.5e308, 1.7e308, np.inf, np.nan]
    X, y = np.array(values)[:, None], np.arange(10.0)
    assert run(make("DecisionTreeRegressor").train(X, y), X)[0].tolist() == y.tolist()


def test_a_split_on_a_missing_category():
    X = pd.DataFrame({"city": ["Oslo", None] * 10})
    assert run(make("DecisionTreeClassifier").train(X, [0, 1] * 10), X)[0].tolist() == [0, 1] * 10


def test_trees_of_one_leaf_and_very_deep_ones():
    X = np.arange(600.0)[:, None]
    assert run(make("RandomForestRegressor").train(X, np.full(600, 0.1)), X)[0][0] == 0.1
    some_are_leaves = make("RandomForestClassifier").train(X, X.ravel() == 5)
    assert min(tree.get_n_leaves() for tree in some_are_leaves.estimators_) == 1
    assert_agrees(some_are_leaves, X)
    deep = make("DecisionTreeClassifier").train(X, np.arange(600) % 2)
    assert deep.get_depth() > 500
    assert_agrees(deep, X)


@pytest.mark.parametrize("n_rare", [1, 50])
def test_a_root_never_has_children_of_the_same_number(n_rare):
    """onnxruntime 1.21 to 1.23 take such a root for a leaf. `.ci/run` runs these tests on 1.21."""
    X, y = load_iris(return_X_y=True)
    rows = slice(None) if n_rare == 50 else slice(50 + n_rare)  # then some trees are one leaf
    model = make("RandomForestClassifier").train(X[rows], y[rows])
    (node,) = [node for node in fastml.to_onnx(model).graph.node if node.op_type == "TreeEnsemble"]
    lists = {attribute.name: attribute.ints for attribute in node.attribute}
    for root in lists["tree_roots"]:
        assert lists["nodes_truenodeids"][root] != lists["nodes_falsenodeids"][root]
    assert_agrees(model, np.vstack([X, np.full((3, 4), [[np.nan], [np.inf], [-np.inf]])]))


def test_a_split_costs_its_own_levels_and_not_all_the_columns(monkeypatch):
    codes = np.repeat(np.arange(3000), 8)
    y = np.random.default_rng(0).normal(size=3000)[codes]
    model = make("DecisionTreeRegressor", categorical_features=[0]).train(codes[:, None], y)
    lengths, arange = [], np.arange
    monkeypatch.setattr(np, "arange", lambda n: lengths.append(n) or arange(n))
    n_bytes = fastml.to_onnx(model).ByteSize()
    assert model.get_n_leaves() > 1000 and sum(lengths) < 3 * n_bytes


def test_no_rows():
    X, y = classification()
    for leaf in (1, 5):
        labels, shares = run(make(CLASSIFIERS[1], min_samples_leaf=leaf).train(X, y), X[:0])
        assert (labels.shape, shares.shape) == ((0,), (0, 3))


@pytest.mark.parametrize("leaf", [1, 5])
def test_the_size_limit_is_that_of_the_file(monkeypatch, leaf):
    X, y = messy(3000)
    model = make(CLASSIFIERS[1], min_samples_leaf=leaf).train(X, np.digitize(y, [2, 5]))
    size = fastml.to_onnx(model).ByteSize()
    monkeypatch.setattr("fastml._onnx.graph.MAX_BYTES", size * 1.02)
    assert fastml.to_onnx(model).ByteSize() == size
    for share in (0.95, 0.01):
        monkeypatch.setattr("fastml._onnx.graph.MAX_BYTES", size * share)
        with pytest.raises(ParameterError, match="too large for ONNX"):
            fastml.to_onnx(model)

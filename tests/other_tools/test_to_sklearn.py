"""A copy in scikit-learn's class predicts as the model does, or is refused."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, clone

import fastml
from tests.forest import tables

pytestmark = pytest.mark.filterwarnings("error")

KINDS = ["DecisionTree", "RandomForest", "ExtraTrees"]
LINEAR = [
    fastml.LinearRegression(),
    fastml.LinearRegression(loss="huber"),
    fastml.Ridge(3.0, solver="gd"),
    fastml.Lasso(0.1),
    fastml.ElasticNet(0.1, fit_intercept=False),
    fastml.RidgeCV(),
    fastml.LassoCV(),
    fastml.ElasticNetCV(),
    fastml.PoissonRegressor(),
    fastml.GammaRegressor(),
    fastml.TweedieRegressor(),
    fastml.TweedieRegressor(link="log"),
    fastml.TweedieRegressor(power=1.5),
]


def make(kind, task, **options):
    options |= {} if kind == "DecisionTree" else {"n_estimators": 5}
    return getattr(fastml, kind + task)(random_state=0, **options)


def converted(model):
    copy = pickle.loads(pickle.dumps(fastml.to_sklearn(model)))
    assert isinstance(copy, BaseEstimator) and type(copy).__name__ == type(model).__name__
    return copy


def near_thresholds(model, X):
    """Return float32 rows with gaps, whose cells lie on and beside the thresholds."""
    random = np.random.default_rng(0)
    thresholds = np.concatenate([tree.threshold for tree in model.ensemble.trees])
    on = thresholds[np.isfinite(thresholds)].astype(np.float32)
    cells = np.concatenate([on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf)])
    rows = np.vstack([X, random.choice(cells, (2000, X.shape[1]))], dtype=np.float32)
    return np.where(random.random(rows.shape) < 0.1, np.nan, rows)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("criterion", ["friedman_mse", "absolute_error", "poisson"])
def test_regression_trees(kind, criterion):
    for seed in range(4):
        X, y, weights = tables.awkward(seed, 200)
        model = make(kind, "Regressor", criterion=criterion).train(X, abs(y), weights)
        copy, rows = converted(model), near_thresholds(model, X)
        assert_array_equal(copy.apply(rows), model.apply(rows))
        assert_allclose(copy.predict(rows), model.predict(rows), rtol=1e-14)
        assert_allclose(copy.feature_importances_, model.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("labels", [["a"], [False, True], ["low", "middle", "top"]])
def test_classification_trees(kind, labels):
    X, y, weights = tables.awkward(5, 200)
    y = np.array(labels)[np.digitize(y, [0, 1][: len(labels) - 1])]
    model = make(kind, "Classifier", min_samples_leaf=3).train(X, y, weights)
    copy, rows = converted(model), near_thresholds(model, X)
    assert_array_equal(copy.predict(rows), model.predict(rows))
    assert_allclose(copy.predict_proba(rows), model.predict_proba(rows), atol=1e-15)


@pytest.mark.parametrize("kind", KINDS)
def test_several_outputs_and_sparse_rows(kind):
    X, y = tables.regression()
    X = csr_array((X * (X > 0)).astype(np.float32))
    labels = pd.DataFrame({"a": np.digitize(y, [0, 1]), "b": np.where(y > 2, "high", "no")})
    model = make(kind, "Classifier").train(X, labels)
    assert_array_equal(converted(model).predict(X), model.predict(X))
    model = make(kind, "Regressor").train(X, np.column_stack([y, -y]))
    assert_allclose(converted(model).predict(X), model.predict(X), rtol=1e-14)


def test_names_parameters_and_scores_come_along():
    X, y = tables.classification(n_classes=2)
    frame = pd.DataFrame(X.astype(np.float32), columns=list("abcde")).assign(flag=X[:, 0] > 1)
    options = {"max_features": None, "oob_score": True, "monotonic_cst": {"a": 1}}
    model = make("RandomForest", "Classifier", **options).train(frame, y)
    copy = converted(model)
    assert copy.feature_names_in_.tolist() == list(frame)
    assert (copy.max_features, len(copy), copy.oob_score_) == (None, 5, model.oob_score_)
    assert [tree.random_state for tree in copy] == [tree.random_state for tree in model]
    assert_allclose(copy.predict_proba(frame), model.predict_proba(frame), atol=1e-15)


@pytest.mark.parametrize("model", LINEAR, ids=repr)
def test_linear_regressors(model):
    X, y = tables.regression()
    X, y = X.astype(np.float32), np.exp(y / 3)
    copy = converted(model.train(X, y))
    assert_allclose(copy.predict(X), model.predict(X), rtol=1e-12, atol=1e-14, strict=True)
    assert not np.shares_memory(fastml.to_sklearn(model).coef_, model.coef_)
    assert clone(copy).fit(X, y).coef_.shape == copy.coef_.shape


@pytest.mark.parametrize("n_targets", [1, 2])
@pytest.mark.parametrize("kind", [fastml.LinearRegression, fastml.Ridge, fastml.Lasso])
def test_linear_shapes(kind, n_targets):
    X, _ = tables.regression()
    model = kind().train(X, 9 * X[:, :n_targets] + 1)
    assert_allclose(converted(model).predict(X), model.predict(X), rtol=1e-11, strict=True)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model", [fastml.LogisticRegression("l1", solver="liblinear"), fastml.LogisticRegressionCV()]
)
def test_logistic_regression(model, n_classes):
    X, y = tables.classification(n_classes=n_classes)
    copy = converted(model.train(X, np.array(["x", "y", "z"])[y]))
    assert_array_equal(copy.predict(X), model.predict(X))
    assert_allclose(copy.predict_proba(X), model.predict_proba(X), atol=1e-14)


@pytest.mark.parametrize("kind", [fastml.DecisionTreeRegressor, fastml.Ridge])
@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (["a", "b", "a"], "categories"),
        (pd.Categorical([3, 1, 2], ordered=True), "categories"),
        (pd.date_range("2020-01-01", periods=3), "datetimes"),
    ],
)
def test_columns_that_need_encoding_are_refused(kind, column, reason):
    with pytest.raises(ValueError, match=f"column 'c' holds {reason}"):
        fastml.to_sklearn(kind().train(pd.DataFrame({"c": column}), [1, 2, 3]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("start", [1.7e9, -1.7e9, 1e-60, 1e60])
def test_thresholds_that_float32_cannot_keep_apart_are_refused(kind, start):
    steps = np.arange(50.0)
    model = make(kind, "Regressor").train({"time": start * (1 + steps * 1e-9)}, steps)
    with pytest.raises(ValueError, match="cannot keep apart the values of column 'time'"):
        fastml.to_sklearn(model)


@pytest.mark.parametrize("kind", KINDS)
def test_neighbours_in_float32_are_kept_apart(kind):
    X = np.float32(2**23 + np.arange(50))[:, None]
    model = make(kind, "Regressor").train(X, np.arange(50) % 7)
    assert_array_equal(converted(model).apply(X), model.apply(X))


def test_other_refusals():
    class Doubled(fastml.Ridge):
        def predict(self, X):
            return 2 * super().predict(X)

    X, y = tables.regression(60)
    unmeasured = fastml.DecisionTreeRegressor().train(X, y).__getstate__()
    unmeasured["state"]["ensemble"]["trees"]["sizes"] = np.array([[119, 0, 0]])
    old = fastml.DecisionTreeRegressor()
    old.__setstate__(unmeasured | {"format": 2})
    for model, reason in [
        (fastml.Ridge(), "not fitted"),
        (Doubled().train(X, y), "own estimators"),
        (fastml.Ridge(missing="impute").train(X, y), "fills gaps"),
        (fastml.QuantileForestRegressor(3).train(X, y), "no estimator that predicts as"),
        (fastml.SelectionForestClassifier(3).train(X, y > 0), "selected_tree_"),
        (old, "formats 1 and 2"),
    ]:
        with pytest.raises(ValueError, match=reason):
            fastml.to_sklearn(model)

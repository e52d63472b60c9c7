import numpy as np
import pytest
from scipy import sparse

import fastml
from tests.forest.tables import classification, messy, regression
from tests.onnx_export.runtime import assert_agrees, run


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso", "ElasticNet"])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1), (-1, 2)])
def test_regressors(name, shape):
    X, y = regression()
    y = np.column_stack([y, y**2]) if shape == (-1, 2) else y.reshape(shape)
    assert_agrees(getattr(fastml, name)().train(X, y), X)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_classifiers(n_classes):
    X, y = classification(n_classes=n_classes)
    model = fastml.LogisticRegression().train(X, np.array(list("abcd"))[y])
    assert_agrees(model, np.vstack([X, X * 1e4]))


@pytest.mark.parametrize("columns", [["city", "shop", "size", "is_new", "day"], ["city", "shop"]])
def test_gaps_and_unseen_levels(columns):
    (X, y), new = messy(), messy(seed=1)[0]
    new.loc[::7, "city"], new.loc[::5, "shop"] = "Bern", None
    assert_agrees(fastml.Ridge(missing="impute").train(X[columns], y), new[columns])
    classifier = fastml.LogisticRegression(missing="impute")
    assert_agrees(classifier.train(X[columns], np.digitize(y, [2, 5])), new[columns])


def test_a_gap_gives_nan_where_predict_would_refuse():
    X, y = regression()
    model = fastml.LinearRegression().train(X, y)
    X[1, 2] = np.nan
    assert np.flatnonzero(np.isnan(run(model, X)[0])).tolist() == [1]


def test_a_model_trained_on_sparse_rows_takes_dense_ones():
    X, y = regression()
    X[:, 1:][X[:, 1:] < 1] = 0
    assert_agrees(fastml.Ridge().train(sparse.csr_array(X), y), X)

"""Explanations of linear models."""

import itertools

import numpy as np
import pytest
from scipy import sparse

import fastml
from fastml._errors import DataError, ParameterError
from fastml.explain import neighbors, partial_dependence, shap_values
from tests.forest import tables


def trained(name):
    frame, y = tables.messy()
    frame = frame.drop(columns="shop")
    if name in ("binary", "classes"):
        y = np.digitize(y, [3] if name == "binary" else [2, 5])
        return fastml.LogisticRegression(missing="impute").train(frame, y), frame
    y = np.column_stack([y, frame["is_new"] - y]) if name == "outputs" else y
    return fastml.Ridge(missing="impute").train(frame, y), frame


every_model = pytest.mark.parametrize("name", ["numbers", "outputs", "binary", "classes"])


@every_model
def test_shap_is_the_score_less_its_mean_over_that_column(name):
    model, frame = trained(name)
    score = getattr(model, "decision_function", model.predict)
    rows = frame[:40].assign(city=["Atlantis", None, *frame["city"][2:40]])
    values, base = shap_values(model, rows)
    np.testing.assert_allclose(base, score(frame).mean(axis=0))
    np.testing.assert_allclose(base + values.sum(axis=1), score(rows), atol=1e-9)
    for row, (position, column) in itertools.product((0, 1, 5), enumerate(frame)):
        varied = rows.iloc[[row] * len(frame)].assign(**{column: frame[column].to_numpy()})
        expected = score(rows)[row] - score(varied).mean(axis=0)
        np.testing.assert_allclose(values[row, position], expected, atol=1e-9)


@every_model
@pytest.mark.parametrize("feature", [["size"], ["city", "day"]])
def test_dependence_equals_predicting_every_cell(name, feature):
    model, frame = trained(name)
    respond, weights = getattr(model, "predict_proba", model.predict), np.arange(600) % 3
    result = partial_dependence(model, frame, feature, grid_resolution=3, sample_weight=weights)
    expected = [
        np.average(respond(frame.assign(**dict(zip(feature, cell, strict=True)))), 0, weights)
        for cell in itertools.product(*result.grid_values)
    ]
    shape = (*map(len, result.grid_values), *np.shape(expected)[1:])
    np.testing.assert_allclose(result.average, np.reshape(expected, shape), atol=1e-9)


def test_sparse_rows_and_refusals():
    X, y = tables.regression()
    X = np.maximum(X, 0)
    model = fastml.LinearRegression().train(X, y)
    values, _ = shap_values(model, sparse.csr_array(X))
    np.testing.assert_allclose(values, (X - X.mean(axis=0)) * model.coef_, atol=1e-12)
    dense, stored = (partial_dependence(model, each, 0) for each in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(dense.average, stored.average)
    with pytest.raises(ParameterError, match="tree or forest"):
        neighbors(model, X, X)
    X[3, 1] = np.nan
    with pytest.raises(DataError, match="x1"):
        shap_values(model, X)

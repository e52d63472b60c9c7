"""Categories with thousands of levels are fitted without a Gram matrix, to the same model."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastml import LinearRegression
from fastml._engine.linear.design import Design


def make_table(fault=None, n_rows=8000):
    random = np.random.default_rng(0)
    levels = random.integers([300, 1200, 3], size=(n_rows, 3))
    X = np.column_stack([random.normal(size=(n_rows, 2)) * [1e-3, 50] + [0, 1e4], levels])
    if fault == "disconnected":
        X[:, 3] = X[:, 3] // 2 * 2 + X[:, 2] % 2
    elif fault == "constant within levels":
        X[:, 0] = np.sin(X[:, 2])
    elif fault == "nearly collinear":
        X[:, 0] = X[:, 1] + 1e-2 * X[:, 0]
    return X, X[:, 1] / 50 + np.sin(X[:, 2]) + np.cos(X[:, 3]) + random.normal(size=n_rows)


def model(**options):
    return LinearRegression(categorical_features=[2, 3, 4], **options)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_training_forms_no_gram_matrix_and_loses_nothing(is_weighted, monkeypatch):
    X, y = make_table()
    Y = np.column_stack([y, 1e6 - 3 * y])
    weights = np.where(X[:, 3] < 2, 0, 1 + X[:, 4]) if is_weighted else None
    direct, given = model(solver="direct").train(X, Y, weights), X.copy()
    with monkeypatch.context() as patch:
        patch.delattr(Design, "products")
        quick = model().train(given, Y, weights)
    given[:] = 0  # the model must not be looking at it
    assert_allclose(quick.coef_, direct.coef_, rtol=1e-8, atol=1e-8)
    assert_allclose(quick.intercept_, direct.intercept_, rtol=1e-9)
    assert quick.training_score_ == pytest.approx(direct.training_score_)
    errors = direct.summary().standard_errors
    assert_allclose(quick.summary().standard_errors, errors)
    assert_allclose(pickle.loads(pickle.dumps(quick)).summary().standard_errors, errors)
    assert_allclose(quick.predict_interval(X[:9]), direct.predict_interval(X[:9]))
    more = [own.partial_fit(X[:99], -Y[:99]).predict(X) for own in (quick, direct)]
    assert_allclose(*more)


@pytest.mark.parametrize("fault", ["disconnected", "constant within levels", "nearly collinear"])
def test_dependent_columns_get_the_direct_solution(fault):
    X, y = make_table(fault)
    assert np.array_equal(model().train(X, y).coef_, model(solver="direct").train(X, y).coef_)

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

import fastml
from fastml._errors import DataError, ParameterError
from tests.cluster.parts import arrays, by_target, frames
from tests.forest.tables import classification, messy, regression

pytestmark = pytest.mark.usefixtures("client")


def assert_same(model, local_data, partitioned_data, tolerance=1e-9):
    local = type(model)(**model.get_params()).train(*local_data)
    assert fastml.dask.train(model, *partitioned_data) is model
    assert model.coef_names_ == local.coef_names_
    assert model.coef_.shape == local.coef_.shape
    slack = tolerance * np.abs(local.coef_).max()
    np.testing.assert_allclose(model.coef_, local.coef_, rtol=tolerance, atol=slack)
    np.testing.assert_allclose(model.intercept_, local.intercept_, rtol=tolerance, atol=slack)
    return local


@pytest.mark.parametrize(
    "model",
    [
        fastml.LinearRegression(),
        fastml.LinearRegression(solver="gd"),
        fastml.Ridge(10, fit_intercept=False),
        fastml.Lasso(0.05),
        fastml.ElasticNet(0.05),
    ],
    ids=repr,
)
def test_regressors(model):
    data = by_target(*regression())
    assert_same(model, data, arrays(*data))


def test_weights_several_targets_and_many_partitions():
    X, y = regression()
    weights = np.arange(400.0) % 3 * (np.arange(400) > 100)
    data = X, np.column_stack([y, y**2]), weights
    assert_same(fastml.Ridge(), data, arrays(*data, n_parts=40))


def test_huber_loss():
    data = regression()
    assert_same(fastml.LinearRegression(loss="huber"), data, arrays(*data, n_parts=2), 1e-6)


def test_standard_errors():
    data = regression()
    local = assert_same(model := fastml.LinearRegression(), data, arrays(*data))
    np.testing.assert_allclose(model.summary().standard_errors, local.summary().standard_errors)


def test_float32_totals_and_weights_in_a_summary():
    X, y = regression()
    X = X.astype(np.float32)
    X[:, 2] = X[:, 0] + X[:, 1]
    data = X, y, np.where(np.arange(400) < 399, 1, 0.5)
    assert_same(model := fastml.LinearRegression(), data, arrays(*data), 1e-6)
    assert model.summary().collinear == ["x0", "x1", "x2"]
    model = fastml.LogisticRegression(C=np.inf, solver="gd", tol=0, max_iter=5)
    fastml.dask.train(model, *arrays(X[:, :2], np.arange(400) % 2, data[2]))
    with pytest.raises(ParameterError, match="not whole numbers"):
        model.summary()


def test_columns_that_need_extra_precision():
    x = np.linspace(0, 20, 200)
    X = x[:, None] ** np.arange(1, 6)
    model = fastml.dask.train(fastml.LinearRegression(), *arrays(X, 1 + X.sum(axis=1)))
    np.testing.assert_allclose(model.coef_, 1, rtol=1e-8)


@pytest.mark.parametrize(
    ("n_classes", "parameters"),
    [(2, {"C": np.inf}), (3, {"class_weight": "balanced"}), (2, {"l1_ratio": 1, "C": 0.1})],
)
def test_classifiers_when_a_partition_lacks_a_class(n_classes, parameters):
    X, y = by_target(*classification(n_classes=n_classes))
    data = X[60:], np.array(list("abc"))[y[60:]]
    model = fastml.LogisticRegression(**parameters)
    local = assert_same(model, data, arrays(*data), 1e-6)
    assert np.array_equal(model.classes_, local.classes_)


def test_a_classifier_that_samples_its_hessian():
    data = by_target(*classification(60_000, n_classes=2))
    assert_same(fastml.LogisticRegression(), data, arrays(*data), 1e-5)


def test_levels_and_gaps_that_some_partitions_lack():
    X, y = messy()
    X = X.assign(y=y, shop=X["shop"].str[-1]).sort_values(["city", "size"])
    y = X.pop("y").to_numpy()
    assert_same(fastml.Ridge(missing="impute"), (X, y), frames(X, y, n_parts=7))


def test_sparse_partitions_too_wide_for_one_pass():
    X = sparse.random(300, 3000, 0.01, "csr", random_state=0)
    y = X[:, :50] @ np.arange(50.0)
    partitioned = da.from_array(X, chunks=(150, -1), asarray=False)
    assert_same(fastml.Lasso(0.02, tol=1e-9), (X, y), (partitioned, y), 1e-6)


def test_faults_are_named_with_their_partition():
    X, y = regression(300)
    X[250, 3] = np.nan
    with pytest.raises(DataError, match=r"partition 2: column 'x3' contains NaN.*row 50"):
        fastml.dask.train(fastml.Ridge(), *arrays(X, y))
    with pytest.raises(DataError, match=r"partition \d: column 'city' contains NaN"):
        fastml.dask.train(fastml.Ridge(), *frames(*messy()))
    with pytest.raises(DataError, match="only one class"):
        fastml.dask.train(fastml.LogisticRegression(), *arrays(X[:200], np.ones(200)))
    with pytest.raises(ParameterError, match='solver="sgd" cannot'):
        fastml.dask.train(fastml.LinearRegression(solver="sgd"), *arrays(X, y))


@pytest.mark.parametrize("power", [0, 1.5])
def test_generalised_models_with_offsets(power):
    X, y = regression()
    y, offset = np.exp(y / y.std()), np.cos(np.arange(400))
    local = fastml.TweedieRegressor(power=power, alpha=0).train(X, y, offset=offset)
    model = fastml.TweedieRegressor(power=power, alpha=0)
    fastml.dask.train(model, *arrays(X, y), offset=da.from_array(offset, 150))
    np.testing.assert_allclose(model.summary().to_frame(), local.summary().to_frame(), 1e-5, 1e-9)


def test_a_target_outside_the_family_names_its_partition():
    X, y = regression()
    with pytest.raises(DataError, match=r"in partition .* Gamma family"):
        fastml.dask.train(fastml.GammaRegressor(), *arrays(X, y))
    with pytest.raises(ParameterError, match="in memory"):
        fastml.dask.train(fastml.LassoCV(), *arrays(X, y))

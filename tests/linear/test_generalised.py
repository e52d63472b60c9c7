"""Poisson, gamma and Tweedie models, against known truth and other libraries."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model

import fastml
from fastml import GammaRegressor, PoissonRegressor, TweedieRegressor
from fastml.explain import partial_dependence, shap_values


def claims(n_rows, power, seed=0):
    """Return unscaled columns, y, and the logarithm of an exposure."""
    random = np.random.default_rng(seed)
    X, offset = random.normal(size=(n_rows, 3)), random.uniform(-1, 1, n_rows)
    mean = np.exp(0.3 + 0.5 * X[:, 0] - 0.3 * X[:, 1] + offset)
    y = random.gamma(5, mean / 5) if power >= 2 else random.poisson(mean) * 1.0
    return X * [1e4, 1e-3, 1] + [5e4, 0, 2000], y, offset


def real_table(power):
    if power >= 2:
        data = sm.datasets.scotland.load_pandas()
        return data.exog, data.endog
    data = sm.datasets.randhie.load_pandas()
    return data.exog[:4000], data.endog[:4000]


@pytest.mark.parametrize("power", [1, 1.5, 2, 3])
def test_real_tables_match_statsmodels(power):
    X, y = real_table(power)
    offset, groups = np.cos(np.arange(len(y))) / 50, np.arange(len(y)) % 16
    family = {1: sm.families.Poisson(), 2: sm.families.Gamma(sm.families.links.Log())}.get(power)
    peer = sm.GLM(y, sm.add_constant(X), family or sm.families.Tweedie(var_power=power), offset)
    model = TweedieRegressor(power=power, alpha=0).train(X, y, offset=offset)
    expected, actual = peer.fit(tol=1e-13), model.summary(errors="classical")
    assert_allclose(actual.estimates, expected.params, rtol=1e-6)
    assert_allclose(actual.covariance, expected.cov_params(), rtol=1e-4)
    assert_allclose(actual.p_values, expected.pvalues, atol=1e-5)
    assert_allclose(
        [actual.deviance, actual.null_deviance], [expected.deviance, expected.null_deviance]
    )
    if family:
        assert_allclose([actual.aic, actual.bic], [expected.aic, expected.bic_llf], rtol=1e-6)
    assert_allclose(model.summary().standard_errors, peer.fit(scale="X2").bse, rtol=1e-4)
    assert_allclose(model.score(X, y, offset=offset), actual.pseudo_r_squared)
    for mine, theirs in [
        ({}, {"cov_type": "HC0"}),
        ({"groups": groups}, {"cov_type": "cluster", "cov_kwds": {"groups": groups}}),
    ]:
        errors = peer.fit(expected.params, method="newton", optim_hessian="eim", **theirs).bse
        assert_allclose(
            model.summary(X, y, offset=offset, **mine).standard_errors, errors, rtol=1e-4
        )


@pytest.mark.parametrize(
    ("power", "link"), [(0, "auto"), (0, "log"), (1, "log"), (1.3, "auto"), (2, "auto")]
)
@pytest.mark.parametrize("solver", ["auto", "gd", "sgd"])
def test_penalised_fits_match_scikit_learn(power, link, solver):
    X, y, offset = claims(400, power)
    X, y, weights = (X - X.mean(axis=0)) / X.std(axis=0), 7 * y, np.exp(offset)
    y -= power == 0
    options = {"power": power, "link": link, "alpha": 0.3}
    peer = linear_model.TweedieRegressor(**options, tol=1e-10, max_iter=1000).fit(X, y, weights)
    model = TweedieRegressor(**options, solver=solver, random_state=0).train(X, y, weights)
    assert_allclose(
        model.predict(X),
        peer.predict(X),
        rtol=5e-3 if solver == "sgd" else 1e-5,
        atol=1e-2 * (solver == "sgd"),
    )
    assert_allclose(model.score(X, y, weights), peer.score(X, y, weights), rtol=1e-3)


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_elastic_net_matches_glum(power):
    glum = pytest.importorskip("glum")
    (X, y), options = real_table(power), {"alpha": 0.01, "l1_ratio": 0.7}
    family = glum.TweedieDistribution(power)
    peer = glum.GeneralizedLinearRegressor(family=family, link="log", gradient_tol=1e-9, **options)
    model = TweedieRegressor(power=power, **options).train(X, y)
    assert_allclose(model.predict(X), peer.fit(X, y).predict(X), rtol=1e-5)


@pytest.mark.parametrize("power", [1, 1.5, 2, 3])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
def test_the_truth_is_found_in_any_units(power, unit):
    X, y, offset = claims(40_000, power)
    model = TweedieRegressor(power=power, alpha=0).train(X, y * unit, offset=offset + 9)
    summary = model.summary(X, y * unit, offset=offset + 9)
    assert (abs(model.coef_ - [0.5e-4, -300, 0]) < 4 * summary.standard_errors[1:]).all()
    assert_allclose(model.predict(X, offset + 9).mean(), y.mean() * unit, rtol=0.01)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("unit", [1e-12, 1e15])
def test_levels_may_stand_for_the_intercept(power, unit):
    X, y, _ = claims(300, power)
    table = pd.DataFrame({"a": X[:, 0], "kind": ["p", "q", "r"] * 100})
    expected = TweedieRegressor(power=power, alpha=0).train(table, y).predict(table)
    model = TweedieRegressor(power=power, alpha=0, fit_intercept=False).train(table, y * unit)
    assert_allclose(model.predict(table), expected * unit, rtol=1e-5)


def test_default_errors_hold_under_overdispersion():
    random, rejections = np.random.default_rng(0), []
    for _ in range(300):
        model = PoissonRegressor(alpha=0)
        model.train(random.normal(size=(200, 1)), random.negative_binomial(2, 0.2, 200))
        rejections.append([model.summary(errors=e).p_values[1] < 0.05 for e in (None, "classical")])
    scaled, classical = np.mean(rejections, axis=0)
    assert 0.02 < scaled < 0.08 < 0.25 < classical


def test_a_level_without_counts_has_no_estimate():
    X, y, _ = claims(300, 1)
    table = pd.DataFrame({"a": X[:, 0], "kind": np.array(["p", "q", "r"])[np.arange(300) % 3]})
    with pytest.warns(UserWarning, match="y is 0 in all the rows"):
        summary = PoissonRegressor(alpha=0).train(table, y * (table.kind != "r")).summary()
    assert summary.unbounded == ["kind=r"]
    rest = table.kind != "r"
    expected = PoissonRegressor(alpha=0).train(table[rest], y[rest]).summary()
    assert_allclose(summary.estimates[:3], expected.estimates, rtol=1e-5)


@pytest.mark.parametrize("n_levels", [4, 300])
def test_a_saturated_model_is_not_taken_for_separation(n_levels):
    y, X = (
        1.0 + np.arange(n_levels) % 7,
        {"cell": np.arange(n_levels).astype(str).astype(object) + "x"},
    )
    assert_allclose(PoissonRegressor(alpha=0).train(X, y).predict(X), y, rtol=1e-5)


def test_sparse_columns_and_gaps():
    X, y, offset = claims(500, 1)
    X[::2, 1] = 0
    expected = PoissonRegressor(alpha=0).train(X, y, offset=offset).summary().standard_errors
    model = PoissonRegressor(alpha=0).train(sparse.csr_array(X), y, offset=offset)
    assert_allclose(model.summary().standard_errors, expected, rtol=1e-6)
    X[::2, 0] = np.nan
    model = PoissonRegressor(alpha=0, missing="impute").train(X, y)
    X[::2, 0] = np.nanmean(X[:, 0])
    assert_allclose(
        model.summary().dispersion, PoissonRegressor(alpha=0).train(X, y).summary().dispersion
    )


@pytest.mark.parametrize(
    ("model", "y", "offset", "message"),
    [
        (PoissonRegressor(), [1, -1, 2], None, "Poisson family needs y of at least 0.*row 1"),
        (GammaRegressor(), [1, 2, 0], None, "Gamma family needs y above 0.*row 2"),
        (PoissonRegressor(), [0, 0, 0], None, "mean above 0"),
        (PoissonRegressor(), [1, 2, 3], [1, 2, 3000], "np.log"),
        (PoissonRegressor(), [1, 2, 3], [1, 2, -np.inf], "offset"),
        (PoissonRegressor(), [1, 2, 3], [1, 2], "offset"),
        (TweedieRegressor(power=0.5), [1, 2, 3], None, "power"),
        (TweedieRegressor(power=1, link="identity"), [1, 2, 3], None, "link"),
    ],
)
def test_bad_input_is_named(model, y, offset, message):
    with pytest.raises(ValueError, match=message):
        model.train([[1], [2], [4]], y, offset=offset)


def test_files_onnx_and_explanations(tmp_path):
    X, y, offset = claims(200, 2)
    GammaRegressor(alpha=0).train(X, y, offset=offset).save(tmp_path / "model")
    model = fastml.load(tmp_path / "model")
    assert "Gamma regression" in repr(model.summary())
    with pytest.raises(ValueError, match="offset"):
        model.summary(X, y)
    values, base = shap_values(model, X)
    assert_allclose(np.exp(values.sum(axis=1) + base), model.predict(X))
    dependence = partial_dependence(model, X, 0)
    moved = np.c_[np.full(200, np.ravel(dependence.grid_values)[0]), X[:, 1:]]
    assert_allclose(np.ravel(dependence.average)[0], model.predict(moved).mean())
    session = pytest.importorskip("onnxruntime").InferenceSession(
        fastml.to_onnx(model).SerializeToString()
    )
    assert_allclose(session.run(None, {"X": X})[0], model.predict(X))


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_wide_ridge_fits_reach_the_optimum(fit_intercept):
    random = np.random.default_rng(0)
    X, weights, offset = random.normal(1, 1, (30, 400)), np.arange(30) % 3, random.normal(size=30)
    X[1], y = X[2], random.poisson(3, 30)
    model = PoissonRegressor(alpha=0.1, fit_intercept=fit_intercept).train(X, y, weights, offset)
    slopes = weights * (model.predict(X, offset) - y) / weights.sum()
    assert_allclose(slopes @ X, -0.1 * model.coef_, atol=1e-6)

"""Paths and cross-validation, against single fits and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_diabetes, load_wine
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

import fastml
from fastml import (
    ElasticNet,
    ElasticNetCV,
    LassoCV,
    LogisticRegressionCV,
    Ridge,
    RidgeCV,
    enet_path,
    lasso_path,
)
from tests.linear import oracles


def problem(n_rows, width, form="dense"):
    random = np.random.default_rng(1)
    X = random.normal(size=(n_rows, width)) + random.normal(size=(n_rows, 1))
    if form == "sparse":
        X *= random.random(X.shape) < 0.2
    y = X[:, :4] @ [3, -2, 1, 1] + 5 + random.normal(size=n_rows)
    if form == "text":
        X = (
            pd.DataFrame(X)
            .add_prefix("x")
            .assign(kind=random.choice(list("abcdefghijklmnop"), n_rows))
        )
    return sparse.csr_array(X) if form == "sparse" else X, y, random.integers(4, size=n_rows)


@pytest.mark.parametrize("form", ["dense", "sparse", "text"])
@pytest.mark.parametrize("shape", [(200, 8), (40, 400)])
@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": 1.0},
        {"l1_ratio": 0.3, "penalty_factor": "std", "fit_intercept": True},
        {"l1_ratio": 0.9, "positive": True, "fit_intercept": True, "penalty_factor": {"x1": 0}},
    ],
)
def test_a_path_equals_single_fits(form, shape, options):
    X, y, weights = problem(*shape, form)
    alphas, path, _ = enet_path(X, y, alphas=25, sample_weight=weights, **options)
    assert abs(np.delete(path[:, 0], 1)).max() < 1e-12 < abs(np.delete(path[:, 1], 1)).max()
    for at in (1, 9, 24):
        single = ElasticNet(alphas[at], **{"fit_intercept": False} | options).train(X, y, weights)
        assert_allclose(path[:, at], single.coef_, atol=1e-6)


@pytest.mark.parametrize("factor", [None, "std", {"x1": 0}])
def test_a_wide_ridge_path_equals_direct_fits(factor):
    X, y, weights = problem(30, 1100)
    path = RidgeCV([1, 100], penalty_factor=factor).train(X, y, weights).coef_path_
    expected = Ridge(100, penalty_factor=factor, solver="direct").train(X, y, weights).coef_
    assert_allclose(path[0], expected, atol=1e-8)


def test_a_path_goes_on_when_its_working_set_is_full(monkeypatch):
    X, y, _ = problem(40, 400)
    expected = lasso_path(X, y, alphas=10)[1]
    monkeypatch.setattr("fastml._engine.linear.path._MAX_WORKING_SET", 30)
    assert_allclose(lasso_path(X, y, alphas=10)[1], expected, atol=1e-7)


def test_a_path_matches_scikit_learn():
    X, y = load_diabetes(return_X_y=True)
    expected = linear_model.lasso_path(X, y, tol=1e-13, max_iter=10**6)
    for mine, theirs in zip(lasso_path(X, y)[:2], expected, strict=False):
        assert_allclose(mine, theirs, atol=1e-5)


@pytest.mark.parametrize(
    "cv", [None, KFold(3, shuffle=True, random_state=0), ShuffleSplit(3, random_state=0)]
)
@pytest.mark.parametrize("shape", [(200, 8), (40, 300)])
def test_elastic_net_cv_matches_scikit_learn(shape, cv):
    X, y, weights = problem(*shape)
    options = {"l1_ratio": [0.5, 1.0], "alphas": 12, "eps": 0.03, "cv": cv}
    peer = linear_model.ElasticNetCV(**options, tol=1e-12, max_iter=10**6).fit(X, y, weights + 1)
    model = ElasticNetCV(**options).train(X, y, weights + 1)
    for name in ("alphas_", "mse_path_", "alpha_", "l1_ratio_", "coef_", "intercept_"):
        assert_allclose(getattr(model, name), getattr(peer, name), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("cv", [None, 4])
@pytest.mark.parametrize("shape", [(200, 8), (40, 300)])
@pytest.mark.parametrize("n_targets", [1, 2])
def test_ridge_cv_matches_scikit_learn(shape, cv, n_targets):
    X, y, _ = problem(*shape)
    y, alphas = y if n_targets == 1 else np.c_[y, np.cos(y)], np.logspace(-3, 4, 8)
    peer, model = linear_model.RidgeCV(alphas, cv=cv).fit(X, y), RidgeCV(alphas, cv=cv).train(X, y)
    for name in ("alpha_", "best_score_", "coef_", "intercept_"):
        assert_allclose(getattr(model, name), getattr(peer, name), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("width", [5, 300])
def test_leaving_one_out_equals_refitting(width):
    X, y, weights = problem(25, width)
    options = {"penalty_factor": {"x0": 0, "x1": 5}}
    errors = [
        Ridge(3, **options).train(X, y, weights * (np.arange(25) != row)).predict(X)[row] - y[row]
        for row in range(25)
    ]
    model = RidgeCV([3], **options).train(X, y, weights)
    assert_allclose(-model.best_score_, np.average(np.square(errors), weights=weights))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_logistic_cv_matches_scikit_learn(scoring, n_classes):
    X, y = load_wine(return_X_y=True)
    X, y, options = X / X.std(axis=0), y % n_classes, {"Cs": [0.01, 0.1, 1, 10], "scoring": scoring}
    peer = linear_model.LogisticRegressionCV(
        **options, solver="newton-cholesky", tol=1e-10, use_legacy_attributes=False
    ).fit(X, y)
    model = LogisticRegressionCV(**options).train(X, y)
    for name in ("scores_", "C_", "coef_"):
        assert_allclose(getattr(model, name), getattr(peer, name), atol=1e-4)


def test_groups_keep_repeated_rows_from_flattering_a_weak_penalty():
    random = np.random.default_rng(0)
    groups = np.tile(np.arange(40), 5)
    X, y = random.normal(size=(40, 60))[groups], random.normal(size=40)[groups]
    assert LassoCV().train(X, y).mse_path_.mean(axis=1).min() < 0.1 * y.var()
    for cv in (None, GroupKFold()):
        assert (
            LassoCV(cv=cv).train(X, y, groups=groups).mse_path_.mean(axis=1).min() > 0.7 * y.var()
        )
    with pytest.raises(ValueError, match="both sides"):
        LassoCV(cv=list(KFold().split(X))).train(X, y, groups=groups)


def test_the_one_standard_error_rule_finds_the_true_columns(tmp_path):
    X, y, _ = problem(600, 30)
    least, simple = LassoCV().train(X, y), LassoCV(rule="1se").train(X, y)
    means = least.mse_path_.mean(axis=1)
    limit = means.min() + least.mse_path_[means.argmin()].std(ddof=1) / 5**0.5
    assert simple.alpha_ == least.alphas_[means <= limit].max() > least.alpha_
    assert simple.coef_[:4].all() and np.count_nonzero(simple.coef_) < np.count_nonzero(least.coef_)
    assert_allclose(simple.coef_, simple.coef_path_[simple.alphas_ == simple.alpha_][0], atol=1e-9)
    simple.save(tmp_path / "model")
    assert_array_equal(fastml.load(tmp_path / "model").mse_path_, simple.mse_path_)


@pytest.mark.parametrize("model", [RidgeCV(), RidgeCV(fit_intercept=False), LassoCV()], ids=str)
def test_empty_columns_get_no_coefficients(model):
    assert not model.train(np.zeros((20, 3)), np.arange(20)).coef_.any()


def test_gaps_are_filled_or_named():
    X, y, _ = problem(100, 4, "text")
    X.loc[77, "x2"] = np.nan
    with pytest.raises(ValueError, match=r"x2.*row 77"):
        LassoCV().train(X, y)
    for model in (LassoCV, RidgeCV):
        expected = model().train(X.fillna(X.x2.mean()), y).predict(X.fillna(X.x2.mean()))
        assert_allclose(model(missing="impute").train(X, y).predict(X), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"cv": 1},
        {"cv": 99},
        {"cv": []},
        {"rule": "best"},
        {"alphas": [-1]},
        {"l1_ratio": 0},
        {"l1_ratio": []},
    ],
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}|no fold"):
        ElasticNetCV(**options).train(*problem(20, 4)[:2])


def test_plots_show_the_path_and_the_errors():
    from matplotlib.figure import Figure

    model = LassoCV(alphas=20).train(*problem(100, 15)[:2])
    ax = fastml.plot.validation_curve(model, ax=Figure().subplots())
    assert_allclose(ax.lines[-1].get_ydata(), model.mse_path_.mean(axis=1))
    assert ax.lines[0].get_xdata()[0] == model.alpha_
    ax = fastml.plot.coefficient_path(model, ax=Figure().subplots())
    assert ax.get_legend().get_texts()[0].get_text() == "x0"
    assert_allclose(ax.lines[-10].get_ydata(), model.coef_path_[:, 0])


@pytest.mark.parametrize("kind", [fastml.RidgeCV, fastml.LassoCV, fastml.LogisticRegressionCV])
def test_the_chosen_penalty_is_not_fitted_again(kind, monkeypatch):
    X, y = oracles.make_regression(40, 600)
    y = y > np.median(y) if kind is fastml.LogisticRegressionCV else y
    monkeypatch.delattr("fastml._engine.linear.path.solve")
    model = kind().train(X, y)
    assert any(np.array_equal(model.coef_, point) for point in model.coef_path_)


def test_wide_ridge_keeps_its_digits_when_rows_are_nearly_alike():
    X, y = oracles.make_regression(40, 900)
    X[1] = X[0] + 1e-6 * X[1]
    expected = fastml.Ridge(1e-5).train(X, y).coef_
    assert np.allclose(fastml.RidgeCV([1e-5]).train(X, y).coef_, expected, rtol=1e-9, atol=0)

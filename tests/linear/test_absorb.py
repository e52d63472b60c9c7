"""Fixed effects, against dummy columns, known truth and pyfixest; and the summary's extras."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fastml
from fastml import LinearRegression, LogisticRegression

EFFECTS = ["firm", "year", "region"]


def panel(n_rows=600, n_firms=150, seed=0):
    random = np.random.default_rng(seed)
    firm, year = random.integers(n_firms, size=n_rows), random.integers(12, size=n_rows)
    quality = random.normal(size=n_firms)[firm]
    X = pd.DataFrame(
        {
            "kind": random.choice(["p", "q", "r"], n_rows),
            "a": quality + random.normal(size=n_rows) + 1000,
            "firm": firm,
            "b": year / 5 + random.normal(size=n_rows),
            "year": year,
            "region": random.choice(list("NESW"), n_rows),
        }
    )
    return X, 2 * X.a + 3 * quality + np.sin(year) + random.normal(size=n_rows)


@pytest.mark.parametrize("absorb", [EFFECTS[:1], EFFECTS[:2], EFFECTS])
@pytest.mark.parametrize("weights", [None, np.arange(600) % 4 / 2])
def test_absorbing_equals_dummy_columns(absorb, weights, tmp_path):
    X, y = panel()
    y = np.c_[y, np.cos(y)]
    dummies = LinearRegression(categorical_features=absorb).train(X, y, weights)
    LinearRegression(absorb=absorb).train(X, y, weights).save(tmp_path / "model")
    model = fastml.load(tmp_path / "model")
    new = X.assign(firm=X.firm + 20)  # some are unseen
    assert_allclose(model.predict(new), dummies.predict(new), atol=1e-6)
    assert_allclose(model.training_score_, dummies.training_score_)
    actual, expected = model.summary(), dummies.summary()
    assert not set(actual.columns) & {*absorb, "intercept"}
    assert actual.degrees_of_freedom == expected.degrees_of_freedom
    assert_allclose(actual.to_frame(), expected.to_frame().loc[actual.to_frame().index], atol=1e-7)
    robust = [own.summary(X, y, weights, errors="HC0").to_frame() for own in (model, dummies)]
    assert_allclose(robust[0], robust[1].loc[robust[0].index], atol=1e-7)


def test_disconnected_and_nested_effects_cost_no_freedom():
    X, y = panel()
    X = X.assign(year=X.year + 100 * (X.firm % 3), region=X.firm % 7)
    expected = LinearRegression(categorical_features=EFFECTS).train(X, y).summary()
    actual = LinearRegression(absorb=EFFECTS).train(X, y).summary()
    assert actual.degrees_of_freedom == expected.degrees_of_freedom


def test_columns_that_the_effects_explain_have_no_estimate():
    X, y = panel()
    expected = LinearRegression(absorb=EFFECTS).train(X, y).summary().to_frame()
    X = X.assign(age=np.sqrt(X.firm) + X.year / 7, c=X.b + np.cos(X.firm) + X.year**2)
    summary = LinearRegression(absorb=EFFECTS).train(X, y).summary()
    assert summary.collinear == ["b", "age", "c"]
    assert_allclose(summary.to_frame().loc["a"], expected.loc["a"], rtol=1e-6)


def test_a_penalty_spares_the_effects():
    X, y = panel()
    options = {"alpha": 0.05, "l1_ratio": 0.5}
    free = dict.fromkeys(EFFECTS[:2], 0)
    expected = LinearRegression(**options, categorical_features=EFFECTS[:2], penalty_factor=free)
    actual = LinearRegression(**options, absorb=EFFECTS[:2]).train(X, y)
    assert_allclose(actual.predict(X), expected.train(X, y).predict(X), atol=1e-5)


@pytest.mark.parametrize("clusters", [["firm"], ["year"], ["firm", "year"], []])
@pytest.mark.parametrize("source", ["grunfeld", "singletons"])
def test_errors_match_pyfixest(clusters, source):
    pyfixest = pytest.importorskip("pyfixest")
    X, y = panel(500, 200)
    if source == "grunfeld":
        X = sm.datasets.grunfeld.load_pandas().data.rename(columns={"value": "a", "capital": "b"})
        y = X.invest
    X = X[["a", "b", "firm", "year"]]
    vcov = {"CRV1": "+".join(clusters)} if clusters else "HC1"
    # Where only some effects lie within clusters, pyfixest 0.60's count varies from run to run.
    absorb = ["firm"] if len(clusters) == 1 else ["firm", "year"]
    peer = pyfixest.feols(f"y ~ a + b | {'+'.join(absorb)}", X.assign(y=y), vcov=vcov)
    model = LinearRegression(absorb=absorb).train(X[["a", "b", *absorb]], y)
    summary = model.summary(X, y, groups=X[clusters] if clusters else None)
    assert_allclose(summary.estimates, peer.coef(), rtol=1e-6)
    assert_allclose(summary.standard_errors, peer.se(), rtol=1e-6)
    is_tested = ~np.isnan(summary.p_values)
    assert_allclose(summary.p_values[is_tested], peer.pvalue()[is_tested], atol=1e-6)


def test_effects_within_clusters_are_not_counted():
    X, y = panel(600, 40)
    actual, dummies = (
        LinearRegression(**{name: EFFECTS}).train(X, y).summary(X, y, groups=X.firm)
        for name in ("absorb", "categorical_features")
    )
    freedom = 600 - len(dummies.names)
    expected = dummies.to_frame().standard_error["a"] * (freedom / (freedom + 39)) ** 0.5
    assert_allclose(actual.to_frame().standard_error["a"], expected, rtol=1e-6)


def test_clustered_tests_hold_their_level():
    rejections = []
    for seed in range(200):
        X, y = panel(400, 60, seed)
        y += X.b * np.random.default_rng([seed, 1]).normal(size=60)[X.firm]  # slopes that average 0
        model = LinearRegression(absorb=EFFECTS[:2]).train(X, y)
        tables = model.summary(X, y, groups=X.firm), model.summary()
        rejections.append([table.joint_test("b").p_value < 0.05 for table in tables])
    clustered, classical = np.mean(rejections, axis=0)
    assert 0.015 < clustered < 0.1 < 0.15 < classical


def test_what_cannot_be_absorbed_is_named():
    X, y = panel(60, 10)
    for absorb, message in [
        (["shop"], "absorb lists 'shop'"),
        (list(X), "no column"),
        ("a", "every row"),
    ]:
        with pytest.raises(ValueError, match=message):
            LinearRegression(absorb=absorb).train(X, y)
    model = LinearRegression(absorb="firm").train(X, y)
    with pytest.raises(ValueError, match="trained on"):
        model.summary(X.assign(firm=X.firm + 1), y)
    with pytest.raises(ValueError, match="absorb"):
        model.partial_fit(X, y)


def test_joint_tests_criteria_and_intervals_match_statsmodels():
    X, y = panel()
    X = X[["kind", "a"]]
    peer, model = smf.ols("y ~ kind + a", X.assign(y=y)).fit(), LinearRegression().train(X, y)
    summary, test = model.summary(), peer.f_test(np.eye(4)[1:3])
    assert_allclose(summary.joint_test("kind"), [test.fvalue, test.pvalue, 2])
    assert_allclose([summary.aic, summary.bic], [peer.aic, peer.bic])
    assert_allclose(summary.covariance, peer.cov_params(), rtol=1e-6)
    assert_allclose(model.predict_interval(X, of="mean"), peer.get_prediction(X).conf_int())

    classes = np.arange(600) % 3
    peer = smf.mnlogit("y ~ kind + a", X.assign(y=classes, a=X.a - 1000)).fit(disp=0)
    summary = LogisticRegression(C=np.inf).train(X, classes).summary()
    test = peer.wald_test(np.eye(8)[[1, 2, 5, 6]], scalar=True)
    assert_allclose(summary.joint_test("kind"), [test.statistic, test.pvalue, 4], rtol=1e-4)
    assert_allclose([summary.aic, summary.bic], [peer.aic, peer.bic])

"""Results as pandas frames, and as the shap package's own explanations."""

import numpy as np
import pandas as pd
import pytest
import shap
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import fastml
from fastml import explain

PRICE = r"$5 to \frac{ $10"  # as a formula, this would fail to parse
X = pd.DataFrame(
    {
        "noise": np.random.default_rng(0).normal(size=90),
        "area": np.linspace(1, 5, 90),
        PRICE: [PRICE, "Oslo", "Lima"] * 30,
        "day": pd.to_datetime(["2024-03-01", "2024-03-02"] * 45),
    }
)
Y = X["area"] + 2 * (X[PRICE] == "Oslo")
LABELS = pd.qcut(Y, 3, ["a", "b", "c"]).astype(str)


def test_importances_are_ranked():
    model = fastml.RandomForestRegressor(20, random_state=0).train(X, Y)
    result = explain.oob_permutation_importance(model, X, Y, random_state=0)
    frame = result.to_frame()
    assert list(frame.index[:2]) == ["area", PRICE]
    figures = [result.importances_mean, result.importances_std, result.p_values]
    assert_array_equal(frame.loc[X.columns, ["importance", "std", "p_value"]].T, figures)
    assert repr(result).splitlines()[2].split()[0] == "area"
    result = explain.oob_permutation_importance(model, X, Y, measure="error")
    assert list(result.to_frame()) == ["importance", "std"]


def test_shap_values_add_up_in_a_frame():
    model = fastml.DecisionTreeRegressor().train(X, Y)
    result = explain.shap_values(model, X)
    assert list(result.to_frame()) == list(X)
    assert_allclose(result.to_frame().sum(axis=1) + result.base, model.predict(X))
    model = fastml.DecisionTreeClassifier().train(X, LABELS)
    result = explain.shap_values(model, X)
    total = result.to_frame()["b"].sum(axis=1) + result.base[1]
    assert_allclose(total, model.predict_proba(X)[:, 1], atol=1e-12)


def test_partial_dependence_is_indexed_by_its_grid():
    model = fastml.DecisionTreeClassifier().train(X, LABELS)
    frame = explain.partial_dependence(model, X, ("area", PRICE)).to_frame()
    expected = model.predict_proba(X.assign(**{"area": 5.0, PRICE: "Lima"})).mean(axis=0)
    assert list(frame) == [*"abc"] and frame.index.names == ["area", PRICE]
    assert_allclose(frame.loc[(5.0, "Lima")], expected)
    frame = explain.partial_dependence(fastml.Ridge().train(X, Y), X, "day").to_frame()
    assert frame.loc["2024-03-02", "average"] == pytest.approx(Y.mean(), abs=0.1)


def draw_with_shap(explanation):
    """Return the names on the waterfall."""
    pyplot.switch_backend("agg")
    for draw, drawn in [
        (shap.plots.beeswarm, explanation),
        (shap.plots.bar, explanation),
        (shap.plots.waterfall, explanation[0]),
    ]:
        figure = pyplot.figure(dpi=20)
        draw(drawn, show=False)
        figure.draw_without_rendering()
        names = [text.get_text() for text in figure.axes[0].get_yticklabels()]
        pyplot.close("all")
    return names


@pytest.mark.parametrize("name", [name for name in fastml.__all__ if name[0].isupper()])
def test_shaps_own_plots_take_every_model(name):
    model = getattr(fastml, name)()
    model.set_params(**{"n_estimators": 5} if hasattr(model, "n_estimators") else {})
    y = {"time": Y, "event": Y > 2} if "Survival" in name else Y
    result = explain.shap_values(model.train(X, LABELS if model.is_classifier else y), X[:12])
    explanation = result.to_shap()
    totals = explanation.base_values + explanation.values.sum(axis=1)
    assert_allclose(totals, result.base + result.values.sum(axis=1))
    names = draw_with_shap(explanation[..., 1] if model.is_classifier else explanation)
    escaped = PRICE.replace("$", r"\$")
    assert {f"{escaped} = {escaped}", "2024-03-01 = day", "1 = area"} <= set(names)


def test_shap_takes_sparse_rows_and_finds_outputs_by_name():
    rows = csr_array(X[["noise", "area"]].to_numpy())
    result = explain.shap_values(fastml.DecisionTreeClassifier().train(rows, Y > 4), rows)
    explanation = result.to_shap()
    assert_array_equal(explanation.data, rows.toarray())
    assert_array_equal(explanation[:, :, "True"].values, result.values[..., 1])
    assert "1 = x1" in draw_with_shap(explanation[..., 1])

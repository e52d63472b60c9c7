"""Explanations and their plots, for a category whose levels are in an order."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import fastml
from fastml import explain, plot
from tests.sizes import EVERY_SIZE, SIZES, sizes_table

X, Y = sizes_table()


@pytest.fixture(scope="module")
def forest():
    return fastml.RandomForestRegressor(5, random_state=0).train(X, Y)


@pytest.mark.parametrize("kind", [fastml.DecisionTreeRegressor, fastml.LinearRegression])
def test_dependence_follows_the_declared_order(kind):
    model = kind().train(X, Y % 30)
    result = explain.partial_dependence(model, X, "size")
    levels = [size for size in SIZES if size != "XL" or kind is fastml.DecisionTreeRegressor]
    assert result.grid_values[0].tolist() == levels
    expected = [model.predict(X.assign(size=level)).mean() for level in levels]
    np.testing.assert_allclose(result.average, expected, atol=1e-9)
    chosen = explain.partial_dependence(model, X, "size", custom_values={"size": ["M", "S"]})
    np.testing.assert_allclose(chosen.average, [20, 10])
    ax = plot.partial_dependence(result, ax=Figure().add_subplot())
    assert [text.get_text() for text in ax.get_yticklabels()] == levels


def test_shap_values_are_those_of_the_positions(forest):
    numbers = X.assign(size=X["size"].cat.codes)
    twin = fastml.RandomForestRegressor(5, random_state=0).train(numbers, Y)
    result = explain.shap_values(forest, EVERY_SIZE)
    expected = explain.shap_values(twin, EVERY_SIZE.assign(size=range(6)))
    assert np.array_equal(result.values, expected.values)
    ax = plot.shap_waterfall(result, 4, ax=Figure().add_subplot())
    assert ax.get_yticklabels()[0].get_text() == "size = XL"
    dots = plot.shap_summary(result, ax=Figure().add_subplot()).collections[0]
    assert len(np.unique(dots.get_facecolors(), axis=0)) == len(SIZES)


def test_a_level_without_rows_is_like_its_neighbours(forest):
    found = explain.neighbors(forest, X, EVERY_SIZE[4:5])
    assert set(X["size"][found.indices[0]]) <= {"L", "XXL"}


def test_importance(forest):
    size, noise = explain.oob_permutation_importance(forest, X, Y, random_state=0).importances_mean
    assert size == pytest.approx(2 * Y.var(), rel=0.2) and noise == 0


def test_a_diagram_names_the_level_at_which_it_splits():
    ax = plot.tree(fastml.DecisionTreeRegressor().train(X, Y), ax=Figure().add_subplot())
    assert any("size\n<= XS\n" in text.get_text() for text in ax.texts)

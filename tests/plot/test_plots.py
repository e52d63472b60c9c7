import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import num2date
from matplotlib.figure import Figure

from fastml import (
    DecisionTreeClassifier,
    LinearRegression,
    RandomForestRegressor,
    SelectionForestClassifier,
    plot,
)
from fastml._errors import DataError

# As a formula, this would fail to parse.
NAME = r"$5 to \frac{ $10"
X = pd.DataFrame({NAME: [3.0, 1, 4, 2, 6, 5]})
Y = pd.Series([7.1, 2.9, 9, 5, 13.2, 10.8], name=NAME)
LABELS = np.where(Y > 8, NAME, "low")


@pytest.fixture
def ax():
    """Axes that must be drawable when the test ends."""
    figure = Figure(layout="constrained")
    yield figure.add_subplot()
    figure.savefig(io.BytesIO(), format="raw", dpi=30)


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_fitted_line(ax):
    model = LinearRegression().train(X, Y)
    assert plot.fitted_line(model, X, Y, ax=ax) is ax
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), np.c_[X, Y])
    x, y = ax.lines[0].get_data()
    np.testing.assert_array_equal(x, range(1, 7))
    np.testing.assert_allclose(y, np.polyval(np.polyfit(X[NAME], Y, 1), x))
    assert ax.get_xlabel() == ax.get_ylabel() == NAME


def test_fitted_line_over_dates(ax):
    days = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=6)})
    plot.fitted_line(RandomForestRegressor(n_estimators=3).train(days, Y), days, Y, ax=ax)
    assert num2date(ax.lines[0].get_xdata()[0]).date().isoformat() == "2024-03-01"


def test_cost_curve(ax):
    model = LinearRegression(solver="gd").train(X, Y)
    assert plot.cost_curve(model, ax=ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), model.loss_history_)


def test_oob_curve(ax):
    model = RandomForestRegressor(n_estimators=12, oob_score=True, random_state=0).train(X, Y)
    assert plot.oob_curve(model, ax=ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_data(), [range(1, 13), model.oob_curve_])


def test_many_points_become_a_density_that_counts_them_all(ax):
    actual = np.random.default_rng(0).normal(size=50_000)
    predicted = np.where(np.arange(50_000) < 10, np.nan, actual / 2)
    assert plot.predicted_against_actual(actual, predicted, target=NAME, ax=ax) is ax
    assert ax.collections[0].get_array().sum() == 49_990


def test_importances_are_ranked_and_long_names_keep_both_ends(ax):
    values = {"a": 0.1, NAME: 0.5, "start" + "-" * 200 + "end": 0.3, "d": 0.0}
    assert plot.importances(values, top=3, ax=ax) is ax
    assert [bar.get_width() for bar in ax.patches] == [0.5, 0.3, 0.1]
    first, second, _ = texts(ax.get_yticklabels())
    assert (first, second[:5], second[-3:], len(second)) == (NAME, "start", "end", 28)


def test_confusion_matrix(ax):
    assert plot.confusion_matrix(["b", "b", "b", NAME], ["b", "c", "b", "b"], ax=ax) is ax
    assert texts(ax.get_xticklabels()) == [NAME, "b", "c"]
    assert texts(ax.texts) == [*"010", *"021", *"000"]


def test_confusion_matrix_merges_rare_classes(ax):
    classes = np.arange(1000)
    plot.confusion_matrix(classes, classes, counts=classes + 1, ax=ax)
    assert texts(ax.get_yticklabels())[-2:] == ["999", "(976 others)"]


def test_tree(ax):
    assert plot.tree(DecisionTreeClassifier().train(X, LABELS), ax=ax) is ax
    left, right, root = texts(ax.texts)
    assert left.replace(" or missing", "") == f"{NAME}\n<= 3.5\nlow 100%, 3 rows"
    assert right.startswith(f"{NAME}\n> 3.5") and root.endswith("6 rows")


def test_the_tree_of_a_selection_forest_on_a_new_figure():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    model = SelectionForestClassifier(n_estimators=5, random_state=0).train(X, LABELS)
    ax = plot.tree(model, max_depth=6)
    assert len(ax.texts) == model.selected_tree_.tree_.node_count
    pyplot.close(ax.figure)


def test_a_model_without_the_thing_to_draw_says_what_it_needs():
    forest = RandomForestRegressor(n_estimators=2).train(X.assign(z=1), Y)
    for draw, message in [
        (plot.cost_curve, 'solver="gd"'),
        (plot.oob_curve, "oob_score=True"),
        (plot.tree, "estimators_"),
        (lambda model: plot.fitted_line(model, X.assign(z=1), Y), "one feature"),
    ]:
        with pytest.raises(DataError, match=message):
            draw(forest)
    with pytest.raises(DataError, match="no importances"):
        plot.importances(LinearRegression().train(X, Y))

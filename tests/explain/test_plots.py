"""The plots of explanations draw the right numbers, and users' text as text."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import fastml
from fastml import explain, plot
from fastml._errors import ParameterError
from tests.explain import cases
from tests.forest import tables

MARKUP = r"$\broken{ to $"


def drawn(function, *arguments, **options):
    ax = function(*arguments, ax=Figure().subplots(), **options)
    ax.figure.savefig(io.BytesIO(), dpi=30)  # fails if any text is taken for a formula
    return ax


def names(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


@pytest.fixture(scope="module")
def marked():
    frame, y = tables.messy(300)
    frame = frame.replace({"city": {"Lima": MARKUP}}).rename(columns={"size": MARKUP})
    y = np.array(["_low", "mid", MARKUP])[np.digitize(y, [2, 5])]
    return fastml.RandomForestClassifier(4, random_state=0).train(frame, y), frame, y


def test_importance(marked):
    result = explain.oob_permutation_importance(*marked, random_state=0)
    ax = drawn(plot.permutation_importance, result)
    assert [bar.get_width() for bar in ax.patches] == sorted(result.importances_mean)[::-1]
    assert MARKUP in names(ax.yaxis)


def test_shap_summary(marked):
    result = explain.shap_values(*marked[:2])
    ax = drawn(plot.shap_summary, result, output=MARKUP)
    values = result.values[..., result.output_names.index(MARKUP)]
    first = result.feature_names.index(names(ax.yaxis)[0])
    assert first == abs(values).mean(axis=0).argmax()
    assert sorted(ax.collections[0].get_offsets()[:, 0]) == sorted(values[:, first])
    with pytest.raises(ParameterError, match="output must be one of"):
        plot.shap_summary(result, output="high")


@pytest.mark.parametrize(("name", "top"), [("messy", 5), ("sparse", 2)])
def test_waterfall_ends_at_the_prediction(name, top):
    model, X, _ = cases.trained(name)
    last = drawn(plot.shap_waterfall, explain.shap_values(model, X[:9]), 4, top=top).patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(model.predict(X)[4])


def test_dependence_on_one_feature(marked):
    result = explain.partial_dependence(*marked[:2], MARKUP)
    ax = drawn(plot.partial_dependence, result)
    assert np.array_equal([line.get_ydata() for line in ax.lines], result.average.T)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == result.output_names
    result = explain.partial_dependence(*marked[:2], "city")
    ax = drawn(plot.partial_dependence, result, output="mid")
    expected = dict(zip(result.grid_values[0], result.average[:, 2], strict=True))
    assert dict(zip(names(ax.yaxis), ax.lines[0].get_xdata(), strict=True)) == expected


@pytest.mark.parametrize(
    ("pair", "shape"),
    [(("day", MARKUP), (7, 7)), (("shop", "day"), (24, 7)), (("is_new", "city"), (2, 4))],
)
def test_dependence_on_a_pair(marked, pair, shape):
    result = explain.partial_dependence(*marked[:2], pair, grid_resolution=7)
    cells = drawn(plot.partial_dependence, result).collections[0].get_array()
    assert cells.shape == shape and np.isin(cells, result.average[..., -1]).all()


def test_neighbors(marked):
    model, frame, y = marked
    result = explain.neighbors(model, frame, frame[:3], 6)
    ax = drawn(plot.neighbors, result, 2, names=y)
    assert [bar.get_width() for bar in ax.patches] == result.shares[2].tolist()
    assert names(ax.yaxis) == y[result.indices[2]].tolist()
    with pytest.raises(ParameterError, match=r"what fastml\.explain\.neighbors returns"):
        plot.neighbors(model)


def test_a_waterfall_for_a_new_level():
    model = fastml.DecisionTreeRegressor().train({"city": ["Oslo", "Lima"] * 9}, [0, 1] * 9)
    ax = plot.shap_waterfall(explain.shap_values(model, {"city": ["Pune"]}))
    expected = "a new level" if model.schema_.columns[0].has_other else "missing"
    assert ax.get_yticklabels()[0].get_text() == f"city = {expected}"

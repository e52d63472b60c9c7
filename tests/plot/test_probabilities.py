import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn import metrics

from fastml import plot
from fastml._errors import DataError

NAME = r"_$5 to \frac{ $10"  # matplotlib would hide this from a legend, or fail to parse it


@pytest.fixture
def ax():
    yield (figure := Figure()).add_subplot()
    figure.draw_without_rendering()


def draws(n_rows=20_000):
    random = np.random.default_rng(0)
    chances = random.random(n_rows).round(2)
    return random.random(n_rows) < chances, chances, random.uniform(0.1, 2, n_rows)


def test_the_roc_curve_is_scikit_learns(ax):
    is_member, chances, weights = draws()
    actual = np.where(is_member, NAME, "A")
    assert plot.roc_curve(actual, np.c_[1 - chances, chances], sample_weight=weights, ax=ax) is ax
    expected = metrics.roc_curve(is_member, chances, sample_weight=weights, drop_intermediate=False)
    assert_allclose(ax.lines[0].get_data(), expected[:2])
    assert (
        ax.get_legend().get_texts()[0].get_text()
        == f"{NAME} (AUC {metrics.auc(*expected[:2]):.3f})"
    )


@pytest.mark.parametrize("power", [1, 2])
def test_calibration_shows_how_often_a_probability_comes_true(ax, power):
    is_member, chances, _ = draws()
    plot.calibration_curve(is_member, np.c_[1 - chances**power, chances**power], ax=ax)
    predicted, observed = ax.lines[0].get_data()
    assert len(predicted) == 10
    assert_allclose(observed, predicted ** (1 / power), atol=0.03)


def test_of_many_classes_the_commonest_are_drawn(ax):
    actual = np.arange(30).repeat(np.arange(30))
    plot.calibration_curve(actual, np.eye(30)[actual], classes=range(30), ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(
        map(str, range(20, 30))
    )


@pytest.mark.parametrize("draw", [plot.roc_curve, plot.calibration_curve])
@pytest.mark.parametrize(
    ("actual", "probabilities", "classes", "message"),
    [
        ([0, 1], [0.2, 0.7], None, "rows × classes"),
        ([0, 1], [[2, -1], [0, 1]], None, "from 0 to 1"),
        ([0, 1], np.eye(3)[:2], None, "classes_"),
        ([1, 1], np.eye(2), [0, 1], "of another"),
    ],
)
def test_what_cannot_be_drawn_is_named(draw, actual, probabilities, classes, message):
    with pytest.raises(DataError, match=message):
        draw(actual, probabilities, classes=classes)

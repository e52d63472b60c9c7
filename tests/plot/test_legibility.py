"""Nothing that is drawn hides anything else."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from fastml import LinearRegression, RandomForestRegressor, explain, plot

LONG = "a column with rather a long name"


def new_axes():
    return FigureCanvasAgg(Figure((5.5, 4), layout="constrained")).figure.add_subplot()


def blue_pixels(ax):
    ax.figure.canvas.draw()
    red, _, blue, _ = np.asarray(ax.figure.canvas.buffer_rgba(), int).T
    return (blue > red + 20).sum()


@pytest.mark.parametrize("n_rows", [1500, 30_000])
def test_a_forests_line_leaves_the_data_in_sight(n_rows):
    random = np.random.default_rng(0)
    X = random.uniform(0, 10, (n_rows, 1))
    y = np.sin(X[:, 0]) + random.normal(size=n_rows) / 2
    ax = plot.fitted_line(
        RandomForestRegressor(10, random_state=0).train(X, y), X, y, ax=new_axes()
    )
    with_line = blue_pixels(ax)
    ax.lines[0].remove()
    assert with_line > 0.7 * blue_pixels(ax)
    assert ax.get_legend().get_window_extent().y0 >= ax.bbox.y1 - 1


@pytest.mark.parametrize("scale", [1e-9, 1, 4e5, 1e12])
@pytest.mark.parametrize("name", ["importances", "shap_waterfall", "shap_summary"])
def test_labels_keep_clear_of_the_axes_and_of_each_other(name, scale):
    X = {LONG: np.linspace(-1, 1, 9), "b": np.linspace(-1, 1, 9) ** 2}
    result = explain.shap_values(LinearRegression().train(X, scale * (X[LONG] + X["b"] / 9)), X)
    if name == "importances":
        measure = "fall in covariance with the target, in a random forest"
        ax = plot.importances({LONG: scale, "b": -scale / 3}, measure=measure, ax=new_axes())
    else:
        ax = getattr(plot, name)(result, ax=new_axes())
    ax.figure.canvas.draw()
    low, high = ax.get_xlim()
    ticks = [tick for tick in ax.get_xticklabels() if low <= tick.get_position()[0] <= high]
    texts = [*ticks, *ax.texts, *ax.get_yticklabels(), ax.xaxis.label, ax.xaxis.offsetText]
    boxes = [text.get_window_extent() for text in texts if text.get_text()]
    assert len(ticks) > 1 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(text.get_window_extent().x0 > ax.bbox.x0 for text in ax.texts)
    written = [float(tick.get_text().replace(",", "").replace("−", "-")) for tick in ticks]
    assert written == pytest.approx([tick.get_position()[0] for tick in ticks], abs=scale / 1e9)

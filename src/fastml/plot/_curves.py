"""How the error fell during training."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from fastml._errors import DataError
from fastml._estimator import snapshot
from fastml.plot._canvas import MODEL, Axes, new_axes

_MAX_POINTS = 5000


def cost_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the cost at the start and after each step of gradient descent.

    Parameters
    ----------
    model : a trained linear model whose solver descended, such as `solver="gd"`.
    ax : the axes to draw on; by default, a new figure.
    """
    model = snapshot(model)
    if getattr(model, "loss_history_", None) is None:
        raise DataError('this model has no cost curve; train a linear model with solver="gd"')
    cost = np.asarray(model.loss_history_)
    ax = new_axes(ax)
    steps = np.arange(len(cost))
    if len(cost) > _MAX_POINTS:  # most of the fall is in the first few steps
        steps = np.unique(np.geomspace(1, len(cost), _MAX_POINTS).round().astype(int)) - 1
    _draw(ax, steps, cost[steps])
    if len(cost) > 1000:
        ax.set_xscale("symlog", linthresh=1, linscale=0.4)
        ax.set_xlim(left=-0.2)
    if 0 < 100 * cost.min() < cost.max():
        ax.set_yscale("log")
    ax.set(title="Cost during descent", xlabel="step", ylabel="cost")
    return ax


def oob_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot a forest's out-of-bag error after each tree; more trees help until it is flat.

    Parameters
    ----------
    model : a forest trained with `oob_score=True`.
    ax : the axes to draw on; by default, a new figure.
    """
    model = snapshot(model)
    if getattr(model, "oob_curve_", None) is None:
        raise DataError("this model has no out-of-bag curve; train a forest with oob_score=True")
    ax = new_axes(ax)
    _draw(ax, np.arange(1, len(model.oob_curve_) + 1), model.oob_curve_)
    measure = "share misclassified" if hasattr(model, "classes_") else "mean squared error"
    ax.set(title="Out-of-bag error", xlabel="trees", ylabel=measure)
    return ax


def _draw(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    ax.plot(x, y, color=MODEL, marker="o" if len(x) <= 30 else None, markersize=4)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))

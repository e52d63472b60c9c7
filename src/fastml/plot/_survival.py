"""A survival forest's curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastml._errors import DataError, ParameterError
from fastml._estimator import snapshot
from fastml.forest.survival import RandomSurvivalForest
from fastml.plot._canvas import DATA, Axes, add_legend, label, new_axes

_MAX_TIMES = 1000
_MAX_NAMED = 10  # as many as there are colours


def survival_curves(
    model: Any, X: Any, *, names: Sequence[object] | None = None, ax: Axes | None = None
) -> Axes:
    """Plot each row's chance of lasting beyond each time.

    Parameters
    ----------
    model : a trained `RandomSurvivalForest`.
    X : a few rows. Up to ten get a colour each, and a legend.
    names : a name for each row; by default, its position.
    ax : the axes to draw on; by default, a new figure.
    """
    if not isinstance(model, RandomSurvivalForest):
        raise ParameterError(f"survival_curves needs a survival forest, not {type(model).__name__}")
    model = snapshot(model)
    times = model.timeline.times
    if len(times) > _MAX_TIMES:
        times = np.linspace(times[0], times[-1], _MAX_TIMES)
    curves = model.predict_survival_function(X, times=times)
    names = [f"row {row}" for row in range(len(curves))] if names is None else list(names)
    if len(names) != len(curves):
        raise DataError(f"X has {len(curves):,} rows, but names has {len(names):,}")
    ax, is_named = new_axes(ax), len(curves) <= _MAX_NAMED
    style: dict[str, Any] = {} if is_named else {"color": DATA, "alpha": 0.3, "linewidth": 0.7}
    heights = np.insert(curves, 0, 1, axis=1).T
    lines = ax.plot(np.append(0, times), heights, drawstyle="steps-post", **style)
    if is_named:
        add_legend(ax, lines, map(label, names))
    ax.set(title="Survival", xlabel="time", ylabel="chance of no event yet", ylim=(0, 1.02))
    return ax

"""How a cross-validated linear model changes with its penalty."""

from typing import Any

import numpy as np

from fastml._engine.linear.search import Search, standard_errors
from fastml._errors import DataError
from fastml._estimator import snapshot
from fastml.plot._canvas import DATA, MODEL, Axes, add_legend, label, new_axes

_N_NAMED, _MAX_LINES = 10, 300


def _start(model: Any, ax: Axes | None) -> tuple[Search, np.ndarray, Axes]:
    """Return a snapshot's search, its penalties, and axes on which the chosen one is marked."""
    search = getattr(getattr(model, "fit_", None), "search", None)
    if search is None:
        raise DataError("this model has no path of penalties; train one such as LassoCV")
    ax, grid = new_axes(ax), search.grid[search.chosen[0]]
    if grid.min() > 0:
        ax.set_xscale("log")
    ax.set_xlabel("C" if model.is_classifier else "alpha")
    ax.axvline(search.grid[search.chosen], color=MODEL, linestyle="--", linewidth=1)
    return search, grid, ax


def coefficient_path(model: Any, *, output: int = -1, ax: Axes | None = None) -> Axes:
    """Plot each coefficient against the penalty, naming the largest at the chosen one.

    Parameters
    ----------
    model : a trained `RidgeCV`, `LassoCV`, `ElasticNetCV` or `LogisticRegressionCV`.
    output : the row of `coef_` to show, where it has several.
    ax : the axes to draw on; by default, a new figure.
    """
    model = snapshot(model)
    search, grid, ax = _start(model, ax)
    path = search.path[:, output]
    sizes = np.abs(path).max(axis=0)
    order = np.lexsort([-sizes, -np.abs(path[search.chosen[1]])])
    order = order[sizes[order] > 0][:_MAX_LINES]
    if len(order) > _N_NAMED:
        ax.plot(grid, path[:, order[_N_NAMED:]], color="0.8", linewidth=0.7)
    if len(named := order[:_N_NAMED]):
        lines = ax.plot(grid, path[:, named])
        add_legend(ax, lines, [label(model.coef_names_[at], 28) for at in named])
    ax.set(title="Coefficients by penalty", ylabel="coefficient")
    return ax


def validation_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the held-out error against the penalty, with a band of one standard error.

    Parameters
    ----------
    model : a trained `RidgeCV`, `LassoCV`, `ElasticNetCV` or `LogisticRegressionCV`.
    ax : the axes to draw on; by default, a new figure.
    """
    search, grid, ax = _start(snapshot(model), ax)
    errors = search.errors[search.chosen[0]]
    means, spreads = errors.mean(axis=1), standard_errors(errors)
    ax.fill_between(grid, means - spreads, means + spreads, color=DATA, alpha=0.2, linewidth=0)
    ax.plot(grid, means, color=DATA, marker="o" if len(grid) <= 30 else None, markersize=4)
    ax.set(title="Held-out error by penalty", ylabel=search.measure)
    return ax

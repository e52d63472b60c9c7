"""Which columns matter."""

from collections.abc import Mapping
from typing import Any

from fastml._errors import DataError
from fastml._estimator import snapshot
from fastml._parameters import check_integer
from fastml.plot._canvas import DATA, LITERAL, Axes, label, new_axes, set_names, tick_numbers


def importances(
    source: Any, *, top: int = 15, measure: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the most important columns as bars, the largest first.

    Parameters
    ----------
    source : a trained tree or forest, for its `feature_importances_`; or a mapping from column
        names to importances of any kind.
    top : the most columns to show.
    measure : what the numbers are, for the axis.
    ax : the axes to draw on; by default, a new figure.
    """
    top = check_integer("top", top, 1)
    if not isinstance(source, Mapping):
        source = snapshot(source)
        if not hasattr(source, "feature_importances_"):
            raise DataError(f"{type(source).__name__} has no importances; trees and forests do")
        source = dict(zip(source.schema_.names, source.feature_importances_, strict=True))
        measure = measure or "share of the impurity removed"
    names = sorted(source, key=lambda name: -source[name])[:top]
    ax = new_axes(ax)
    ax.barh(range(len(names)), [source[name] for name in names], height=0.7, color=DATA)
    set_names(ax.yaxis, names)
    ax.set_ylim(max(len(names), 4) - 0.4, -0.6)
    tick_numbers(ax)
    ax.set_xlabel(label(measure or "importance", 60), **LITERAL)
    shown = f": the top {top} of {len(source):,}" if len(source) > top else ""
    ax.set_title(f"Importance{shown}")
    return ax

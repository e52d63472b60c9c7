"""What all plots share: axes, colours, users' text, and clouds of any number of points."""

from collections.abc import Iterable
from typing import Any

import numpy as np

try:
    from matplotlib.axes import Axes
    from matplotlib.colors import LinearSegmentedColormap, LogNorm
except ImportError as error:
    raise ModuleNotFoundError("fastml.plot needs matplotlib: pip install matplotlib") from error

__all__ = ["DATA", "LITERAL", "MODEL", "Axes", "label", "new_axes", "scatter", "set_names"]

DATA, MODEL = "#2a6fad", "#d9480f"
# Users' text is never markup: "$5 to $10" is not a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_MAX_DOTS = 20_000
_DENSITY = LinearSegmentedColormap.from_list("density", ["#a9c9e6", DATA, "#0b2540"])


def new_axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(text: object, limit: int = 48) -> str:
    """Fit text on one line, cutting the middle, since long names often differ at their ends."""
    line = "".join(each if each.isprintable() else " " for each in str(text))
    if len(line) <= limit:
        return line
    return line[: limit // 2] + "…" + line[-((limit - 1) // 2) :]


def set_names(axis: Any, names: Iterable[object], limit: int = 28, **style: Any) -> None:
    """Put a name at each of the positions 0, 1, ... of an axis."""
    labels = [label(name, limit) for name in names]
    axis.set_ticks(range(len(labels)), labels, **LITERAL, **style)


def scatter(ax: Axes, x: np.ndarray, y: np.ndarray, name: str | None = None) -> None:
    """Draw finite points as dots or, when dots would hide each other, as a map of their density."""
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[finite], y[finite]
    if len(x) <= _MAX_DOTS:
        size, alpha = (24, 0.85) if len(x) <= 200 else (10, 0.5) if len(x) <= 3000 else (4, 0.3)
        ax.scatter(x, y, size, DATA, alpha=alpha, linewidths=0, label=name, rasterized=size < 10)
        return
    counts, x_edges, y_edges = np.histogram2d(x, y, bins=(200, 150))
    mesh = ax.pcolormesh(
        x_edges,
        y_edges,
        np.ma.masked_equal(counts.T, 0),
        cmap=_DENSITY,
        norm=LogNorm(1, max(counts.max(), 10)),
        rasterized=True,
    )
    ax.use_sticky_edges = False
    ax.figure.colorbar(mesh, ax=ax, label="rows", aspect=30)

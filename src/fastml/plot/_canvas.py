"""What all plots share: axes, colours, users' text, and clouds of any number of points."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

try:
    from matplotlib.axes import Axes
    from matplotlib.colors import LinearSegmentedColormap, LogNorm
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ModuleNotFoundError("fastml.plot needs matplotlib: pip install matplotlib") from error

__all__ = [
    "BEHIND_DOTS",
    "DATA",
    "LITERAL",
    "MODEL",
    "NEUTRAL",
    "Axes",
    "add_legend",
    "label",
    "new_axes",
    "scatter",
    "set_names",
    "tick_dates",
    "tick_numbers",
]

DATA, MODEL, NEUTRAL = "#2a6fad", "#d9480f", "#9aa0a6"
# Users' text is never markup: "$5 to $10" is not a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
BEHIND_DOTS = 0.75  # a zorder; a map of density, which would hide a line, lies further back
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


def _tick(value: float, _: object = None) -> str:
    # Fewer digits than a float's drop the locator's rounding errors. A year has no comma.
    plain = format(value, "z,.13g" if abs(value) >= 1e4 else "z.13g")
    short = np.format_float_scientific(float(f"{value:.13g}"), trim="-", exp_digits=1)
    short = short.replace("+", "")
    return (plain if len(plain) <= max(9, len(short)) else short).replace("-", "−")


class _RoomyLocator(MaxNLocator):
    """Takes as many ticks as fit side by side; matplotlib's own assumes short numbers."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        room = 4.5 * self.axis.get_tick_space()  # type: ignore[union-attr]  # in digits
        for nbins in range(6, 0, -1):
            self.set_params(nbins=nbins)
            ticks = np.asarray(super().tick_values(vmin, vmax))
            shown = ticks[(ticks >= min(vmin, vmax)) & (ticks <= max(vmin, vmax))]
            step = (ticks[1] - ticks[0]) / abs(vmax - vmin) if vmin != vmax else 1
            if max(map(len, map(_tick, shown)), default=0) + 1 <= room * step:
                break
        return ticks


def tick_numbers(ax: Axes) -> None:
    """Number the x axis in full: a multiplier such as 1e9 at its end would run into its label."""
    ax.xaxis.set_major_locator(_RoomyLocator(steps=[1, 2, 2.5, 5, 10]))
    ax.xaxis.set_major_formatter(_tick)


def tick_dates(axis: Any) -> None:
    axis.axis_date()
    locator = AutoDateLocator(minticks=3, maxticks=7)
    axis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def add_legend(ax: Axes, lines: Sequence[Any], names: Iterable[str], **style: Any) -> None:
    """Name lines with users' text, which matplotlib would drop if it began with _."""
    legend = ax.legend(lines, [""] * len(lines), frameon=False, **style)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL)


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
        zorder=BEHIND_DOTS / 2,
    )
    ax.use_sticky_edges = False
    ax.figure.colorbar(mesh, ax=ax, label="rows", aspect=30)

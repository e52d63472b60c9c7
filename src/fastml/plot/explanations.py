"""A picture of each result of `fastml.explain`."""

from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.dates import date2num

from fastml._errors import ParameterError
from fastml._parameters import check_integer
from fastml.explain import Neighbors, PartialDependence, PermutationImportance, ShapValues
from fastml.explain._shared import dense_columns
from fastml.explain._tables import written_cells
from fastml.plot._canvas import (
    DATA,
    LITERAL,
    MODEL,
    NEUTRAL,
    Axes,
    add_legend,
    label,
    new_axes,
    set_names,
    tick_dates,
    tick_numbers,
)
from fastml.plot._importances import importances

_MAX_SWARM_ROWS = 2000
_MAX_LEVELS = 25
_MAX_LINES = 10
_BESIDE_BAR: dict[str, Any] = {
    "textcoords": "offset points",
    "va": "center",
    "size": "small",
    "bbox": {"color": "white", "pad": 0.5},
}
_LOW_TO_HIGH = LinearSegmentedColormap.from_list("low to high", [DATA, "#8d5a9e", MODEL])


def permutation_importance(
    result: PermutationImportance, *, top: int = 15, ax: Axes | None = None
) -> Axes:
    """Plot the most important columns as bars, with one standard deviation either side.

    Parameters
    ----------
    result : what `fastml.explain.oob_permutation_importance` returns.
    top : the most columns to show.
    ax : the axes to draw on; by default, a new figure.
    """
    _check_result(result, PermutationImportance, "oob_permutation_importance")
    means = result.importances_mean
    by_name = dict(zip(result.feature_names, means, strict=True))
    ax = importances(by_name, top=top, measure=result.measure, ax=ax)
    shown = _largest(means, top)
    deviations = result.importances_std[shown]
    ax.errorbar(means[shown], range(len(shown)), xerr=deviations, fmt="none", ecolor="black")
    return ax


def shap_summary(
    result: ShapValues, *, output: Any = None, top: int = 15, ax: Axes | None = None
) -> Axes:
    """Plot each row's SHAP value as a dot, coloured by the row's rank in that column.

    Unordered categories and gaps are grey. Of many rows, 2,000 are drawn.

    Parameters
    ----------
    result : what `fastml.explain.shap_values` returns.
    output : the class or output to show, as in `result.output_names`; by default, the last.
    top : the most columns to show, by their mean absolute value.
    ax : the axes to draw on; by default, a new figure.
    """
    _check_result(result, ShapValues, "shap_values")
    values, suffix = _choose_output(result.values, result.output_names, output)
    shown = _largest(abs(values).mean(axis=0), top)
    random = np.random.default_rng(0)
    rows = random.permutation(len(values))[:_MAX_SWARM_ROWS]
    columns = dense_columns(result.matrix, shown.tolist())[rows].T
    span = np.ptp(values[rows][:, shown]) or 1.0
    ax = new_axes(ax)
    ax.axvline(0, color=NEUTRAL, linewidth=0.8, zorder=0)
    for line, (position, cells) in enumerate(zip(shown, columns, strict=True)):
        x = values[rows, position]
        _, bins, counts = np.unique(
            np.round(x / span * 80), return_inverse=True, return_counts=True
        )
        y = line + 0.38 * np.sqrt(counts[bins] / counts.max()) * random.uniform(-1, 1, len(x))
        ordered = np.sort(cells[~np.isnan(cells)])
        ranks = ordered.searchsorted(cells) + ordered.searchsorted(cells, "right")
        colours = _LOW_TO_HIGH(ranks / (2 * max(len(ordered), 1)))
        colours[np.isnan(cells) | (result.schema.level_counts[position] > 0)] = (0.6, 0.6, 0.6, 1)
        ax.scatter(x, y, 7 if len(x) > 200 else 18, colours, linewidths=0, rasterized=True)
    _name_lines(ax, [result.feature_names[position] for position in shown])
    bar = ax.figure.colorbar(ScalarMappable(Normalize(), _LOW_TO_HIGH), ax=ax, aspect=35)
    bar.set_ticks([0, 1], labels=["low", "high"])
    bar.set_label("column's value")
    ax.set_xlabel("effect on the prediction")
    ax.set_title(f"SHAP values{suffix}", **LITERAL)
    return ax


def shap_waterfall(
    result: ShapValues, row: int = 0, *, output: Any = None, top: int = 10, ax: Axes | None = None
) -> Axes:
    """Plot how the columns take one row from the base to its prediction, from the top down.

    Parameters
    ----------
    result : what `fastml.explain.shap_values` returns.
    row : the position of the row.
    output : the class or output to show, as in `result.output_names`; by default, the last.
    top : the most columns to show; the others share one bar.
    ax : the axes to draw on; by default, a new figure.
    """
    _check_result(result, ShapValues, "shap_values")
    row = check_integer("row", row, 0, len(result.values) - 1)
    values, suffix = _choose_output(result.values[row], result.output_names, output)
    base = float(_choose_output(np.asarray(result.base), result.output_names, output)[0])
    shown = _largest(abs(values), top)
    cells = dense_columns(result.matrix, shown.tolist())[row]
    names = [_name_cell(result.schema.columns[at], x) for at, x in zip(shown, cells, strict=True)]
    steps = values[shown]
    if n_others := len(values) - len(shown):
        names.append(f"{n_others:,} more")
        steps = np.append(steps, np.delete(values, shown).sum())
    ends = base + steps.cumsum()
    ax = new_axes(ax)
    colours = [MODEL if step > 0 else DATA for step in steps]
    ax.barh(range(len(steps)), steps, 0.7, ends - steps, color=colours)
    # Always to the right of the bar, where there is no axis to run into.
    for line, (step, right) in enumerate(zip(steps, np.maximum(ends, ends - steps), strict=True)):
        text = ("+" if step > 0 else "") + _number(step, 3)
        ax.annotate(text, (right, line), (3, 0), **_BESIDE_BAR)
    ax.axvline(base, color=NEUTRAL, linewidth=0.8, zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.05)
    _name_lines(ax, names, 44)
    ax.set_xlabel(f"from a base of {_number(base)} to {_number(ends[-1])}")
    ax.set_title(f"Row {row}{suffix}", **LITERAL)
    return ax


def partial_dependence(
    result: PartialDependence, *, output: Any = None, ax: Axes | None = None
) -> Axes:
    """Plot the mean prediction against one feature, or as a map over two.

    Levels are drawn in their declared order, or else by their means. Of many levels,
    those with the lowest and the highest means are shown.

    Parameters
    ----------
    result : what `fastml.explain.partial_dependence` returns.
    output : the class or output to show, as in `result.output_names`. By default, one feature shows
        them all if there are three to ten, and otherwise the last is shown.
    ax : the axes to draw on; by default, a new figure.
    """
    _check_result(result, PartialDependence, "partial_dependence")
    names, is_pair = result.output_names or [], len(result.grid_values) == 2
    if output is None and not is_pair and 2 < len(names) <= _MAX_LINES:
        means, suffix = result.average, ""
    else:
        means, suffix = _choose_output(result.average, result.output_names, output)
    ax = new_axes(ax)
    tick_numbers(ax)
    # Levels are easier to read down the side.
    axes = [ax.yaxis, ax.xaxis] if result.is_category[0] else [ax.xaxis, ax.yaxis]
    places = []
    for at in range(len(result.grid_values)):
        levels = np.moveaxis(means, at, 0).reshape(means.shape[at], -1)
        heights = levels.mean(axis=1) if is_pair else levels[:, -1]
        kept, spots = _lay_out_axis(axes[at], result, at, heights)
        means = means.take(kept, axis=at)
        places.append(spots)

    if is_pair:
        x, y = places[::-1] if result.is_category[0] else places
        mesh = ax.pcolormesh(_edges(x), _edges(y), means if result.is_category[0] else means.T)
        mesh.set_rasterized(True)
        ax.figure.colorbar(mesh, ax=ax, label="mean prediction", aspect=30)
    else:
        if result.is_category[0]:
            lines = ax.plot(means, places[0], "o")
            ax.grid(axis="y", linewidth=0.4)
            ax.set_ylim(-0.6, len(means) - 0.4)
        else:
            lines = ax.plot(places[0], means, marker="o" if len(means) <= 30 else None)
        axes[1].set_label_text("mean prediction")
        if len(lines) == 1:
            lines[0].set_color(MODEL)
        else:
            add_legend(ax, lines, [label(name, 24) for name in names])
    ax.set_title(f"Partial dependence{suffix}", **LITERAL)
    return ax


def neighbors(
    result: Neighbors, row: int = 0, *, names: Any = None, top: int = 20, ax: Axes | None = None
) -> Axes:
    """Plot how often one row shares a leaf with each of its neighbours.

    Parameters
    ----------
    result : what `fastml.explain.neighbors` returns.
    row : the position of the row in X.
    names : a name for each row of `X_train`, such as its index; by default, its position.
    top : the most neighbours to show.
    ax : the axes to draw on; by default, a new figure.
    """
    _check_result(result, Neighbors, "neighbors")
    row = check_integer("row", row, 0, len(result.indices) - 1)
    indices = result.indices[row, : check_integer("top", top, 1)]
    if names is not None and (np.ndim(names) != 1 or len(names) <= result.indices.max()):
        raise ParameterError("names must have one entry for each row of X_train")
    ax = new_axes(ax)
    ax.barh(range(len(indices)), result.shares[row, : len(indices)], height=0.7, color=DATA)
    _name_lines(
        ax, [f"row {at}" for at in indices] if names is None else np.asarray(names)[indices]
    )
    ax.set(xlabel="share of the trees with both in one leaf", title=f"Neighbours of row {row}")
    return ax


def _check_result(result: Any, kind: type, source: str) -> None:
    if not isinstance(result, kind):
        raise ParameterError(
            f"result must be what fastml.explain.{source} returns, not {type(result).__name__}"
        )


def _largest(sizes: np.ndarray, top: int) -> np.ndarray:
    return np.argsort(-sizes, kind="stable")[: check_integer("top", top, 1)]


def _choose_output(
    values: np.ndarray, names: list[str] | None, output: Any
) -> tuple[np.ndarray, str]:
    """Return one entry of the last axis, if that holds outputs, and the words for a title."""
    if names is None:
        if output is not None:
            raise ParameterError("this result has only one output, so output must be None")
        return values, ""
    for name in [names[-1]] if output is None else [str(output), f"output {output}"]:
        if name in names:
            return values[..., names.index(name)], f" for {label(name, 24)}"
    raise ParameterError(f"output must be one of {label(names, 200)}, not {output!r}")


def _name_lines(ax: Axes, names: Any, limit: int = 28) -> None:
    set_names(ax.yaxis, names, limit)
    ax.set_ylim(max(len(names), 4) - 0.4, -0.6)
    tick_numbers(ax)


def _number(value: float, digits: int = 4) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"


def _name_cell(column: Any, cell: float) -> str:
    (value,) = written_cells(column, np.array([cell]))
    if isinstance(value, float) and not value.is_integer():
        value = _number(value)
    elif isinstance(value, float):
        value = f"{value:.12g}"
    return f"{label(column.name, 22)} = {label(value, 19)}"


def _lay_out_axis(
    axis: Any, result: PartialDependence, at: int, heights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Label an axis for one feature; return which of its values to draw, and where."""
    grid, name = result.grid_values[at], label(result.feature_names[at], 40)
    if result.is_category[at]:
        kept = heights.argsort(kind="stable")
        if len(kept) > _MAX_LEVELS:
            kept = np.r_[kept[: _MAX_LEVELS // 2], kept[-(_MAX_LEVELS // 2) :]]
            name = f"{label(name, 24)} ({len(kept)} of {len(grid):,} levels)"
        if result.is_ordered[at]:
            kept.sort()
        slant = {"rotation": 45, "ha": "right"} if axis.axis_name == "x" else {}
        set_names(axis, grid[kept], 20, **slant)
        axis.set_label_text(name, **LITERAL)
        return kept, np.arange(len(kept))
    if grid.dtype.kind == "M":
        spots = date2num(grid)
        tick_dates(axis)
    elif grid.dtype.kind == "m":
        spots, name = grid / np.timedelta64(1, "s"), f"{name} (seconds)"
    else:
        spots = grid.astype(np.float64)
    axis.set_label_text(name, **LITERAL)
    kept = spots.argsort()
    kept = kept[np.isfinite(spots[kept])]
    if not len(kept):
        raise ParameterError(f"the grid of {name} has no finite value to draw")
    return kept, spots[kept]


def _edges(centres: np.ndarray) -> np.ndarray:
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    middles = centres[:-1] + np.diff(centres) / 2
    return np.r_[2 * centres[0] - middles[0], middles, 2 * centres[-1] - middles[-1]]

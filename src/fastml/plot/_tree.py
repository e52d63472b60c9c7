"""A diagram of the top of a decision tree, growing from left to right so that names have room."""

from typing import Any

import numpy as np

from fastml._errors import DataError
from fastml._estimator import snapshot
from fastml._parameters import check_integer
from fastml.plot._canvas import LITERAL, Axes, label, new_axes

MAX_DEPTH = 6
_CLASS_COLORS = ["#cfe2f3", "#fde0c5", "#d5ecd0", "#f6d0d0", "#e2d8f0", "#fff2b8", "#cdeeee"]


def tree(model: Any, *, max_depth: int = 3, ax: Axes | None = None) -> Axes:
    """Draw a tree. Each box has the condition that leads to it, its prediction and its rows.

    A dashed box has more splits below it.

    Parameters
    ----------
    model : a trained decision tree, such as one of a forest's `estimators_`; or a selection forest
        classifier, for its chosen tree.
    max_depth : the levels of splits to draw, at most 6.
    ax : the axes to draw on; by default, a new figure of a size that suits the tree.
    """
    max_depth = check_integer("max_depth", max_depth, 1, MAX_DEPTH)
    model = snapshot(model)
    model = getattr(model, "selected_tree_", model)
    if not hasattr(model, "tree_"):
        raise DataError("a diagram needs one tree; for a forest, pass one of its estimators_")
    nodes = model.tree_
    left, right, values = nodes.children_left, nodes.children_right, nodes.value
    sizes = nodes.weighted_n_node_samples
    boxes: list[tuple[int, list[str], int, float]] = []
    links: list[tuple[int, float, float]] = []
    tips: list[int] = []

    def place(node: int, condition: list[str], depth: int) -> float:
        """Put each tip on a row of its own, and each parent between its children."""
        if depth == max_depth or left[node] < 0:
            row = float(len(tips))
            tips.append(node)
        else:
            name = names[nodes.feature[node]]
            branches = zip((left[node], right[node]), nodes.describe(node), strict=True)
            rows = [place(child, _condition(name, text), depth + 1) for child, text in branches]
            row = sum(rows) / 2
            links.extend((depth, row, child_row) for child_row in rows)
        outcome, color = _outcome(model, values[node])
        count = f"{sizes[node]:,.0f} row" + "s" * int(sizes[node] != 1)
        boxes.append((node, [*condition, f"{outcome}, {count}"], depth, row))
        colors[node] = color
        return row

    names = model.schema_.names
    colors: dict[int, str] = {}
    place(0, ["all rows"], 0)
    n_levels = max(depth for _, _, depth, _ in boxes) + 1
    ax = new_axes(ax, (2.9 * n_levels, 0.65 * len(tips) + 0.8))
    ax.set(xlim=(-0.5, n_levels - 0.5), ylim=(len(tips) - 0.5, -0.5))
    ax.set_axis_off()
    for depth, row, child_row in links:
        xs = [depth, depth + 0.5, depth + 0.5, depth + 1]
        ax.plot(xs, [row, row, child_row, child_row], color="0.6", linewidth=1)

    # Text is sized in points, so work out how much of it the axes have room for.
    width, height = np.array(ax.get_window_extent().size) * 72 / ax.figure.dpi
    longest = max(len(line) for _, lines, _, _ in boxes for line in lines)
    font_size = np.clip(min(height / len(tips) / 4.4, width / n_levels / longest / 0.6), 1, 9)
    for node, lines, depth, row in boxes:
        dashes = "--" if depth == max_depth and left[node] >= 0 else "-"
        ax.text(
            depth,
            row,
            "\n".join(lines),
            ha="center",
            va="center",
            size=font_size,
            bbox={"boxstyle": "round", "fc": colors[node], "ec": "0.4", "ls": dashes},
            **LITERAL,
        )
    return ax


def _condition(name: str, text: str) -> list[str]:
    """Put the name on a line of its own, so that shortening it never cuts into a threshold."""
    return [label(name, 32), label(text.removeprefix(name).strip(), 44)]


def _outcome(model: Any, value: np.ndarray) -> tuple[str, str]:
    """Return a node's prediction for the first output, and a colour for it."""
    if not hasattr(model, "classes_"):
        mean = value[0, 0]
        return (f"{mean:,.0f}" if 1e4 <= abs(mean) < 1e12 else f"{mean:.4g}"), _CLASS_COLORS[0]
    classes = model.classes_[0] if isinstance(model.classes_, list) else model.classes_
    best = int(value[0].argmax())
    name = label(classes[best], 18)
    return f"{name} {value[0, best] / value[0].sum():.0%}", _CLASS_COLORS[best % len(_CLASS_COLORS)]

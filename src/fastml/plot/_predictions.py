"""Predictions beside the truth."""

from typing import Any

import numpy as np
from matplotlib.dates import date2num

from fastml._data import read_labels, read_targets
from fastml._errors import DataError
from fastml._estimator import read_rows, snapshot
from fastml.plot._canvas import (
    BEHIND_DOTS,
    LITERAL,
    MODEL,
    Axes,
    label,
    new_axes,
    scatter,
    set_names,
    tick_dates,
    tick_numbers,
)

_MAX_CLASSES = 25
_MAX_CLASSES_WITH_COUNTS = 12
_JAGGED = 20  # times that a line's rises and falls cover its range
_JAGGED_POINTS = 250


def fitted_line(
    model: Any, X: Any, y: Any, *, target: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the data, and the predictions of a regressor that has one feature.

    Parameters
    ----------
    model : a regressor trained on one column of numbers or dates.
    X, y : the rows to draw.
    target : the name of `y`; by default, its own name if it has one.
    ax : the axes to draw on; by default, a new figure.
    """
    model = snapshot(model)
    matrix = read_rows(model, X)
    column = model.schema_.columns[0]
    if (
        hasattr(model, "classes_")
        or matrix.shape[1] > 1
        or column.kind not in ("number", "datetime")
    ):
        raise DataError(
            "a fitted line needs a regressor with one feature, a number or a date; "
            "use predicted_against_actual for other models"
        )
    dense = matrix.toarray() if hasattr(matrix, "toarray") else matrix
    x = dense[:, 0].astype(np.float64)
    actual = _numbers(y, len(x))
    # The line passes through the data's own rows, so that no column has to be made up.
    finite = np.flatnonzero(np.isfinite(x))
    order = finite[np.argsort(x[finite])]
    along = order[np.unique(np.linspace(0, len(order) - 1, min(len(order), 2000)).astype(int))]
    predicted = _numbers(model.predict(X), len(x))
    ax = new_axes(ax)
    if column.kind == "datetime":
        x = date2num(np.datetime64(0, "s")) + (x + column.origin) / 86400
        tick_dates(ax.xaxis)
    else:
        x = x + float(column.origin)
        tick_numbers(ax)
    scatter(ax, x, actual, "data")
    # A forest's line swings from row to row, and at full width would paint over the data.
    width = 2.0
    if len(along) and abs(np.diff(predicted[along])).sum() > _JAGGED * np.ptp(predicted[along]):
        along, width = along[:: 1 + len(along) // _JAGGED_POINTS], 0.6
    ax.plot(
        x[along], predicted[along], color=MODEL, linewidth=width, label="model", zorder=BEHIND_DOTS
    )
    # Above the axes, since data may fill every corner.
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, borderaxespad=0)
    ax.set_xlabel(label(column.name), **LITERAL)
    ax.set_ylabel(label(_name(y, target) or "y", 40), **LITERAL)
    ax.set_title("Data and fitted line", pad=22)
    return ax


def predicted_against_actual(
    actual: Any, predicted: Any, *, target: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a regressor's predictions against the true values; perfect ones lie on the diagonal.

    Parameters
    ----------
    actual, predicted : a number for each row. Rows whose prediction is NaN are left out.
    target : the name of what is predicted; by default, the name of `actual` if it has one.
    ax : the axes to draw on; by default, a new figure.
    """
    estimates = np.asarray(predicted, dtype=np.float64).squeeze()
    if estimates.ndim > 1:
        raise DataError("plot one output at a time")
    truth = _numbers(actual, estimates.size)
    ax = new_axes(ax)
    scatter(ax, truth, estimates.reshape(-1))
    ends = [truth.min(), truth.max()]
    ax.plot(ends, ends, color=MODEL, linewidth=1.2, linestyle="--")
    name = label(_name(actual, target), 32)
    ax.set_xlabel(f"actual {name}".strip(), **LITERAL)
    ax.set_ylabel(f"predicted {name}".strip(), **LITERAL)
    tick_numbers(ax)
    ax.locator_params(axis="y", nbins=6)
    ax.set_title("Predicted against actual")
    return ax


def confusion_matrix(
    actual: Any, predicted: Any, *, counts: Any = None, ax: Axes | None = None
) -> Axes:
    """Plot how often each class is taken for each other, shaded by its share of the true class.

    Beyond 25 classes, the rarest are merged into one.

    Parameters
    ----------
    actual, predicted : a class for each row.
    counts : how many rows each pair stands for; by default, one.
    ax : the axes to draw on; by default, a new figure.
    """
    (true_classes, *more), true_codes = read_labels(actual, len(predicted))
    (given_classes, *_), given_codes = read_labels(predicted, len(predicted))
    if more:
        raise DataError("plot one output at a time")
    classes = list(dict.fromkeys([*true_classes.tolist(), *given_classes.tolist()]))
    positions = {name: position for position, name in enumerate(classes)}
    rows = true_codes[:, 0]
    columns = np.array([positions[name] for name in given_classes.tolist()])[given_codes[:, 0]]
    weights = np.ones(len(rows)) if counts is None else _numbers(counts, len(rows))
    if len(classes) > _MAX_CLASSES:
        sizes = np.bincount(rows, weights, len(classes))
        kept = np.sort(np.argsort(-sizes, kind="stable")[: _MAX_CLASSES - 1])
        merged = np.full(len(classes), len(kept))
        merged[kept] = np.arange(len(kept))
        rows, columns = merged[rows], merged[columns]
        classes = [*(classes[i] for i in kept), f"({len(classes) - len(kept):,} others)"]
    size = len(classes)
    table = np.bincount(rows * size + columns, weights, size * size).reshape(size, size)
    shares = table / np.maximum(table.sum(axis=1, keepdims=True), 1)

    ax = new_axes(ax)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    font_size = 10 if size <= 6 else 7
    if size <= _MAX_CLASSES_WITH_COUNTS:
        for (row, column), count in np.ndenumerate(table):
            color = "white" if shares[row, column] > 0.55 else "black"
            ax.text(
                column, row, f"{count:,.0f}", ha="center", va="center", color=color, size=font_size
            )
    is_crowded = size * max(len(label(name, 20)) for name in classes) > 40
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    set_names(ax.xaxis, classes, 20, size=font_size, **slant)
    set_names(ax.yaxis, classes, 20, size=font_size)
    ax.set(title="Confusion matrix", xlabel="predicted", ylabel="actual")
    return ax


def _numbers(values: Any, n_rows: int) -> np.ndarray:
    numbers = read_targets(values, n_rows)
    if numbers.size != n_rows:
        raise DataError("plot one output at a time")
    return numbers.reshape(-1)


def _name(values: Any, given: str | None) -> object:
    return given or getattr(values, "name", None) or ""

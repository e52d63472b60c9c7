"""How good a classifier's probabilities are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastml._data import read_labels, read_weights
from fastml._errors import DataError
from fastml._parameters import check_integer
from fastml._scores import roc_points
from fastml.plot._canvas import MODEL, NEUTRAL, Axes, add_legend, label, new_axes

_MAX_CURVES = 10  # as many as there are colours
_ROWS_PER_BIN = 20  # at least, by default


def roc_curve(
    actual: Any,
    probabilities: Any,
    *,
    classes: Sequence[Any] | None = None,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the share of a class that is found against the false alarms, as the threshold falls.

    Of two classes, the second is drawn. Of more, each of the ten commonest is, against the rest.

    Parameters
    ----------
    actual : a class for each row.
    probabilities : what `predict_proba` returns for those rows.
    classes : the model's `classes_`; by default, the sorted classes of `actual`.
    sample_weight : how much each row counts.
    ax : the axes to draw on; by default, a new figure.
    """
    curves, weights = _read(actual, probabilities, classes, sample_weight)
    ax, names = new_axes(ax), []
    for name, is_member, chances in curves:
        false_alarms, found = roc_points(is_member, chances, weights)
        ax.plot(false_alarms, found)
        names.append(f"{name} (AUC {np.trapezoid(found, false_alarms):.3f})")
    _finish(ax, names, "lower right", 1)
    ax.set(title="ROC curve", xlabel="share of other rows flagged", ylabel="share of class found")
    return ax


def calibration_curve(
    actual: Any,
    probabilities: Any,
    *,
    classes: Sequence[Any] | None = None,
    sample_weight: Any = None,
    n_bins: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot how often a class occurs against its probability; true ones lie on the diagonal.

    Each point stands for about as many rows. The classes are drawn as in `roc_curve`.

    Parameters
    ----------
    actual, probabilities, classes, sample_weight : as in `roc_curve`.
    n_bins : the most points on a curve; by default 10, or fewer with under 200 rows.
    ax : the axes to draw on; by default, a new figure.
    """
    curves, weights = _read(actual, probabilities, classes, sample_weight)
    if n_bins is None:
        n_bins = min(10, max(2, len(weights) // _ROWS_PER_BIN))
    cuts = np.linspace(0, 1, check_integer("n_bins", n_bins, 1, 10_000) + 1)[1:-1]
    ax, top = new_axes(ax), 0.0
    for _, is_member, chances in curves:
        bins = np.quantile(chances, cuts).searchsorted(chances)
        totals = np.bincount(bins, weights)
        predicted, observed = (
            np.bincount(bins, weights * each)[totals > 0] / totals[totals > 0]
            for each in (chances, is_member)
        )
        ax.plot(predicted, observed, marker="o", markersize=4)
        top = max(top, predicted.max(), observed.max())
    # A rare class would otherwise huddle in a corner.
    _finish(ax, [name for name, _, _ in curves], "best", min(1, 1.1 * top))
    ax.set(title="Calibration", xlabel="predicted probability", ylabel="observed share")
    return ax


def _read(
    actual: Any, probabilities: Any, classes: Sequence[Any] | None, sample_weight: Any
) -> tuple[list[tuple[str, np.ndarray, np.ndarray]], np.ndarray]:
    """Return the name, members and probabilities of each class to draw, and the rows' weights."""
    chances = np.asarray(probabilities, np.float64)
    if chances.ndim != 2 or not ((chances >= 0) & (chances <= 1 + 1e-9)).all():
        raise DataError("probabilities must be rows × classes numbers from 0 to 1")
    (labels, *more), codes = read_labels(actual, len(chances))
    if more:
        raise DataError("plot one output at a time")
    names = list(labels if classes is None else classes)
    if len(names) != chances.shape[1]:
        raise DataError(
            f"probabilities has {chances.shape[1]} columns for {len(names)} classes; "
            "pass the model's classes_ as classes"
        )
    weights = read_weights(sample_weight, len(chances))
    weights = np.ones(len(chances)) if weights is None else weights / weights.max()
    places = {name: at for at, name in enumerate(names)}
    columns = np.array([places.get(name, len(names)) for name in labels])[codes[:, 0]]
    sizes = np.bincount(columns, weights, len(names) + 1)
    commonest = [1] if len(names) == 2 else np.argsort(-sizes[:-1], kind="stable")[:_MAX_CURVES]
    drawn = [at for at in sorted(commonest) if sizes[at]]
    if not drawn or np.count_nonzero(sizes) < 2:
        raise DataError("actual must have rows both of a class to draw and of another")
    return [(label(names[at], 24), columns == at, chances[:, at]) for at in drawn], weights


def _finish(ax: Axes, names: list[str], place: Any, top: float) -> None:
    """Name the curves that were drawn last, and add the diagonal."""
    lines = list(ax.lines)[-len(names) :]
    if len(ax.lines) == 1:
        lines[0].set_color(MODEL)
    ax.plot([0, top], [0, top], color=NEUTRAL, linestyle="--", linewidth=1, zorder=0)
    add_legend(ax, lines, names, loc=place)

"""Choose the plots that suit a model, and save them as one picture."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from fastml._atomic import atomic_write
from fastml._errors import ParameterError
from fastml.cli.console import Report, need
from fastml.cli.model import Model, as_list, classes_of, single_tree, take, target_name
from fastml.cli.rows import Examples
from fastml.cli.scores import Sample

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
_PANEL_INCHES = (6.0, 4.5)


def check_picture(path: str | None) -> None:
    """Fail now, rather than after training, if the picture could not be drawn."""
    if path is None:
        return
    if _format(path) not in _FORMATS:
        raise ParameterError(
            f"--plot needs a file name that ends in .png, .svg or .pdf, not {path}"
        )
    need("matplotlib", "--plot")


def _format(path: str) -> str:
    return Path(path).suffix[1:].lower()


@contextmanager
def saving_picture(
    path: str | None,
    model: Model,
    report: Report,
    scored: Sample | None,
    *,
    about_model: bool = True,
    depth: int = 3,
) -> Iterator[None]:
    """Draw the picture on entry; it replaces the file at `path` only if the body succeeds."""
    if path is None:
        yield
        return
    from matplotlib.figure import Figure

    from fastml import plot
    from fastml.plot._tree import MAX_DEPTH

    panels = _score_panels(model, report, scored.rows()) if scored else []
    tree = single_tree(model) if about_model else None
    if about_model:
        panels += _model_panels(model, report)
    if not panels and tree is None:
        raise ParameterError("this model has no picture without data; try fastml evaluate --plot")
    is_square = len(panels) == 4 or (tree is not None and len(panels) < 3)
    n_columns = 2 if is_square else min(len(panels), 3)
    width, height = _PANEL_INCHES
    heights = [height] * -(-len(panels) // n_columns)
    if tree is not None:
        depth = max(1, min(depth, tree.tree_.max_depth, MAX_DEPTH))
        width *= max(1, (depth + 1) / 4)
        heights.append(max(height, 0.6 * min(2**depth, tree.get_n_leaves())))
    figure = Figure((width * n_columns, sum(heights)), dpi=120)
    figure.set_layout_engine("constrained", w_pad=0.12, h_pad=0.12)
    grid = figure.add_gridspec(len(heights), n_columns, height_ratios=heights)
    for index, draw in enumerate(panels):
        draw(ax=figure.add_subplot(grid[index]))
    if tree is not None:
        plot.tree(tree, max_depth=depth, ax=figure.add_subplot(grid[-1, :]))
    with atomic_write(path) as file:
        figure.savefig(file, format=_format(path))
        yield


def _score_panels(model: Model, report: Report, rows: Examples) -> list[Callable[..., object]]:
    from fastml import plot

    score, target = report["score"], report["target"] or target_name(model)
    title = f"{score['measured_on'].capitalize()} rows"
    if "concordance" in score:
        order = model.predict(rows.X).argsort()
        chosen = take(rows.X, order[(np.array([0.1, 0.5, 0.9]) * len(order)).astype(int)])
        names = [f"{word} percentile of risk" for word in ("10th", "50th", "90th")]
        return [partial(plot.survival_curves, model, chosen, names=names)]
    if "confusion" in score:
        # A class that the model never saw is text, even among numbers.
        as_label = str if any(isinstance(label, str) for label in score["confusion"]) else int
        cells = [
            (as_label(actual), as_label(predicted), count)
            for actual, row in score["confusion"].items()
            for predicted, count in row.items()
        ]
        actual, predicted, counts = (
            np.array(part, dtype=object) for part in zip(*cells, strict=True)
        )
        panels: list[Callable[..., object]] = [
            lambda ax: plot.confusion_matrix(actual, predicted, counts=counts, ax=ax).set_title(
                title
            )
        ]
        if score["auc"] is not None:
            given = (np.array(list(map(str, as_list(rows.y) or ())), object), rows.predicted)
            names = list(map(str, classes_of(model) or ()))
            panels += [
                partial(draw, *given, classes=names, sample_weight=rows.weights)
                for draw in (plot.roc_curve, plot.calibration_curve)
            ]
        return panels
    panels = []
    if [column.kind for column in model.schema_.columns] in (["number"], ["datetime"]):
        panels.append(partial(plot.fitted_line, model, rows.X, rows.y, target=target))
    panels.append(
        lambda ax: plot.predicted_against_actual(
            rows.y, rows.predicted, target=target, ax=ax
        ).set_title(title)
    )
    return panels


def _model_panels(model: Model, report: Report) -> list[Callable[..., object]]:
    from fastml import plot

    panels: list[Callable[..., object]] = []
    if getattr(model, "loss_history_", None) is not None:
        panels.append(partial(plot.cost_curve, model))
    if getattr(model, "oob_curve_", None) is not None:
        panels.append(partial(plot.oob_curve, model))
    if len(report.get("importances", ())) > 1:
        panels.append(
            partial(plot.importances, report["importances"], measure=report["importance_measure"])
        )
    return panels

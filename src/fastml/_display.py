"""How models and results show in a notebook, and as text. Users' text is never markup."""

from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from fastml._text import aligned, printable

ROWS_SHOWN = 20
_MAX_LETTERS = 60
_LEVELS_SHOWN = 5
# Text takes the notebook's own colour, and the rest is translucent, so both themes suit it.
_CELL = "padding: 2px 10px; border-bottom: 1px solid #8884; text-align: {}"
_BAR = "height: 0.8em; margin-left: {:.1f}px; width: {:.1f}px; background: {}"
_BAR_PIXELS, _ABOVE, _BELOW = 120, "#3b82c4", "#e8590c"


class Table(NamedTuple):
    """The first rows of a table of `n_rows`. Floats are figures; other cells show as text."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    n_rows: int = 0
    bars: Sequence[float] = ()  # a length for each row, drawn beside it

    def remarks(self) -> list[str]:
        return [f"and {more:,} more"] if (more := self.n_rows - len(self.rows)) > 0 else []


def html_text(text: object) -> str:
    """Return HTML that shows this text as it is."""
    # Notebooks typeset what lies between $ and $, or \( and \), in one element.
    return escape(printable(text)).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def as_text(title: str, table: Table) -> str:
    """Lay out a table for a terminal."""
    cells = [list(map(_cell, row)) for row in [table.header, *table.rows]]
    return "\n".join([printable(title), *aligned(cells, numeric=True), *table.remarks()])


def as_html(title: str, *tables: Table) -> str:
    """Lay out tables side by side under a title."""
    parts = "".join(f"<div>{_table_html(table)}</div>" for table in tables)
    return (
        f'<div><p style="margin: 0.4em 0"><strong>{html_text(title)}</strong></p>'
        f'<div style="display: flex; flex-wrap: wrap; gap: 0.6em 2em">{parts}</div></div>'
    )


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 1e3 <= abs(float(value)) < 1e12 else f"{value:z.4g}"
    text = str(value)
    return text if len(text) <= _MAX_LETTERS else text[: _MAX_LETTERS - 1] + "…"


def _table_html(table: Table) -> str:
    sides = [
        "right" if at and isinstance(cell, float | np.floating) else "left"
        for at, cell in enumerate(table.rows[0])
    ]

    def line(tag: str, cells: Sequence[object], end: str = "") -> str:
        parts = (
            f'<{tag} style="{_CELL.format(side)}">{html_text(_cell(cell))}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(parts)}{end}</tr>"

    bars = _bars_html(table.bars) or [""] * len(table.rows)
    body = "".join(line("td", row, bar) for row, bar in zip(table.rows, bars, strict=True))
    return (
        '<table style="border-collapse: collapse; margin: 0; table-layout: auto">'
        f"<thead>{line('th', table.header)}</thead><tbody>{body}</tbody></table>"
        + "".join(f'<p style="margin: 2px 10px">{remark}</p>' for remark in table.remarks())
    )


def _bars_html(lengths: Sequence[float]) -> list[str]:
    ends = np.where(np.isfinite(lengths), lengths, 0)
    ends = ends / (abs(ends).max(initial=0) or 1)
    low, high = ends.min(initial=0), ends.max(initial=0)
    unit = _BAR_PIXELS / (high - low or 1)
    styles = (
        _BAR.format(unit * (min(end, 0) - low), unit * abs(end), _BELOW if end < 0 else _ABOVE)
        for end in ends
    )
    return [f'<td style="padding: 2px 10px"><div style="{style}"></div></td>' for style in styles]


def known_scores(model: Any) -> dict[str, float]:
    """Return a trained model's scores, each under a name that says which rows it is of."""
    noted = getattr(model, "notes_", {}).get("scores")  # by the command
    if isinstance(noted, dict) and {type(value) for value in noted.values()} == {float}:
        return noted
    measure = "accuracy" if model.is_classifier else "R²"
    measure = "concordance" if hasattr(model, "unique_times_") else measure
    own = "score" if callable(getattr(model, "oob_score", None)) else measure
    names = {
        "oob_score_": f"Out-of-bag {own}",
        "validation_score_": f"Estimated {measure} on new rows",
        "training_score_": f"Training {measure}",
    }
    scores = {name: getattr(model, attribute, None) for attribute, name in names.items()}
    return {name: float(score) for name, score in scores.items() if score is not None}


def estimator_html(model: Any, defaults: dict[str, Any]) -> str:
    """Show an estimator's parameters and, once it is trained, its size, score and columns."""
    changed: list[tuple[str, str]] = []
    others: list[tuple[str, str]] = []
    for name, value in sorted(model.get_params().items()):
        is_default = repr(value) == repr(defaults.get(name))
        (others if is_default else changed).append((name, repr(value)))
    title, tables = type(model).__name__, [Table(["Parameter", "Value"], changed)] * bool(changed)
    if model.__sklearn_is_fitted__():
        columns = model.schema_.columns[:ROWS_SHOWN]
        described = [(each.name, each.kind, _listed(each.levels)) for each in columns]
        tables.insert(0, Table(["Trained", ""], _facts(model)))
        tables.append(Table(["Column", "Type", "Levels"], described, model.n_features_in_))
    else:
        title += " (not trained)"
    shown = as_html(title, *tables)
    if others:
        shown += (
            '<details style="margin: 0.4em 0"><summary>Parameters left at their defaults</summary>'
            f"{_table_html(Table(['Parameter', 'Value'], others))}</details>"
        )
    return shown


def _facts(model: Any) -> list[tuple[str, str]]:
    facts = [("Columns", f"{model.n_features_in_:,}")]
    if isinstance(classes := getattr(model, "classes_", None), np.ndarray):
        facts.append(("Classes", _listed(classes)))
    if hasattr(model, "coef_"):
        sizes = f"{np.size(model.coef_):,} ({np.count_nonzero(model.coef_):,} not zero)"
        facts.append(("Coefficients", sizes))
    elif ensemble := getattr(getattr(model, "staged_forest", model), "ensemble", None):
        facts.append(("Trees", f"{len(ensemble.trees):,}"))
        facts.append(("Leaves", f"{sum(tree.n_leaves for tree in ensemble.trees):,}"))
    scores = [(name, f"{value:.4f}") for name, value in known_scores(model).items()]
    return facts + (scores or [("Score", "not measured in training")])


def _listed(levels: np.ndarray | None) -> str:
    if levels is None:
        return ""
    names = ", ".join(map(str, levels[:_LEVELS_SHOWN]))
    return names if len(levels) <= _LEVELS_SHOWN else f"{len(levels):,}: {names}, …"

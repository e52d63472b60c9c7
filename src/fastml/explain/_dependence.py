"""Partial dependence: the mean prediction when every row is given the same value of a feature."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml import _costs
from fastml._data import Column, Matrix, Schema, read_weights
from fastml._dispatch import core
from fastml._display import ROWS_SHOWN, Table
from fastml._engine.trees.averaging import view_rows
from fastml._engine.trees.ensemble import Ensemble
from fastml._errors import DataError, ParameterError
from fastml._estimator import read_rows
from fastml._parameters import check_integer, check_real
from fastml._threads import row_blocks
from fastml.explain._linear import linear_dependence, name_scores
from fastml.explain._shared import (
    as_given,
    by_output,
    check_model,
    dense_columns,
    measure_paths,
    name_outputs,
    run_with_progress,
)
from fastml.explain._staged import dependence_by_predicting
from fastml.explain._tables import OUTPUTS_SHOWN, Displayed, outputs_left_off, written
from fastml.forest._model import TreeModel
from fastml.forest.auto import AutoForest

MAX_GRID_CELLS = 10_000_000
_ROWS_PER_TASK = 1 << 14


@dataclass(frozen=True, eq=False, repr=False)
class PartialDependence(Displayed):
    """The mean prediction over a grid of one feature's values, or of two features'.

    Attributes
    ----------
    average : ndarray
        An axis for each feature; and then one for the classes or outputs, if there are several.
    grid_values : list of ndarray
        Each feature's values: numbers, dates, durations, flags or levels.
    feature_names : list of str
    is_category : list of bool
        Whether each feature is a category or a flag.
    output_names : list of str, or None
        The classes or outputs on the last axis, if there is one.
    is_ordered : list of bool
        Whether each feature is a category whose levels were declared in an order.
    """

    average: np.ndarray
    grid_values: list[np.ndarray]
    feature_names: list[str]
    is_category: list[bool]
    output_names: list[str] | None
    is_ordered: list[bool]

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def to_frame(self) -> Any:
        """Return a pandas frame indexed by the grid, with a column for each class or output."""
        import pandas as pd

        grid = pd.MultiIndex.from_product(self.grid_values, names=self.feature_names)
        index = grid if grid.nlevels > 1 else grid.get_level_values(0)
        return pd.DataFrame(self.average.reshape(len(grid), -1), index, self._outputs(), copy=True)

    def _outputs(self) -> list[str]:
        return self.output_names or ["average"]

    def _table(self) -> tuple[str, Table]:
        shape, names = tuple(map(len, self.grid_values)), self._outputs()
        means = self.average.reshape(math.prod(shape), -1)
        # Even steps through each feature's grid show its whole course.
        most = int(ROWS_SHOWN ** (1 / len(shape)))
        steps = [np.linspace(0, size - 1, min(size, most)).round().astype(int) for size in shape]
        cells = list(itertools.product(*steps))
        shown = means[[np.ravel_multi_index(cell, shape) for cell in cells], :OUTPUTS_SHOWN]
        rows = [
            [*(written(grid[at]) for grid, at in zip(self.grid_values, cell, strict=True)), *row]
            for cell, row in zip(cells, shown, strict=True)
        ]
        header = [*self.feature_names, *names[:OUTPUTS_SHOWN]]
        title, bars = "Partial dependence: the mean prediction" + outputs_left_off(names), []
        if len(names) <= 2:
            title += f" (bars: {names[-1]}, less its mean)"
            bars = (shown[:, -1] - means[:, -1].mean()).tolist()
        return title, Table(header, rows, len(means), bars)


def partial_dependence(
    model: Any,
    X: Any,
    feature: Any,
    *,
    grid_resolution: int = 100,
    percentiles: tuple[float, float] = (0.05, 0.95),
    custom_values: dict[Any, Any] | None = None,
    sample_weight: Any = None,
    verbose: bool | None = None,
) -> PartialDependence:
    """Average the predictions for X, with a feature set in turn to each value of a grid.

    Classifiers give probabilities.

    Parameters
    ----------
    model : estimator
        A trained tree, forest or linear model. Its `n_jobs` is used.
    X : table
        The rows to average over.
    feature : str or int, or a pair of them
        The name of a column, or its position among the training columns.
    grid_resolution : int
        How many evenly spaced values to try. A column with fewer distinct values gives those, and
        a category gives all its levels.
    percentiles : pair of floats
        The quantiles of the column between which the values are spaced.
    custom_values : dict, optional
        For a feature, by name or position, the values to try instead.
    sample_weight : array-like of shape (n_rows,), optional
        How much each row counts in the average.
    verbose : bool, optional
        Show a progress bar on standard error; by default, only on long runs.
    """
    model = check_model(model, "partial_dependence")
    schema = model.schema_
    features = list(feature) if isinstance(feature, (tuple, list, np.ndarray)) else [feature]
    positions = [_find_position(schema.names, each) for each in features]
    if len(positions) not in (1, 2) or len(set(positions)) < len(positions):
        raise ParameterError(f"feature must be one column or two different ones, not {feature!r}")
    resolution = check_integer("grid_resolution", grid_resolution, 2, MAX_GRID_CELLS)
    span = [check_real("each of percentiles", each, 0, 1) for each in np.ravel(percentiles)]
    if len(span) != 2 or span[0] >= span[1]:
        raise ParameterError(f"percentiles must be a lower and a higher share, not {percentiles!r}")
    if not isinstance(custom_values, dict | None):
        raise ParameterError("custom_values must be a dict from a feature to its values")
    custom = {_find_position(schema.names, key): v for key, v in (custom_values or {}).items()}
    if not custom.keys() <= set(positions):
        raise ParameterError("custom_values names a column that is not in feature")

    matrix = read_rows(model, X)
    weights = read_weights(sample_weight, matrix.shape[0])
    weights = None if weights is None else weights / weights.max()
    columns, grids, shown = [schema.columns[position] for position in positions], [], []
    for position, column in zip(positions, columns, strict=True):
        if position in custom:
            grids.append(_read_grid(column, custom[position]))
            is_level = column.levels is not None
            shown.append(
                np.array(custom[position], object) if is_level else as_given(column, grids[-1])
            )
        else:
            cells = dense_columns(matrix, [position])[:, 0]
            cells = cells if weights is None else cells[weights > 0]
            grids.append(_make_grid(column, cells, resolution, span))
            shown.append(as_given(column, grids[-1]))
    if (n_cells := math.prod(map(len, grids))) > MAX_GRID_CELLS:
        raise ParameterError(
            f"the grid has {n_cells:,} cells, and the most is {MAX_GRID_CELLS:,}; "
            "lower grid_resolution, or choose levels with custom_values"
        )

    if isinstance(model, TreeModel):
        ensemble = model.ensemble
        means = _average_trees(ensemble, matrix, positions, grids, weights, model.n_jobs, verbose)
        average = by_output(means, ensemble.outputs, total=1)
        output_names = name_outputs(ensemble.outputs)
    elif isinstance(model, AutoForest):
        forest, arguments = model.staged_forest, (positions, grids, weights, model.n_jobs, verbose)
        if model.is_classifier or dict(forest.calendar.derived).keys() & positions:
            average = dependence_by_predicting(forest, matrix, *arguments)
        else:
            average = _average_trees(forest.ensemble, forest.calendar.extend(matrix), *arguments)
        output_names = name_outputs(forest.outputs)
        average = average if output_names else average[..., 0]
    else:
        average = linear_dependence(model, X, matrix, positions, grids, weights, verbose)
        has_classes = hasattr(model, "classes_")
        output_names = list(map(str, model.classes_)) if has_classes else name_scores(model)
        average = average if output_names else average[..., 0]
    names = [column.name for column in columns]
    is_category = [column.kind in ("category", "boolean") for column in columns]
    is_ordered = [column.ordered or column.declared is not None for column in columns]
    return PartialDependence(average, shown, names, is_category, output_names, is_ordered)


def _find_position(names: list[str], feature: Any) -> int:
    """Return the position of a column that is given by name or position."""
    if not isinstance(feature, str):
        return check_integer("the position of a feature", feature, 0, len(names) - 1)
    if feature not in names:
        listed = ", ".join(map(repr, names[:10])) + ("…" if len(names) > 10 else "")
        raise ParameterError(f"the model has no column {feature!r}; it has {listed}")
    return names.index(feature)


def _make_grid(column: Column, cells: np.ndarray, resolution: int, span: list[float]) -> np.ndarray:
    cells = cells[np.isfinite(cells)]
    grid = np.unique(cells) if column.levels is None else np.arange(float(len(column.levels)))
    if not len(grid):
        raise DataError(f"column {column.name!r} has no finite value; give custom_values")
    if column.levels is not None or len(grid) <= resolution:
        return grid
    low, high = np.quantile(cells / 2, span)  # halved, so that no difference overflows
    if low == high:  # nearly constant, as sparse columns are
        low, high = grid[0] / 2, grid[-1] / 2
    grid = np.linspace(low, high, resolution) * 2
    # Very large integers are shown whole, so those are the values to try.
    return np.unique(grid.round()) if column.origin and column.kind == "number" else grid


def _read_grid(column: Column, values: Any) -> np.ndarray:
    if np.ndim(values) != 1 or not len(values):
        raise ParameterError(f"custom_values must give a list of values for {column.name!r}")
    schema = Schema.from_columns([column], named=True)
    grid = dense_columns(schema.read({column.name: values}, "partial_dependence"), [0])[:, 0]
    return np.ascontiguousarray(grid)


def _average_trees(
    ensemble: Ensemble,
    matrix: Matrix,
    positions: list[int],
    grids: list[np.ndarray],
    weights: np.ndarray | None,
    n_jobs: int | None,
    verbose: bool | None,
) -> np.ndarray:
    """Return the mean values in each cell, with an axis of `outputs.width` last."""
    trees, walker, view = ensemble.voters[0], ensemble.walker, view_rows(matrix)
    n_rows, depth = matrix.shape[0], max(measure_paths(trees))[0]
    unit = 1 / (n_rows if weights is None else weights.sum())
    features, axes = [*positions, -1][:2], [*grids, np.zeros(1)][:2]
    means = np.zeros((len(axes[0]), len(axes[1]), ensemble.outputs.width))

    def add_up(task: tuple[int, int, int, int], cancel: bytearray) -> np.ndarray:
        grid_walker = core.GridWalker(walker, depth, features, axes)
        return grid_walker.add_up(view, *task, weights, unit, cancel)

    # The tasks do not depend on the threads, so neither does the order of the sum.
    tasks = [
        (*rows, *some_trees)
        for rows in row_blocks(n_rows, _ROWS_PER_TASK)
        for some_trees in row_blocks(len(trees), max(10, len(trees) // 32))
    ]
    seconds = len(trees) * (n_rows * 10 ** len(grids) + means.size) * _costs.WALK
    run_with_progress(
        add_up, tasks, n_jobs, seconds=seconds, verbose=verbose, on_result=means.__iadd__
    )
    return means.reshape(*map(len, grids), -1)

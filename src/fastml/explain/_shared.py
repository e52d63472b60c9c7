"""What the explanations share: checking the model, running with progress, columns and outputs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastml import _costs
from fastml._data import Column, Matrix
from fastml._dispatch import core
from fastml._engine.trees.outputs import Outputs
from fastml._engine.trees.tree import Tree
from fastml._errors import ParameterError
from fastml._estimator import Estimator, snapshot
from fastml._parameters import check_flag
from fastml._threads import Result, Task, count_threads, progress_bar, run_tasks
from fastml.forest._model import TreeModel


def check_model(model: Any, caller: str, *, needs_trees: bool = False) -> Any:
    """Refuse anything but a trained fastml model of the right kind; return a snapshot of it."""
    if not isinstance(model, TreeModel if needs_trees else Estimator):
        wanted, kind = "tree or forest" if needs_trees else "model", type(model)
        raise ParameterError(
            f"{caller} needs a fastml {wanted}, not {kind.__module__}.{kind.__name__}"
        )
    return snapshot(model)


def run_with_progress(
    function: Callable[[Task, bytearray], Result],
    tasks: Sequence[Task],
    n_jobs: int | None,
    *,
    seconds: float,
    verbose: bool | None,
    on_result: Callable[[Result], object] = lambda result: None,
) -> None:
    """Do as `run_tasks` does, with a bar if `verbose` is true, or is None and the job is long."""
    if verbose is None:
        verbose = seconds / count_threads(n_jobs) > _costs.LONG
    with progress_bar(len(tasks), "part", shown=check_flag("verbose", verbose)) as advance:

        def collect(result: Result) -> None:
            on_result(result)
            advance(1)

        run_tasks(function, tasks, n_jobs, seconds=seconds, on_result=collect)


def measure_paths(trees: Sequence[Tree]) -> list[tuple[int, int]]:
    """Return the most splits, and the most distinct features, on a path of each tree."""
    uses = np.zeros(trees[0].schema.n_features, np.int32)
    return [core.measure_paths(tree.nodes, uses) for tree in trees]


def dense_columns(matrix: Matrix, positions: Sequence[int]) -> np.ndarray:
    """Return some columns of a matrix, as a float64 array."""
    cells = matrix[:, list(positions)]
    return np.asarray(cells if isinstance(cells, np.ndarray) else cells.toarray(), np.float64)


def as_given(column: Column, cells: np.ndarray) -> np.ndarray:
    """Turn cells back into the kind of value that the column holds; a category's must be known."""
    if column.levels is not None:
        return column.levels[cells.astype(np.int64)]
    if column.kind == "boolean" and np.isin(cells, (0, 1)).all():
        return cells.astype(bool)
    if column.kind in ("datetime", "duration"):
        times = np.round(cells * 1e6).astype("timedelta64[us]") + np.timedelta64(column.origin, "s")
        return np.datetime64(0, "us") + times if column.kind == "datetime" else times
    if column.origin:
        numbers = [column.origin + round(x) if np.isfinite(x) else x for x in cells.tolist()]
        return np.array(numbers, None if np.isfinite(cells).all() else object)
    return cells


def by_output(values: np.ndarray, outputs: Outputs, *, total: float) -> np.ndarray:
    """Turn a last axis of `outputs.width` into one for each output or class, or drop it.

    The entries for two classes add up to `total`.
    """
    if outputs.width > 1:
        return values
    if outputs.classes is None:
        return values[..., 0]
    return np.concatenate((total - values, values)[: len(outputs.classes[0])], axis=-1)


def name_outputs(outputs: Outputs) -> list[str] | None:
    """Name each entry on the last axis of what `by_output` returns; None if it drops that axis."""
    if outputs.classes is None:
        return [f"output {at}" for at in range(outputs.width)] if outputs.width > 1 else None
    return [
        str(label) if outputs.n_outputs == 1 else f"output {at}: {label}"
        for at, labels in enumerate(outputs.classes)
        for label in labels
    ]

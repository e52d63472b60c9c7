"""SHAP values. _kernels/explain/shap.pxi describes the method for trees."""

import math
import threading
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fastml import _costs
from fastml._data import Matrix, Schema
from fastml._dispatch import core
from fastml._display import ROWS_SHOWN, Table
from fastml._engine.trees.averaging import view_rows
from fastml._engine.trees.ensemble import Ensemble
from fastml._engine.trees.leaf_index import find_leaves_by_tree
from fastml._estimator import read_rows
from fastml._threads import even_blocks
from fastml.explain._linear import linear_shap_values, name_scores
from fastml.explain._shared import (
    by_output,
    check_model,
    dense_columns,
    measure_paths,
    name_outputs,
    run_with_progress,
)
from fastml.explain._tables import OUTPUTS_SHOWN, Displayed, outputs_left_off, written_cells
from fastml.forest._model import TreeModel
from fastml.forest.auto import AutoForest

_LANES = 64  # as in the kernel
_TRACE = 1e-14  # of a row


class _Pair(NamedTuple):
    values: np.ndarray
    base: Any


class ShapValues(Displayed, _Pair):
    """The pair `(values, base)`, which also carries names.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_features), or (n_rows, n_features, n_outputs)
        What each column adds to each prediction, in the order of the training columns.
    base : float, or ndarray of shape (n_outputs,)
        The mean prediction over `background`. By default, that is over the training rows as the
        model weighed them, so that balanced classes have equal bases.
        `base + values.sum(axis=1)` is the prediction.
    feature_names : list of str
    output_names : list of str, or None
        The classes or outputs on the last axis, if there is one.
    schema, matrix
        The model's columns, and X as the model read it; plots take the rows' values from these.
    """

    feature_names: list[str]
    output_names: list[str] | None
    schema: Schema
    matrix: Matrix

    def to_frame(self) -> Any:
        """Return `values` as a pandas frame, with a row for each row and a column for each column.

        Classes or outputs make an outer level of columns, so that `frame["yes"]` is one class's.
        """
        import pandas as pd

        if self.output_names is None:
            return pd.DataFrame(self.values, columns=self.feature_names, copy=True)
        levels = [self.output_names, self.feature_names]
        columns = pd.MultiIndex.from_product(levels, names=["output", "column"])
        table = self.values.transpose(0, 2, 1).reshape(len(self.values), -1)
        return pd.DataFrame(table, columns=columns, copy=True)

    def to_shap(self) -> Any:
        """Return a `shap.Explanation`, for the shap package's own plots.

        They draw one class or output at a time: choose it as in `explanation[..., 1]`.
        """
        try:
            from shap import Explanation
        except ImportError as error:
            raise ModuleNotFoundError("to_shap needs shap: pip install shap") from error

        columns = self.schema.columns
        data = dense_columns(self.matrix, range(len(columns)))
        shown = None
        if any(column.kind != "number" or column.origin for column in columns):
            shown = np.stack(list(map(written_cells, columns, data.T)), axis=1)
            shown = np.frompyfunc(_escape_dollars, 1, 1)(shown)
        return Explanation(
            self.values,
            np.full((len(data), *np.shape(self.base)), self.base),
            data,
            shown,
            # A name with one dollar sign is safe as it is, and can still be looked up.
            feature_names=[
                _escape_dollars(name) if name.count("$") > 1 else name
                for name in self.feature_names
            ],
            output_names=self.output_names,
        )

    def _table(self) -> tuple[str, Table]:
        names = self.output_names or ["mean |value|"]
        sizes = abs(self.values).mean(axis=0).reshape(len(self.feature_names), -1)
        overall = sizes.mean(axis=1)
        shown = np.argsort(-overall, kind="stable")[:ROWS_SHOWN]
        rows = [[self.feature_names[at], *sizes[at, :OUTPUTS_SHOWN]] for at in shown]
        table = Table(["column", *names[:OUTPUTS_SHOWN]], rows, len(sizes), overall[shown].tolist())
        count = f"{len(self.values):,} row{'s' * (len(self.values) > 1)}"
        return f"SHAP values of {count}: each column's mean size{outputs_left_off(names)}", table


def _escape_dollars(cell: Any) -> Any:
    """Keep shap's plots from drawing "$5 to $10" as a formula."""
    return cell.replace("$", r"\$") if isinstance(cell, str) else cell


def shap_values(
    model: Any, X: Any, *, background: Any = None, verbose: bool | None = None
) -> ShapValues:
    """Share each prediction out among the columns, and return `(values, base)`.

    Trees and forests give exact path-dependent values, of `predict` or `predict_proba`; an auto
    forest's are of `predict` or `decision_function`. So are a linear model's, which are each
    column's effect less its mean in training. A category is one column, and so is a date.
    With a log link, they explain the logarithm of `predict`.

    Parameters
    ----------
    model : estimator
        A trained tree, forest or linear model. Its `n_jobs` is used.
    X : table
        The rows to explain.
    background : table, optional
        The rows to compare them with, each counting once. By default, the training rows, with
        their sample and class weights.
    verbose : bool, optional
        Show a progress bar on standard error; by default, only on long runs.
    """
    model = check_model(model, "shap_values")
    matrix = read_rows(model, X)
    others = None if background is None else read_rows(model, background)
    if isinstance(model, TreeModel):
        outputs = model.ensemble.outputs
        values, base = _explain_trees(model.ensemble, matrix, others, model.n_jobs, verbose)
        values, base = by_output(values, outputs, total=0), by_output(base, outputs, total=1)
        output_names = name_outputs(outputs)
    elif isinstance(model, AutoForest):
        forest, extend = model.staged_forest, model.staged_forest.calendar.extend
        others = None if others is None else extend(others)
        values, base = _explain_trees(
            forest.ensemble, extend(matrix), others, model.n_jobs, verbose
        )
        values, output_names = forest.calendar.credit(values, axis=1), name_outputs(forest.outputs)
        if forest.outputs.width == 1:
            values, base, output_names = values[..., 0], base[0], None
    else:
        values, base = linear_shap_values(model, X, matrix)
        if others is not None:
            shifts = linear_shap_values(model, background, others)[0].mean(axis=0)
            values, base = values - shifts, base + shifts.sum(axis=0)
        output_names = name_scores(model)
        if output_names is None:
            values, base = values[..., 0], base[0]
    result = ShapValues(values, float(base) if output_names is None else base)
    result.feature_names, result.output_names = model.schema_.names, output_names
    result.schema, result.matrix = model.schema_, matrix
    return result


@cache
def _quadrature(n_points: int) -> np.ndarray:
    """Return the Gauss-Legendre points on [0, 1] above their weights."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.array([(points + 1) / 2, weights / 2])


def _count_points(n_distinct: int) -> int:
    """Return how many points integrate a path with this many features to the last bit."""
    # n / 2 points are exact. But every integrand is a positive sum of terms t^k (1 - t)^(n - k), on
    # which q points are wrong by about exp(-2 q² / n), so that long paths need far fewer.
    return max(1, min((n_distinct + 1) // 2, math.isqrt(20 * n_distinct) + 4))


def _weigh_leaves(
    ensemble: Ensemble, background: Matrix | None, n_jobs: int | None
) -> list[np.ndarray]:
    """Return the weight in each voter's leaves: that of training, or of the background's rows."""
    trees = ensemble.voters[0]
    if background is None:
        return [tree.leaf_weights for tree in trees]
    leaves = find_leaves_by_tree(ensemble.walker, len(trees), background, n_jobs)
    # A trace of the training weight divides the branches that no row of the background takes.
    return [
        np.bincount(reached, minlength=tree.node_count)[tree.is_leaf]
        + _TRACE * tree.leaf_weights / tree.leaf_weights.sum()
        for tree, reached in zip(trees, leaves, strict=True)
    ]


def _explain_trees(
    ensemble: Ensemble,
    matrix: Matrix,
    background: Matrix | None,
    n_jobs: int | None,
    verbose: bool | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return rows × features × width values, and the base."""
    (trees, votes), (n_rows, n_features) = ensemble.voters, matrix.shape
    values = np.empty((n_rows, n_features, ensemble.outputs.width))
    covers, base = [], np.zeros(ensemble.outputs.width)
    by_tree = _weigh_leaves(ensemble, background, n_jobs)
    for tree, vote, leaf_weights in zip(trees, votes / votes.sum(), by_tree, strict=True):
        weights = leaf_weights[:, None]
        covers.append(tree.sum_leaves(weights))
        base += vote * (tree.leaf_values() * (weights / covers[-1][0])).sum(axis=0)
    # Classes are left as they are, since their zeros save work.
    centres = base if ensemble.outputs.classes is None else np.zeros_like(base)
    depths, distinct_counts = zip(*measure_paths(trees), strict=True)
    rules = [_quadrature(_count_points(count)) for count in distinct_counts]
    view, walker, per_thread = view_rows(matrix), ensemble.walker, threading.local()

    def explain(block: tuple[int, int], cancel: bytearray) -> None:
        if not hasattr(per_thread, "walker"):
            per_thread.walker = core.ShapWalker(
                walker, covers, rules, centres, max(depths), n_features
            )
        per_thread.walker.explain(view, *block, values.reshape(n_rows, -1), cancel)

    row_seconds = _costs.SHAP_POINT * sum(
        tree.node_count * (rule.shape[1] + 3) for tree, rule in zip(trees, rules, strict=True)
    )
    most_rows = _LANES * math.ceil(_costs.SHAP_TASK / (_LANES * row_seconds))
    blocks, seconds = even_blocks(n_rows, most_rows, n_jobs), (n_rows + _LANES) * row_seconds
    run_with_progress(explain, blocks, n_jobs, seconds=seconds, verbose=verbose)
    return values, base

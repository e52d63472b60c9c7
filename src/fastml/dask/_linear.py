"""Linear models on partitioned data: the usual solvers, with each pass summed over partitions."""

from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import dask
import numpy as np
from distributed import Future

from fastml._data import Schema
from fastml._dispatch import core
from fastml._engine.linear.design import Design, open_training_rows
from fastml._engine.linear.encoding import Encoding, Layout
from fastml._engine.linear.losses import LogLoss, Loss
from fastml._engine.linear.passes import Weighting
from fastml._engine.linear.values import check_values
from fastml._errors import ParameterError
from fastml.dask._blocks import aligned_blocks
from fastml.dask._cluster import Cluster
from fastml.dask._partitions import Partitions, read_partitions
from fastml.dask._rows import Rows, in_partition
from fastml.linear._model import read_offsets

_SUMS_PER_TASK = 16  # so that no one process receives a matrix from every partition

Call = tuple[str, tuple[Any, ...]]  # a method of Design, and its arguments


def train_linear(
    cluster: Cluster, model: Any, X: Any, y: Any, sample_weight: Any, offset: Any
) -> None:
    """Train a linear regressor or classifier on partitioned data."""
    if hasattr(model, "cv") or getattr(model, "absorb", None) is not None:
        raise ParameterError("cross-validation and absorb need their rows in memory")
    penalty, settings = model.plan()
    if settings.solver == "sgd":
        raise ParameterError(
            'solver="sgd" cannot be used with partitioned data, as it visits the rows one batch '
            'after another; use solver="auto"'
        )
    class_weight = getattr(model, "class_weight", None)
    partitions = read_partitions(cluster, model, (X, y, sample_weight), class_weight=class_weight)
    survey = partitions.survey
    if offset is not None:
        blocks = aligned_blocks(cluster, X, offset, None, "offset")
        tasks = [
            dask.delayed(append_offsets)(rows, number, blocks[number][1])
            for rows, number in zip(partitions.rows, partitions.numbers, strict=True)
        ]
        partitions = replace(partitions, rows=cluster.start(tasks))
    found = cluster.gather(
        cluster.map(
            inspect_partition,
            partitions.rows,
            partitions.numbers,
            schema=survey.schema,
            impute=settings.impute,
            n_classes=sum(map(len, survey.classes)),
        )
    )
    gaps, row_counts, class_totals = zip(*found, strict=True)
    encoding = Encoding(survey.schema, tuple(sorted(set().union(*gaps))))
    passes = PartitionedPasses(cluster, partitions, encoding, row_counts)
    if offset is not None:
        passes = passes.with_offsets_from_targets()
    if survey.classes:
        totals = np.sum(class_totals, axis=0).tolist()
        model.train_on(passes, penalty, settings, survey.classes[0], LogLoss(totals))
    else:
        model.train_on(passes, penalty, settings, not survey.target_shape)


def append_offsets(rows: Rows, number: int, offset: Any) -> Rows:
    """Return the rows with their offsets as a last target."""
    with in_partition(number):
        offsets = np.asarray(read_offsets(offset, len(rows.targets)))
    return rows._replace(targets=np.column_stack([rows.targets, offsets]))


def inspect_partition(
    rows: Rows, number: int, schema: Schema, impute: bool, n_classes: int
) -> tuple[tuple[int, ...], int, np.ndarray | None]:
    """Return the categories with gaps, the number of rows with weight, and each class's weight."""
    with in_partition(number):
        design = open_training_rows(schema, *rows, impute, n_jobs=1)
    totals = None
    if n_classes:
        totals = np.bincount(rows.targets[:, 0].astype(np.int64), rows.weights, n_classes)
    return design.encoding.gap_columns, design.n_rows, totals


@dataclass(frozen=True)
class View:
    """How to open a partition: as a Design, on which `calls` are then made one after another."""

    layout: Layout
    calls: tuple[Call, ...] = ()

    def then(self, method: str, *arguments: Any) -> "View":
        return View(self.layout, (*self.calls, (method, deepcopy(arguments))))


def visit(rows: Rows, encoding: Encoding, view: View) -> Any:
    """Return the result of a view's last call."""
    view = deepcopy(view)  # arrays may arrive unaligned and read-only
    result: Any = Design(rows.matrix, encoding, view.layout, rows.targets, rows.weights, n_jobs=1)
    for method, arguments in view.calls:
        result = getattr(result, method)(*arguments)
    return result


def visit_numbered(rows: Rows, number: int, encoding: Encoding, view: View) -> Any:
    with in_partition(number):
        return visit(rows, encoding, view)


def describe_view(rows: Rows, encoding: Encoding, view: View) -> tuple[Layout, int, float, bool]:
    design = visit(rows, encoding, view)
    return design.layout, design.n_targets, design.row_cost, design.has_offsets


def choose_layout(rows: Rows, encoding: Encoding) -> Layout:
    return encoding.training_layout(rows.matrix)


def check_partition(rows: Rows, number: int, encoding: Encoding, allow_gaps: bool) -> None:
    with in_partition(number):
        check_values(rows.matrix, encoding.schema, allow_gaps=allow_gaps)


def add_parts(parts: list[np.ndarray], is_precise: bool) -> np.ndarray:
    total = parts[0].copy()
    for part in parts[1:]:
        if is_precise:
            core.add_precisely(total, part.copy())
        else:
            total += part
    return total


class PartitionedPasses:
    """Implements `Passes`. Sums go in the order of the partitions, wherever those are."""

    def __init__(
        self,
        cluster: Cluster,
        partitions: Partitions,
        encoding: Encoding,
        row_counts: tuple[int, ...],
    ) -> None:
        self._cluster, self._partitions, self.n_rows = cluster, partitions, sum(row_counts)
        self.encoding, self._held = encoding, cluster.hold(encoding)
        self._largest: Future = partitions.rows[int(np.argmax(row_counts))]
        self.open(View(cluster.submit(choose_layout, self._largest, encoding).result()))

    def open(self, view: View) -> Self:
        """Make every later pass through this view."""
        self._view = view
        found = deepcopy(self._ask(describe_view, view))
        self.layout, self.n_targets, self.row_cost, self.has_offsets = found
        return self

    def _ask(self, function: Any, view: View) -> Any:
        """Put a question to the largest partition alone."""
        return self._cluster.submit(function, self._largest, self._held, view).result()

    def _narrow(self, method: str, *arguments: Any) -> Self:
        return copy(self).open(self._view.then(method, *arguments))

    def _sum(self, method: str, *arguments: Any) -> np.ndarray:
        cluster, is_precise = self._cluster, method == "precise_products"
        view = self._view.then(method, *arguments)
        parts = cluster.map(visit, self._partitions.rows, encoding=self._held, view=view)
        while len(parts) > _SUMS_PER_TASK:
            groups = [
                parts[at : at + _SUMS_PER_TASK] for at in range(0, len(parts), _SUMS_PER_TASK)
            ]
            parts = cluster.map(add_parts, groups, is_precise=is_precise)
        return add_parts(cluster.gather(parts), is_precise)

    def weighting(self) -> Weighting:
        view = self._view.then("weighting")
        found = self._cluster.map(visit, self._partitions.rows, encoding=self._held, view=view)
        return max(self._cluster.gather(found))

    def rounded_columns(self) -> np.ndarray:
        return self._ask(visit, self._view.then("rounded_columns"))

    def typical_values(self) -> np.ndarray:
        return self._ask(visit, self._view.then("typical_values")).copy()

    def raise_fault(self) -> NoReturn:
        rows, numbers = self._partitions.rows, self._partitions.numbers
        is_filled = any(method == "filled" for method, _ in self._view.calls)
        for check in self._cluster.map(
            check_partition, rows, numbers, encoding=self._held, allow_gaps=is_filled
        ):
            check.result()
        self._ask(visit, self._view.then("raise_fault"))
        raise AssertionError("raise_fault returned")

    def target_sums(self, function: Callable[..., np.ndarray]) -> np.ndarray:
        rows, numbers = self._partitions.rows, self._partitions.numbers
        view = self._view.then("target_sums", function)
        parts = self._cluster.map(visit_numbered, rows, numbers, encoding=self._held, view=view)
        return add_parts(self._cluster.gather(parts), False)

    def column_sums(self, shift: np.ndarray, skip_gaps: bool) -> np.ndarray:
        return self._sum("column_sums", shift, skip_gaps)

    def products(self, shift: np.ndarray) -> np.ndarray:
        return self._sum("products", shift)

    def precise_products(self, origin: np.ndarray) -> np.ndarray:
        return self._sum("precise_products", origin)

    def gradient(self, loss: Loss, centre: np.ndarray, theta: np.ndarray) -> np.ndarray:
        return self._sum("gradient", loss, centre, theta)

    def hessian(
        self, loss: Loss, centre: np.ndarray, theta: np.ndarray, by_class: bool, negligible: float
    ) -> np.ndarray:
        return self._sum("hessian", loss, centre, theta, by_class, negligible)

    def hessian_diagonal(self, loss: Loss, centre: np.ndarray, theta: np.ndarray) -> np.ndarray:
        return self._sum("hessian_diagonal", loss, centre, theta)

    def filled(self, means: np.ndarray) -> Self:
        return self._narrow("filled", means)

    def for_target(self, target: int | None) -> Self:
        return self._narrow("for_target", target)

    def net_of_offsets(self) -> Self:
        return self._narrow("net_of_offsets")

    def with_offsets_from_targets(self) -> Self:
        return self._narrow("with_offsets_from_targets")

    def select(self, columns: np.ndarray) -> Self:
        return self._narrow("select", columns)

    def sample(self, stride: int) -> Self:
        return self._narrow("sample", stride)

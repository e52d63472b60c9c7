"""Rows in memory, and the threaded passes over them."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from fastml import _costs
from fastml._data import Matrix, Schema
from fastml._dispatch import core
from fastml._engine.linear.encoding import Encoding, Layout, find_gap_columns
from fastml._engine.linear.losses import Loss
from fastml._engine.linear.passes import Weighting
from fastml._engine.linear.values import check_values, missing_value_error
from fastml._errors import DataError
from fastml._threads import count_threads, row_blocks, run_tasks

if TYPE_CHECKING:
    from fastml._core import LinearTask

_MAX_TASKS = 256
# Threads split a matrix wider than this among them, rather than each filling a copy.
_SHARED_WIDTH = 384
# Samples and shuffles move runs of rows, which share cache lines in a column-major matrix.
RUN_LENGTH = 8


class Design:
    """The design columns of a matrix, which is read in place. It implements `Passes`."""

    _visits: np.ndarray | None = None  # the rows of a sample
    _fills: np.ndarray | None = None
    _entries: Any = None  # the sparse columns of sparse input, as CSR

    def __init__(
        self,
        matrix: Matrix,
        encoding: Encoding,
        layout: Layout,
        targets: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        n_jobs: int | None = None,
        offsets: np.ndarray | None = None,
    ) -> None:
        """`targets` is (rows, targets) float64; classes are given as their codes."""
        self.matrix, self.encoding, self.layout, self.n_jobs = matrix, encoding, layout, n_jobs
        self.targets, self.weights, self.offsets = targets, weights, offsets
        self.length = self._n_visits = matrix.shape[0]
        self.n_rows = self.length if weights is None else int(np.count_nonzero(weights))
        if isinstance(matrix, np.ndarray):
            self._dense = matrix
        else:
            self._dense, self._entries = _split_sparse(matrix, layout)
        self._open()

    def _open(self) -> None:
        layout, entries = self.layout, self._entries
        self.rows = rows = core.LinearRows(
            self._dense, self.targets, self.weights, self.offsets, layout.dense_sources, self._fills
        )
        self.n_targets, self.has_offsets = rows.n_targets, self.offsets is not None
        self._n_entries = 0.0  # in a row
        if layout.categories is not None:
            rows.use_categories(*layout.categories, layout.n_sparse)
            self._n_entries = len(layout.categories[0])
        elif entries is not None:
            rows.use_entries(
                entries.indptr.astype(np.int64, copy=False),
                entries.indices.astype(np.int32, copy=False),
                entries.data,
                layout.n_sparse,
            )
            self._n_entries = entries.nnz / self.length
        self.row_cost = rows.n_dense + self._n_entries + 1
        self._row_seconds = (rows.n_dense + 8) * _costs.READ_VALUE
        self._row_seconds += self._n_entries * _costs.READ_ENTRY

    def changed(self, **attributes: Any) -> "Design":
        """View the rows with other `targets` or `offsets`."""
        view = Design.__new__(Design)
        view.__dict__ = self.__dict__ | attributes
        Design._open(view)
        return view

    def for_target(self, target: int | None) -> "Design":
        if target is None or self.targets is None:
            return self.changed(targets=None, offsets=None)
        return self if self.n_targets == 1 else self.changed(targets=self.targets[:, target, None])

    def net_of_offsets(self) -> "Design":
        assert self.targets is not None and self.offsets is not None
        return self.changed(targets=self.targets - self.offsets[:, None], offsets=None)

    def with_offsets_from_targets(self) -> "Design":
        """View the rows with their last target as their offsets."""
        assert self.targets is not None
        return self.changed(targets=self.targets[:, :-1], offsets=self.targets[:, -1])

    def take(self, rows: np.ndarray) -> "Design":
        """Return these rows, which are copied unless they are consecutive."""
        is_run = bool((np.diff(rows) == 1).all())
        own: Any = slice(rows[0], rows[-1] + 1) if is_run else rows
        names = ("_dense", "_entries", "targets", "weights", "offsets")
        parts = {name: getattr(self, name) for name in names}
        parts = {name: part[own] for name, part in parts.items() if part is not None}
        is_dense, length = isinstance(self.matrix, np.ndarray), len(rows)
        return self.changed(
            **parts,
            matrix=parts["_dense"] if is_dense else self.matrix[own],
            length=length,
            _n_visits=length,
            n_rows=length if self.weights is None else int(np.count_nonzero(parts["weights"])),
        )

    def copy(self) -> "Design":
        """Return dense rows in arrays of their own, which the user cannot change."""
        matrix, targets, weights = deepcopy((self.matrix, self.targets, self.weights))
        return self.changed(matrix=matrix, _dense=matrix, targets=targets, weights=weights)

    def filled(self, means: np.ndarray) -> "Design":
        n_sparse, n_columns = self.layout[:2]
        entries = self._entries
        if entries is not None and (gaps := np.isnan(entries.data)).any():
            entries = entries.copy()
            entries.data[gaps] = means[entries.indices[gaps]]
        return self.changed(_fills=means[n_sparse:n_columns].copy(), _entries=entries)

    def select(self, columns: np.ndarray) -> "Design":
        layout, entries, categories = self.layout, self._entries, self.layout.categories
        sparse = columns[columns < layout.n_sparse]
        dense = columns[len(sparse) :] - layout.n_sparse
        if categories is not None:
            renumbered = np.full(layout.n_sparse + 1, -1, np.int32)
            renumbered[sparse] = np.arange(len(sparse))
            categories = (*categories[:2], renumbered[categories[2]])
        sources = dense if layout.dense_sources is None else layout.dense_sources[dense]
        order = layout.coefficient_indices()[columns]
        return self.changed(
            layout=Layout(len(sparse), len(columns), order, sources, categories),
            _entries=None if entries is None else entries[:, sparse],
            _fills=None if self._fills is None else self._fills[dense],
        )

    def sample(self, stride: int) -> "Design":
        # Each stretch of rows gives one run, at a place that no period in the data can follow.
        stretch = stride * RUN_LENGTH
        starts = np.arange(0, self.length, stretch)
        starts += (core.random_integers(0, len(starts)) % stride).astype(np.int64) * RUN_LENGTH
        visits = (starts[:, None] + np.arange(RUN_LENGTH)).ravel()
        visits = visits[visits < self.length]
        return self.changed(_visits=visits, _n_visits=len(visits)) if len(visits) else self

    def task(
        self, centre: np.ndarray, span: tuple[int, int] | None = None, *more: Any
    ) -> "LinearTask":
        """Return a task over all the visits, or a span of them; `more` is as in `LinearTask`."""
        start, stop = span or (0, self._n_visits)
        return core.LinearTask(self.rows, centre, self._visits, start, stop, *more)

    def _sum(
        self,
        kernel: Callable[..., None],
        centre: np.ndarray,
        arguments: tuple,
        shape: tuple,
        seconds: float,
    ) -> np.ndarray:
        """Sum a kernel over fixed blocks of rows, in order; `seconds` is its cost for a row."""
        seconds *= self._n_visits
        total = np.zeros(shape)
        if seconds < 2 * _costs.SHORTEST_PASS:
            kernel(self.task(centre), *arguments, total)
        elif len(shape) > 1 and shape[-2] > _SHARED_WIDTH:
            # A cell's sum is the same whichever share it falls in.
            n_shares = min(count_threads(self.n_jobs), shape[-1] // 64)

            def fill(share: int, cancel: bytearray) -> None:
                kernel(self.task(centre, None, cancel, share, n_shares), *arguments, total)

            run_tasks(fill, range(n_shares), self.n_jobs, seconds=seconds)
        else:

            def add(block: tuple[int, int], cancel: bytearray) -> np.ndarray:
                part = np.zeros(shape)
                kernel(self.task(centre, block, cancel), *arguments, part)
                return part

            blocks = _blocks(self._n_visits, seconds, total.size * _costs.MERGE_CELL)
            run_tasks(add, blocks, self.n_jobs, seconds=seconds, on_result=total.__iadd__)
        if self._visits is not None:
            total *= self.length / self._n_visits
        return total

    def score_seconds(self, n_outputs: int) -> float:
        """Return the cost of a row's scores, or of its gradient."""
        return self._row_seconds * (0.75 + n_outputs / 4)

    def _product_seconds(self) -> float:
        n_dense, n_entries = self.rows.n_dense + 8, self._n_entries
        sparse = n_entries * (n_entries + n_dense / 4) * _costs.READ_ENTRY
        return n_dense**2 * _costs.DENSE_PRODUCT + sparse

    def weighting(self) -> Weighting:
        if self.weights is None:
            return Weighting.NONE
        is_whole = np.array_equal(self.weights, np.rint(self.weights))
        return Weighting.WHOLE if is_whole else Weighting.FRACTIONAL

    def rounded_columns(self) -> np.ndarray:
        # The values tell, where the type cannot: a table's columns share one matrix.
        layout, entries = self.layout, self._entries
        sample = self._dense[:: 1 + self.length // 2048]
        sample = sample if layout.dense_sources is None else sample[:, layout.dense_sources]
        sparse = np.zeros(layout.n_sparse, int)
        if entries is not None:
            np.maximum.at(sparse, entries.indices, _precisions(entries.data))
        return np.append(sparse, _precisions(sample).max(axis=0)) == 1

    def typical_values(self) -> np.ndarray:
        return self.rows.typical_values()

    def target_sums(self, function: Callable[..., np.ndarray]) -> np.ndarray:
        assert self.targets is not None
        return function(self.targets[:, 0], self.weights, self.offsets)

    def column_sums(self, shift: np.ndarray, skip_gaps: bool) -> np.ndarray:
        shape = (3, len(shift))
        return self._sum(core.linear_column_sums, shift, (skip_gaps,), shape, self._row_seconds)

    def products(self, shift: np.ndarray) -> np.ndarray:
        seconds = self._row_seconds + self._product_seconds()
        return self._sum(core.linear_gram, shift, (), (len(shift), len(shift)), seconds)

    def gradient(self, loss: Loss, centre: np.ndarray, theta: np.ndarray) -> np.ndarray:
        arguments, seconds = (loss.kernel(), theta), self.score_seconds(loss.n_outputs)
        return self._sum(core.linear_gradient, centre, arguments, (len(theta) + 2,), seconds)

    def hessian_diagonal(self, loss: Loss, centre: np.ndarray, theta: np.ndarray) -> np.ndarray:
        arguments, seconds = (loss.kernel(), theta), self.score_seconds(loss.n_outputs)
        return self._sum(core.linear_hessian_diagonal, centre, arguments, theta.shape, seconds)

    def hessian(
        self, loss: Loss, centre: np.ndarray, theta: np.ndarray, by_class: bool, negligible: float
    ) -> np.ndarray:
        n_outputs = loss.n_outputs
        n_blocks = n_outputs if by_class else 1
        size = len(theta) // n_blocks
        n_products = n_outputs if by_class else max(n_outputs * (n_outputs - 1) / 2, 1)
        seconds = self._row_seconds + n_products * self._product_seconds()
        arguments = (loss.kernel(), theta, negligible)
        return self._sum(core.linear_hessian, centre, arguments, (n_blocks, size, size), seconds)

    def precise_products(self, origin: np.ndarray) -> np.ndarray:
        ones, size = self.layout.n_columns, len(origin)
        total = np.zeros((2, size, size))

        def add(block: tuple[int, int], cancel: bytearray) -> np.ndarray:
            part = np.zeros_like(total)
            for rows, values in self.dense_rows(origin, *block, cells=max(16384, 32 * size)):
                if cancel[0]:
                    break
                assert self.targets is not None
                targets = self.targets[rows] - origin[ones + 1 :]
                values = np.concatenate([values[:, ones:], values[:, :ones], targets], axis=1)
                weights = None if self.weights is None else self.weights[rows]
                core.add_precise_gram(values, weights, part, cancel)
            return part

        seconds = self.length * self.row_cost * size * _costs.PRECISE_PRODUCT
        overhead = total.size * _costs.MERGE_PRECISE_CELL * (1 + size / 100)
        blocks, merge = _blocks(self.length, seconds, overhead), partial(core.add_precisely, total)
        run_tasks(add, blocks, self.n_jobs, seconds=seconds, on_result=merge)
        return total

    def row_products(self, centre: np.ndarray, factors: np.ndarray | None = None) -> np.ndarray:
        """Return the products of each row with each other, each column counting by its factor."""
        total = np.zeros((self.length, self.length))
        for turned in self._turned(centre, factors):
            total += turned.products(np.zeros(self.length + 1))[:-1, :-1]
        core.mirror_upper(total)
        return total

    def combine_rows(self, centre: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Return `amounts`, which is combinations × rows, times the design columns."""
        origin = np.zeros(self.length + 1)
        theta = np.append(amounts.T, np.zeros(len(amounts)))
        return np.vstack([turned.scores(origin, theta)[0] for turned in self._turned(centre)]).T

    def _turned(self, centre: np.ndarray, weights: np.ndarray | None = None) -> Iterator["Design"]:
        """Yield the design columns less `centre`, some at a time, as the rows of another design."""
        size, order = self.length, "F" if self._dense.flags.f_contiguous else "C"
        for start, stop in row_blocks(self.layout.n_columns, max(2**17 // size, size // 2, 1024)):
            columns = self.select(np.arange(start, stop)).columns(centre[start : stop + 1], order)
            yield self.of_lines(columns[:-1], None if weights is None else weights[start:stop])

    def of_lines(self, lines: np.ndarray, weights: np.ndarray | None = None) -> "Design":
        """Return a design with these rows, and the same threads."""
        return Design(lines, self.encoding, Layout(0, lines.shape[1]), None, weights, self.n_jobs)

    def columns(self, centre: np.ndarray, order: Any = "F") -> np.ndarray:
        """Return a copy of the design columns less `centre`, and the ones, as columns × rows.

        With the `order` "C", it is the rows that are contiguous.
        """
        columns = np.empty((self.length, self.layout.n_columns + 1), order=order).T

        def fill(block: tuple[int, int], cancel: bytearray) -> None:
            core.linear_dense_rows(self.task(centre, block), columns.T[slice(*block)])

        seconds = columns.size * _costs.READ_ENTRY
        run_tasks(fill, _blocks(self.length, seconds, 0), self.n_jobs, seconds=seconds)
        return columns

    def weighted_columns(self, centre: np.ndarray, origin: float) -> tuple[np.ndarray, np.ndarray]:
        """Return `columns`, and the first target less `origin`, times the roots of the weights."""
        assert self.targets is not None
        columns, target = self.columns(centre), self.targets[:, 0] - origin
        if self.weights is not None:
            roots = np.sqrt(self.weights)
            columns *= roots
            target *= roots
        return columns, target

    def dense_rows(
        self, centre: np.ndarray, start: int = 0, stop: int | None = None, cells: int = 2**21
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the rows a few at a time: their design columns less `centre`, and a 1."""
        stop = self.length if stop is None else stop
        width = self.layout.n_columns + 1
        step = max(1, cells // width)
        for first in range(start, stop, step):
            values = np.empty((min(step, stop - first), width))
            core.linear_dense_rows(self.task(centre, (first, first + len(values))), values)
            yield slice(first, first + len(values)), values

    def scores(self, centre: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, bool]:
        """Return the scores as (rows, outputs), and whether all are finite."""
        n_outputs = len(theta) // (self.layout.n_columns + 1)
        scores = np.empty((self.length, n_outputs))
        seconds = self.length * self.score_seconds(n_outputs)

        def fill(block: tuple[int, int], cancel: bytearray) -> bool:
            return core.linear_scores(self.task(centre, block, cancel), theta, scores)

        if seconds < 2 * _costs.SHORTEST_PASS:
            return scores, core.linear_scores(self.task(centre), theta, scores)
        blocks = _blocks(self.length, seconds, len(theta) * _costs.LOAD_PARAMETER)
        return scores, all(run_tasks(fill, blocks, self.n_jobs, seconds=seconds))

    def raise_fault(self) -> NoReturn:
        check_values(self.matrix, self.encoding.schema, allow_gaps=self._fills is not None)
        raise DataError(
            "y or a column of X varies by more than 1e140, or by less than 1e-140 without being "
            "constant, so its squares do not fit in float64; rescale it"
        )


def open_training_rows(
    schema: Schema,
    matrix: Matrix,
    targets: np.ndarray,
    weights: np.ndarray | None,
    impute: bool,
    n_jobs: int | None,
    earlier_gaps: tuple[int, ...] = (),
) -> Design:
    """Give each column its coefficients; `earlier_gaps` are categories that had gaps before."""
    encoding = Encoding(schema, earlier_gaps)
    if encoding.categories and (gaps := find_gap_columns(schema, matrix)):
        if not impute:
            row = int(np.isnan(matrix[:, gaps[0]]).argmax())
            raise missing_value_error(schema.names[gaps[0]], row)
        encoding = Encoding(schema, tuple(sorted({*gaps, *earlier_gaps})))
    return Design(matrix, encoding, encoding.training_layout(matrix), targets, weights, n_jobs)


def _precisions(values: np.ndarray) -> np.ndarray:
    """Return 0 for a gap or an exact integer, 1 for any other float32, and 2 for the rest."""
    is_exact = np.isnan(values) | ((values == np.rint(values)) & (np.abs(values) <= 2**24))
    with np.errstate(over="ignore"):
        return np.where(is_exact, 0, 1 + (values.astype(np.float32) != values))


def _blocks(n_rows: int, seconds: float, overhead: float) -> list[tuple[int, int]]:
    """Cut rows into a power of two of tasks, each long enough to repay its `overhead`."""
    task_seconds = max(_costs.SHORTEST_PASS, overhead, (seconds * _costs.SHORTEST_PASS / 4) ** 0.5)
    n_tasks = 1 << max(0, int(min(seconds / task_seconds, _MAX_TASKS)).bit_length() - 1)
    return row_blocks(n_rows, -(-n_rows // (8 * n_tasks)) * 8)


def _split_sparse(matrix: Any, layout: Layout) -> tuple[np.ndarray, Any]:
    """Return the layout's dense columns as an array, and its sparse ones as float64 CSR."""
    dense = np.empty((matrix.shape[0], 0))
    if layout.order is not None:
        dense = matrix[:, layout.order[layout.n_sparse :]].toarray()
        matrix = matrix[:, layout.order[: layout.n_sparse]]
    return dense, matrix.tocsr().astype(np.float64, copy=False)

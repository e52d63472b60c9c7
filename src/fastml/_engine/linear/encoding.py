"""The map from input columns to coefficients, and to the order in which kernels hold them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastml._data import Matrix, Schema


class Encoding:
    """Which coefficients belong to which input column; a trained model's is `encoding_`.

    A numeric column has one. A category has one for each level, in the order of its codes, and one
    more at the end if training met gaps in it. Each is the coefficient of a *design column*.

    Attributes
    ----------
    schema : Schema
    gap_columns : tuple of int
        The categories that have a coefficient for "missing".
    categories : list of int
        The positions of all the categories.
    n_coefficients : int
    """

    def __init__(self, schema: Schema, gap_columns: tuple[int, ...] = ()) -> None:
        self.schema, self.gap_columns = schema, gap_columns
        self.categories: list[int] = schema.level_counts.nonzero()[0].tolist()
        self.n_coefficients = int(self.offsets[-1]) if self.categories else schema.n_features

    @cached_property
    def offsets(self) -> np.ndarray:
        """Input column j has the coefficients from `offsets[j]` up to `offsets[j + 1]`."""
        widths = np.maximum(self.schema.level_counts, 1).astype(np.int64)
        widths[list(self.gap_columns)] += 1
        return np.concatenate([[0], widths.cumsum()])

    @cached_property
    def names(self) -> list[str]:
        """A readable name for each coefficient."""
        if not self.categories:
            return self.schema.names
        return [name for at in range(self.schema.n_features) for name in self.names_in(at)]

    def names_in(self, position: int) -> list[str]:
        """Return the names of one input column's coefficients."""
        column = self.schema.columns[position]
        names = [column.name]
        if column.levels is not None and len(column.levels):
            names = [f"{column.name}={_level_text(level)}" for level in column.levels]
        return names + [f"{column.name}=(missing)"] * (position in self.gap_columns)

    def missing_effects(self, coefficients: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Return what a NaN in each input column adds to each output, as (outputs, features).

        That is the column's average effect in training, or its coefficient for "missing".
        `coefficients` is (outputs, coefficients), and `means` is the model's `design_means_`.
        """
        effects = np.add.reduceat(coefficients * means, self.offsets[:-1], axis=1)
        for position in self.gap_columns:
            effects[:, position] = coefficients[:, self.offsets[position + 1] - 1]
        return effects

    def average_weightless_levels(self, coefficients: np.ndarray, means: np.ndarray) -> None:
        """Give a level whose rows all had no weight what an unseen one gets: the average effect."""
        for position in self.categories:
            own = slice(*self.offsets[position : position + 2])
            effects, shares = coefficients[:, own], means[own]
            effects[:, shares == 0] = (effects * shares).sum(axis=1, keepdims=True)

    def reference_levels(self, means: np.ndarray, fit_intercept: bool) -> list[int]:
        """Return the coefficients that an unpenalised fit holds at 0: each category's first.

        Without an intercept, the first category needs all its levels.
        """
        return [
            int(start + (means[start:stop] > 0).argmax())
            for position in self.categories[0 if fit_intercept else 1 :]
            for start, stop in [self.offsets[position : position + 2]]
        ]

    @cached_property
    def layout(self) -> "Layout":
        """The layout for dense input."""
        if not self.categories:
            return Layout(0, self.n_coefficients)
        counts, offsets = self.schema.level_counts, self.offsets
        numeric = np.flatnonzero(counts == 0)
        levels = np.flatnonzero(np.repeat(counts > 0, np.diff(offsets)))
        slot_starts = np.concatenate([[0], (counts[self.categories] + 1).cumsum(dtype=np.int64)])
        has_column = np.ones(slot_starts[-1], bool)
        has_column[slot_starts[1:] - 1] = np.isin(self.categories, self.gap_columns)
        slots = np.where(has_column, has_column.cumsum() - 1, -1).astype(np.int32)
        return Layout(
            len(levels),
            self.n_coefficients,
            np.concatenate([levels, offsets[numeric]]),
            numeric,
            (np.array(self.categories, np.int64), slot_starts, slots),
        )

    def training_layout(self, matrix: Matrix) -> "Layout":
        """Return the layout in which to train on this matrix, and on others like it."""
        if isinstance(matrix, np.ndarray):
            return self.layout
        n_rows, width = matrix.shape
        if matrix.format == "csr":
            counts = np.bincount(matrix.indices, minlength=width)
        else:
            counts = np.diff(matrix.indptr)
        # Only dense columns are centred exactly, which a mostly filled column may need.
        is_dense = counts > 0.5 * n_rows
        if not is_dense.any():
            return Layout(width, width)
        return Layout(int(width - is_dense.sum()), width, np.argsort(is_dense, kind="stable"))


class Layout(NamedTuple):
    """The design columns as kernels and solvers order them: sparse ones first, then dense."""

    n_sparse: int
    n_columns: int
    order: np.ndarray | None = None  # each one's coefficient; None if that is its own position
    dense_sources: np.ndarray | None = None  # their columns in a dense matrix; None for all
    categories: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None  # see use_categories

    def to_coefficients(self, values: np.ndarray) -> np.ndarray:
        """Reorder the last axis from this layout to the order of the coefficients."""
        if self.order is None:
            return values
        reordered = np.empty_like(values)
        reordered[..., self.order] = values
        return reordered

    def from_coefficients(self, values: np.ndarray) -> np.ndarray:
        """Reorder the last axis from the order of the coefficients to this layout."""
        return values if self.order is None else values[..., self.order]

    def from_thetas(self, thetas: np.ndarray) -> np.ndarray:
        """Do the same for rows of coefficients that end in an intercept."""
        return thetas if self.order is None else thetas[:, np.append(self.order, -1)]

    def coefficient_indices(self) -> np.ndarray:
        """Return each column's coefficient."""
        return np.arange(self.n_columns) if self.order is None else self.order


def _level_text(level: object) -> str:
    is_whole = isinstance(level, float | np.floating) and float(level).is_integer()
    return str(level).removesuffix(".0") if is_whole else str(level)


def find_gap_columns(schema: Schema, matrix: Matrix) -> tuple[int, ...]:
    """Return the categories that have missing values."""
    categories = schema.level_counts.nonzero()[0].tolist()
    return tuple(position for position in categories if np.isnan(matrix[:, position].sum()))

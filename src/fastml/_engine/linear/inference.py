"""Standard errors of unpenalised fits, from the factor of the Hessian that training leaves."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastml._engine.linear.design import Design
from fastml._engine.linear.encoding import Encoding
from fastml._engine.linear.factor import dependencies, factor_matrix
from fastml._engine.linear.passes import Weighting
from fastml._errors import DataError, ModelFileError
from fastml._model_file import checked_array


class Inference(NamedTuple):
    """What inference needs of training. Its parameters are those of the solvers.

    That is, columns are in the training layout, and centred if the model has an intercept.
    """

    factor: np.ndarray  # U, where UᵀU is the mean Hessian
    order: np.ndarray | None  # each column's coefficient, as in Layout
    n_rows: int  # of positive weight
    weight: float
    losses: list[float]  # each target's mean squared residual, or the mean log loss
    null_losses: list[float]  # the same for a model without features
    shortfalls: list[float]  # each target's squared distance from the optimum, by that Hessian
    is_centred: bool  # whether that model has a constant
    weighting: Weighting
    unbounded: np.ndarray  # (outputs, coefficients + 1): which have no finite estimate
    n_absorbed: int = 0  # the independent fixed effects that were fitted besides

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.factor.diagonal()))

    @property
    def has_intercept(self) -> bool:
        return bool(self.factor[:, -1].any())

    def residual_freedom(self, n_rows: int) -> int:
        """Return the rows left over after fitting the parameters, of which there must be some."""
        if n_rows <= (count := self.rank + self.n_absorbed):
            raise DataError(
                f"{n_rows} rows leave nothing to estimate the noise from, after fitting "
                f"{count} parameters"
            )
        return n_rows - count

    def of_last_output(self, size: int) -> "Inference":
        """Keep only the last output's own block of the Hessian, which has `size` parameters."""
        n_outputs = len(self.factor) // size
        own = self.factor[:, n_outputs - 1 :: n_outputs]
        return self if n_outputs == 1 else self._replace(factor=factor_matrix(own.T @ own)[0])

    def contrasts(self, means: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """Return coefficients as combinations of one output's parameters; -1 is the intercept."""
        order = np.arange(len(means)) if self.order is None else self.order
        contrasts = (terms[:, None] == np.append(order, -1)).astype(float)
        contrasts[terms < 0, :-1] = -means[order]
        return contrasts

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        """Return rows × U⁻¹, whose squared lengths are variances; skipped columns count as 0."""
        from scipy.linalg import solve_triangular

        kept = np.flatnonzero(self.factor.diagonal())
        factor = self.factor if len(kept) == len(self.factor) else self.factor[np.ix_(kept, kept)]
        return solve_triangular(factor, rows[:, kept].T, trans="T", check_finite=False).T

    def is_estimable(self, contrasts: np.ndarray) -> np.ndarray:
        """Tell which of these combinations of the parameters the data determines."""
        dependent, multiples = dependencies(self.factor)
        scales = np.linalg.norm(self.factor, axis=0)
        multiples[np.abs(multiples) * scales < 1e-7 * scales[dependent, None]] = 0
        gaps = np.abs(contrasts[:, dependent] - contrasts @ multiples.T)
        sizes = np.abs(contrasts[:, dependent]) + np.abs(contrasts) @ np.abs(multiples.T)
        return (gaps <= 1e-7 * sizes).all(axis=1) & (contrasts[:, scales > 0] != 0).any(axis=1)

    def design_rows(self, design: Design, means: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield blocks of a design's rows as the factor's columns."""
        centre = np.append(design.layout.from_coefficients(means) * self.has_intercept, 0)
        columns = design.layout.to_coefficients(np.arange(len(means)))
        columns = np.append(columns if self.order is None else columns[self.order], len(means))
        n_outputs = len(self.factor) // len(columns)
        is_in_order = bool((np.diff(columns) == 1).all())
        # Narrow blocks stay in the cache; wide ones need many rows to repay their products.
        cells = min(2**22 // n_outputs, max(2**16, 2048 * len(columns)))
        for rows, values in design.dense_rows(centre, cells=cells):
            yield rows, values if is_in_order else values[:, columns]

    def to_state(self) -> dict[str, Any]:
        """Return the fields as plain values and arrays."""
        return {
            "factor": pack(self.factor),
            "order": self.order,
            "n_rows": self.n_rows,
            "weight": self.weight,
            "losses": np.array([self.losses, self.null_losses, self.shortfalls]),
            "is_centred": self.is_centred,
            "weighting": int(self.weighting),
            "unbounded": self.unbounded,
        }

    @classmethod
    def from_state(
        cls, state: dict[str, Any], n_coefficients: int, n_outputs: int, n_targets: int
    ) -> "Inference":
        """Rebuild from `to_state`, trusting none of it."""
        factor = unpack(state["factor"], "factor", (n_coefficients + 1) * n_outputs)
        order, n_rows, weight = state["order"], state["n_rows"], state["weight"]
        if order is not None:
            order = checked_array(order, "order", np.int64, (n_coefficients,))
            if not np.array_equal(np.sort(order), np.arange(n_coefficients)):
                raise ModelFileError("the order of the factor's columns is not valid")
        if type(n_rows) is not int or type(weight) is not float or not (n_rows > 0 < weight):
            raise ModelFileError("the number or weight of the training rows is not valid")
        losses, null_losses, shortfalls = finite_array(state["losses"], "losses", (3, n_targets))
        is_centred, weighting = state["is_centred"], state["weighting"]
        if type(is_centred) is not bool or weighting not in list(Weighting):
            raise ModelFileError("is_centred or weighting is not valid")
        shape = (n_outputs * n_targets, n_coefficients + 1)
        return cls(
            factor,
            order,
            n_rows,
            weight,
            losses.tolist(),
            null_losses.tolist(),
            shortfalls.tolist(),
            is_centred,
            Weighting(weighting),
            checked_array(state["unbounded"], "unbounded", np.bool_, shape),
        )


class Absorbed(NamedTuple):
    """What inference needs of an unpenalised fit with fixed effects."""

    positions: list[int]  # of the absorbed columns
    terms: np.ndarray  # the other coefficients, without reference levels
    inference: Inference  # on those
    n_singletons: int  # rows that were left out, as their own effects fit them exactly
    variances: np.ndarray  # of the targets, over the other rows
    effects: np.ndarray | None = None  # on the terms' columns and the targets; not saved

    def to_state(self) -> dict[str, Any]:
        """Return the fields as plain values and arrays."""
        return {
            "positions": self.positions,
            "terms": self.terms,
            "inference": self.inference.to_state(),
            "counts": [self.inference.n_absorbed, self.n_singletons],
            "variances": self.variances,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], encoding: Encoding, n_targets: int) -> "Absorbed":
        """Rebuild from `to_state`, trusting none of it."""
        positions, (n_absorbed, n_singletons) = state["positions"], state["counts"]
        terms = checked_array(state["terms"], "terms", np.int64, (None,))
        if (
            any(type(n) is not int or n < 0 for n in (*positions, n_absorbed, n_singletons))
            or not (positions and set(positions) <= set(encoding.categories))
            or not (np.diff(terms, prepend=-1, append=encoding.n_coefficients) > 0).all()
        ):
            raise ModelFileError("the absorbed columns are not valid")
        inference = Inference.from_state(state["inference"], len(terms), 1, n_targets)
        variances = finite_array(state["variances"], "variances", (n_targets,))
        inference = inference._replace(n_absorbed=n_absorbed)
        return cls(positions, terms, inference, n_singletons, variances)


def finite_array(value: Any, name: str, shape: tuple[int | None, ...]) -> np.ndarray:
    """Return a writable copy of a saved float64 array, if it has this shape and is finite."""
    array = checked_array(value, name, np.float64, shape)
    if not np.isfinite(array).all():
        raise ModelFileError(f"{name} holds values that are not finite")
    return array.copy()


def pack(matrix: np.ndarray) -> np.ndarray:
    """Return the upper triangle, row by row."""
    return matrix[~np.tri(len(matrix), k=-1, dtype=bool)]


def unpack(value: Any, name: str, size: int) -> np.ndarray:
    """Return the upper triangular matrix that `pack` stored."""
    packed = finite_array(value, name, (size * (size + 1) // 2,))
    matrix = np.zeros((size, size))
    matrix[~np.tri(size, k=-1, dtype=bool)] = packed
    return matrix

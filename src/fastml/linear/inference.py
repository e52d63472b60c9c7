"""Standard errors of unpenalised fits, from the factor of the Hessian that training leaves."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastml._dispatch import core
from fastml._errors import ModelFileError
from fastml._model_file import checked_array
from fastml.linear.design import Design
from fastml.linear.solvers.factor import dependencies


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

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.factor.diagonal()))

    @property
    def has_intercept(self) -> bool:
        return bool(self.factor[:, -1].any())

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
        for rows, values in design.dense_rows(centre, cells=2**22 // n_outputs):
            yield rows, values[:, columns]

    def to_state(self) -> dict[str, Any]:
        """Return the fields as plain values and arrays."""
        return {
            "factor": pack(self.factor),
            "order": self.order,
            "n_rows": self.n_rows,
            "weight": self.weight,
            "losses": np.array([self.losses, self.null_losses]),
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
        losses = finite_array(state["losses"], "losses", (2, n_targets))
        return cls(factor, order, n_rows, weight, losses[0].tolist(), losses[1].tolist())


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


def sandwich_variances(
    inference: Inference,
    contrasts: np.ndarray,
    blocks: Iterator[tuple[slice, np.ndarray]],
    slopes: np.ndarray,
    curvatures: np.ndarray | None,
    errors: str,
    groups: tuple[np.ndarray, int] | None,
) -> np.ndarray:
    """Return the robust or clustered variance of each contrast.

    `slopes` (rows, outputs) and `curvatures` (rows; for HC2 and HC3) are each row's derivatives of
    the mean loss by its scores.
    """
    n_rows, rank = inference.n_rows, inference.rank
    # A row moves the estimates by its gradient times these.
    influence = np.array(contrasts, order="C")
    core.solve_factored(inference.factor, influence)
    totals = np.zeros((1 if groups is None else groups[1], len(contrasts)))
    for rows, values in blocks:
        gradients = (values[:, :, None] * slopes[rows, None, :]).reshape(len(values), -1)
        moves = gradients @ influence.T
        if groups is not None:
            np.add.at(totals, groups[0][rows], moves)
            continue
        if curvatures is not None:
            leverages = curvatures[rows] * (inference.whiten(values) ** 2).sum(axis=1)
            remainders = np.maximum(1 - leverages, 1e-12)
            moves /= remainders[:, None] ** (0.5 if errors == "HC2" else 1)
        totals += (moves**2).sum(axis=0)
    if groups is None:
        return totals[0] * (n_rows / (n_rows - rank) if errors == "HC1" else 1)
    return (totals**2).sum(axis=0) * groups[1] / (groups[1] - 1) * (n_rows - 1) / (n_rows - rank)

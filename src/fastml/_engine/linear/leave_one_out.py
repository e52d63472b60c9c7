"""Ridge's leave-one-out errors at any number of strengths, from one eigendecomposition.

Leaving a row out divides its residual by 1 − its leverage.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.passes import MAX_GRAM_WIDTH
from fastml._engine.linear.problem import Problem
from fastml._engine.linear.row_space import RowSpace, inverse_ridges
from fastml._errors import ParameterError

# Rows, and for each strength their residuals (rows × targets) and 1 − their leverages.
Blocks = Iterator[tuple[slice, np.ndarray, np.ndarray]]
_N_PARTS = 100


def leave_one_out(
    problem: Problem, design: Design, space: RowSpace | None, strengths: np.ndarray
) -> np.ndarray:
    """Return (strengths, parts) mean squared errors, whose mean over the parts is that of all rows.

    Rows are dealt into up to 100 parts, whose spread gives a standard error.
    """
    weights = np.ones(design.length) if design.weights is None else design.weights
    shares, n_parts = weights / weights.sum(), min(design.length, _N_PARTS)
    find = partial(_by_rows, space) if problem.moments.covariances is None else _by_columns
    errors = np.zeros((n_parts, len(strengths)))
    for rows, residuals, remainders in find(problem, design, shares, strengths):
        # A row that an unpenalised column fits exactly tells nothing about the penalty.
        squares = (residuals**2).mean(axis=2) / np.where(
            remainders > 1e-14, remainders, np.inf
        ) ** 2
        parts = np.arange(rows.start, rows.stop, dtype=np.int32)[None] % n_parts
        core.move_between_levels(squares.T.copy(), None, errors, parts, shares[rows])
    return np.ascontiguousarray(errors.T) * n_parts


def _by_columns(
    problem: Problem, design: Design, shares: np.ndarray, strengths: np.ndarray
) -> Blocks:
    assert design.targets is not None
    (gram, linears), free, least = problem.quadratic(), problem.penalty.free, strengths.min()
    ridges = problem.penalty.strengths()[1]
    matrix = gram + np.diag(least * ridges)
    scales = free / np.sqrt(np.where(free, matrix.diagonal(), 1))
    sizes, vectors = np.linalg.eigh(matrix * scales * scales[:, None])
    basis = scales[:, None] * vectors[:, sizes > 1e-13] / np.sqrt(sizes[sizes > 1e-13])
    # In the next basis, that matrix is the identity and the penalty is diagonal.
    sizes, vectors = np.linalg.eigh(basis.T * ridges @ basis)
    basis = basis @ vectors
    inverses = 1 / (1 + np.outer(strengths - least, np.maximum(sizes, 0)))
    solutions = (inverses[:, None] * (linears @ basis)).reshape(len(strengths) * len(linears), -1)
    cells = 2**15 * problem.size // max(problem.size, len(solutions))
    for rows, values in design.dense_rows(problem.centre, cells=max(cells, 256 * problem.size)):
        turned = basis.T @ values.T
        fitted = (solutions @ turned).reshape(len(strengths), design.n_targets, -1)
        residuals = design.targets[rows] - fitted.transpose(0, 2, 1)
        yield rows, residuals, 1 - inverses @ turned**2 * shares[rows]


def _by_rows(
    space: RowSpace | None,
    problem: Problem,
    design: Design,
    shares: np.ndarray,
    strengths: np.ndarray,
) -> Blocks:
    from scipy.linalg import null_space

    if design.length > MAX_GRAM_WIDTH:
        raise ParameterError("the table is too large both ways to leave one row out; pass cv=5")
    assert design.targets is not None
    roots, free, inverses = np.sqrt(shares), problem.penalty.free, inverse_ridges(problem)
    products = space.products if space else design.row_products(problem.centre, inverses)
    products = products * roots * (roots[:, None] / (problem.penalty.l2 or 1))
    unpenalised = np.flatnonzero(free[:-1] & (inverses == 0))
    lines = design.select(unpenalised).columns(problem.centre[np.append(unpenalised, -1)]) * roots
    lines[-1] *= free[-1]
    # Residuals lie in the directions that unpenalised columns leave.
    basis = null_space(lines / np.maximum(np.linalg.norm(lines, axis=1, keepdims=True), 1e-300))
    sizes, vectors = np.linalg.eigh(basis.T @ products @ basis)
    basis = basis @ vectors
    kept = 1 / (1 + np.maximum(sizes, 0) / strengths[:, None])
    kept /= kept.max(axis=1, keepdims=True, initial=1e-300)  # only ratios matter
    residuals = basis @ (kept[:, :, None] * (basis.T @ (design.targets * roots[:, None])))
    residuals /= np.where(roots, roots, np.inf)[:, None]
    yield slice(0, design.length), residuals, kept @ (basis**2).T

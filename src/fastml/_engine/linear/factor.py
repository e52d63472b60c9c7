"""Cholesky factors in which dependent columns were skipped, leaving zero rows."""

import numpy as np

from fastml._dispatch import core

# Doubles cannot tell a smaller unexplained share of a column's variance from rounding.
DEPENDENT_SHARE = 1e-11


def factor_matrix(matrix: np.ndarray, ridge: float = 0.0) -> tuple[np.ndarray, int]:
    """Return the factor of matrix + ridge × I, and the number of columns skipped."""
    everything = core.LinearPenalty(0, ridge, False, np.ones(len(matrix), bool), 0)
    return everything.factor(matrix, DEPENDENT_SHARE)


def solve_factored(factor: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Return (UᵀU)⁻¹ vector, with zero for the columns skipped."""
    solution = np.array(vector, ndmin=2, order="C")
    core.solve_factored(factor, solution)
    return solution.reshape(vector.shape)


def dependencies(factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the dependent columns, and for each the row of multiples of others that makes it."""
    scales = np.sqrt(np.einsum("ij,ij->j", factor, factor))
    dependent = np.flatnonzero((factor.diagonal() == 0) & (scales > 0))
    multiples = np.ascontiguousarray(factor.T[dependent])
    core.solve_factored(factor, multiples, forward=False)
    # Rounding must not tie in a column whose units are far smaller.
    parts = np.abs(multiples) * scales
    multiples[parts < 1e-11 * parts.max(axis=1, keepdims=True)] = 0
    return dependent, multiples


def shorten(thetas: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Return, for each row of `thetas`, the shortest parameters that give the same scores."""
    dependent, null = dependencies(factor)
    if not len(dependent):
        return thetas
    null[np.arange(len(dependent)), dependent] = -1
    # The rows of `null` leave the scores alone, so their least-squares fit can be taken away.
    gram = np.zeros((len(null) + 1, len(null) + 1))
    task = core.LinearTask(core.LinearRows(null.T), np.zeros(len(gram)), None, 0, len(factor))
    core.linear_gram(task, gram)
    null_factor, _ = factor_matrix(gram[:-1, :-1])
    for _ in range(2):  # the second turn removes the first one's rounding
        amounts = solve_factored(null_factor, np.einsum("ij,kj->ki", null, thetas))
        thetas = thetas - np.einsum("ki,ij->kj", amounts, null)
    return thetas

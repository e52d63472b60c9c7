"""Columns that differ from a combination of others only by rounding to float32.

Sums are in float64, so to a solver that rounding looks like a faint signal, which it fits with huge
coefficients. Such columns are found in a fit's factor, and left out of a second fit.
"""

from collections.abc import Callable

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.factor import dependencies, factor_matrix, solve_factored
from fastml._engine.linear.passes import Passes
from fastml._engine.linear.problem import Penalty, Solution
from fastml._engine.linear.solvers.direct import shortest

# The rounding of a column, as shares of its variance and of its squared mean. The first is larger,
# since the column may have been centred after it was rounded.
_OF_VARIANCE, _OF_MEAN = 1e-12, 2.0**-46


def fit_at_input_precision(
    fit: Callable[[Penalty], Solution], penalty: Penalty, passes: Passes
) -> Solution:
    """Call `fit`, and again if need be."""
    solution = fit(penalty)
    problem, factor, settings = solution.problem, solution.factor, solution.problem.settings
    if factor is None or not penalty.is_zero or settings.tol == 0:
        return solution
    least = solution.least_curvature
    if not least and np.array_equal(factor.diagonal() > 0, problem.anchored().penalty.free):
        least = core.least_eigenvalue(factor)
    if least > 100 * (_OF_VARIANCE + _OF_MEAN * problem.largest_offset):
        return solution
    is_rounded = passes.layout.to_coefficients(passes.rounded_columns())
    if not is_rounded.any():
        return solution

    size, n_outputs = problem.size, problem.n_outputs
    means = problem.means[:size] * settings.fit_intercept
    is_free = problem.penalty.free[::n_outputs] & (means != 0)
    offsets = np.divide(means**2, problem.moments.variances[:size], np.zeros(size), where=is_free)
    # One class's block of the Hessian shows the same dependencies as the whole.
    own = factor[:, n_outputs - 1 :: n_outputs]
    products = np.einsum("ki,kj->ij", own, own)
    is_rounded = np.append(problem.layout.from_coefficients(is_rounded), False)
    noises = products.diagonal() * (_OF_VARIANCE + _OF_MEAN * offsets) * is_rounded
    # Taking the rounding off the diagonal leaves no pivot for a column that has nothing more.
    coarse = factor_matrix(products - np.diag(noises))[0]
    dependent, multiples = dependencies(coarse)
    constant = np.flatnonzero((noises > 0) & ~coarse.any(axis=0))
    noises = noises[dependent] + np.einsum("ij,j", multiples**2, noises)
    is_noise = factor.diagonal()[n_outputs - 1 :: n_outputs][dependent] ** 2 <= noises
    if not (noises[is_noise].any() or len(constant)):
        return solution
    coarse[:, dependent] = 0
    dependent, multiples, noises = dependent[is_noise], multiples[is_noise], noises[is_noise]
    _drop_chance_multiples(multiples, noises, coarse, means, means[dependent])

    factors = np.ones(size - 1) if penalty.factors is None else penalty.factors.copy()
    factors[problem.layout.coefficient_indices()[np.union1d(dependent, constant)]] = np.inf
    solution = fit(penalty._replace(factors=factors))
    if (factor := solution.factor) is None:
        return solution
    for output in range(n_outputs):
        own = factor[:, output::n_outputs]
        own[:, dependent] = np.einsum("ij,kj->ik", own, multiples)
    coarse[:, dependent] = np.einsum("ij,kj->ik", coarse, multiples)
    return shortest(solution._replace(factor=coarse))._replace(factor=factor)


def _drop_chance_multiples(
    multiples: np.ndarray,
    noises: np.ndarray,
    factor: np.ndarray,
    means: np.ndarray,
    own_means: np.ndarray,
) -> None:
    """Remove from each combination the columns, and the constant, that only fit its rounding."""
    inflations = solve_factored(factor, np.eye(len(factor))).diagonal()
    for row, noise, own_mean in zip(multiples, noises, own_means, strict=True):
        row[row**2 <= noise * inflations] = 0
        constant, direction = own_mean - (row * means).sum(), (row != 0) * inflations * means
        if constant**2 < noise * (variance := (direction * means).sum()):
            row += direction * (constant / variance)

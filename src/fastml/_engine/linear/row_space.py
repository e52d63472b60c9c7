"""Wide rows under a ridge penalty, restated with as many columns as rows.

The optimum is a combination of the rows, so any columns that give the rows the same products
with each other pose the same problem. A Cholesky factor of those products is such a set.
"""

import numpy as np

from fastml._data import Schema
from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.encoding import Encoding, Layout
from fastml._engine.linear.factor import factor_matrix
from fastml._engine.linear.passes import NARROW, Passes
from fastml._engine.linear.problem import Penalty, Problem

_MAX_ROWS = 500
_MAX_VARIANCE_RATIO = 1e4  # beyond it, the largest column rounds the others out of the products


def suits_row_space(problem: Problem, passes: Passes) -> bool:
    """Tell whether the problem can be restated, and would be quicker so."""
    penalty, width = problem.penalty, problem.size - 1
    if width < NARROW or not (penalty.l2 and penalty.is_smooth):
        return False
    if not isinstance(passes, Design) or problem.settings.is_descent:
        return False
    length, is_sparse = passes.length, passes.row_cost < width / 8
    if is_sparse or length > min(_MAX_ROWS, width / 4):
        return False
    is_free = penalty.free[:: problem.n_outputs][:-1]
    factors = inverse_ridges(problem)[is_free]
    if not (len(factors) and factors.all()):
        return False
    squares = problem.scales()[:: problem.n_outputs][:-1][is_free] ** 2 * factors
    return bool(squares.max() < _MAX_VARIANCE_RATIO * np.median(squares))


def inverse_ridges(problem: Problem) -> np.ndarray:
    """Return the L2 strength over each column's own; 0 if it has none, or is not free."""
    penalty, step = problem.penalty, problem.n_outputs
    ridges = (penalty.strengths()[1] * penalty.free)[:-step:step]
    return penalty.l2 / np.where(ridges, ridges, np.inf)


class RowSpace:
    """`design` and `penalty` stand for a problem's rows, less its centre, and its penalty."""

    def __init__(self, problem: Problem, wide: Design) -> None:
        self._wide, self._centre, size = wide, problem.centre, wide.length
        self._inverses = inverse_ridges(problem)
        self.products = wide.row_products(problem.centre, self._inverses)
        self._factor = factor_matrix(self.products)[0]
        encoding, layout = Encoding(Schema(size)), Layout(0, size)
        self.design = Design(
            self._factor.T, encoding, layout, wide.targets, wide.weights, wide.n_jobs, wide.offsets
        )
        self.penalty = Penalty(l2=problem.given.l2, is_summed=problem.given.is_summed)

    def widened(self, thetas: np.ndarray) -> np.ndarray:
        """Turn rows of parameters for `design` into those of the problem's solvers."""
        amounts = thetas[:, :-1].copy()
        core.solve_factored(self._factor, amounts, forward=False)
        slopes = self._wide.combine_rows(self._centre, amounts) * self._inverses
        return np.hstack([slopes, thetas[:, -1:]])

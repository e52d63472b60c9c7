"""Squared loss with an L1 penalty or bounds, on a working set of dense columns and few rows."""

import numpy as np

from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.losses import SquaredLoss
from fastml._engine.linear.passes import Objective
from fastml._engine.linear.problem import Problem, Result
from fastml._engine.linear.solvers.dual import solve_dual
from fastml._engine.linear.solvers.working_set import solve_on_gram, sweep_tolerance

# Below this, the Gram matrix costs less than the sweeps would.
_FEWEST_COLUMNS = 150
_COLUMNS_PER_SWEEP = 12


def solve_on_columns(
    problem: Problem, objective: Objective, theta: np.ndarray, first: tuple[float, np.ndarray]
) -> Result:
    """Sweep for as long as a Gram matrix would take, and only then turn to one.

    It is a `SubsetSolver`.
    """
    design, settings = objective.passes, problem.settings
    if problem.size < _FEWEST_COLUMNS:
        return solve_on_gram(problem, objective, theta, first)
    assert isinstance(design, Design) and design.targets is not None
    assert isinstance(objective.loss, SquaredLoss)
    columns, target = design.columns(problem.centre), design.targets[:, 0] - objective.loss.origin
    if design.weights is not None:
        roots = np.sqrt(design.weights)
        columns *= roots
        target *= roots
    # The sums below are not divided by the weight, so the penalty is multiplied by it.
    summed = problem.with_penalty(objective.weight, problem.penalty.free)
    budget = min(problem.size // _COLUMNS_PER_SWEEP, settings.max_iter or problem.size)

    def sweep(most: int) -> tuple[int, bool]:
        residuals = core.combine_columns(columns, theta) - target
        tolerance = sweep_tolerance(settings)
        return core.sweep_columns(columns, residuals, theta, summed.penalty, tolerance, most)

    n_sweeps, converged = sweep(budget)
    if not converged and np.count_nonzero(theta) > design.length:
        theta[:-1] = solve_dual(
            summed.penalty, design, columns[:-1], target - theta[-1] * columns[-1], theta[:-1]
        )
        converged = sweep(2)[1]
    if converged:
        return Result(theta, n_sweeps, True)
    return solve_on_gram(problem, objective, theta, objective.evaluate(theta))

"""The linear engine: `solve(passes, loss, penalty, start)` returns a `Fit`.

`encoding` maps input columns to coefficients, and `design` wraps rows in memory. The `solvers` see
rows only through the sums in `passes`, and a loss only through the contract in `losses`. `stream`
keeps such sums across chunks; `inference` and `robust` give standard errors.
"""

from fastml._engine.linear.fit import Fit
from fastml._engine.linear.losses import HuberLoss, LogLoss, Loss, SquaredLoss
from fastml._engine.linear.passes import Passes
from fastml._engine.linear.problem import MAX_GRAM_WIDTH, Penalty, Settings
from fastml._engine.linear.solving import solve, solve_chunk

__all__ = [
    "MAX_GRAM_WIDTH",
    "Fit",
    "HuberLoss",
    "LogLoss",
    "Loss",
    "Passes",
    "Penalty",
    "Settings",
    "SquaredLoss",
    "solve",
    "solve_chunk",
]

"""The linear engine: `solving.solve(passes, loss, penalty, start)` returns a `Fit`.

`encoding` maps input columns to coefficients, and `design` wraps rows in memory. The `solvers` see
rows only through the sums in `passes`, and a loss only through the contract in `losses`. `stream`
keeps such sums across chunks; `inference` and `robust` give standard errors.
"""

"""Linear and logistic models.

The estimators (`regression`, `logistic`) map input columns to coefficients (`encoding`), wrap the
rows (`design`), and hand them to `solvers`, which see them only through the sums in `passes`.
`streaming` keeps such sums across chunks; `inference` and `summary` give the standard errors.
"""

from fastml.linear.logistic import LogisticRegression
from fastml.linear.regression import ElasticNet, Lasso, LinearRegression, Ridge

__all__ = ["ElasticNet", "Lasso", "LinearRegression", "LogisticRegression", "Ridge"]

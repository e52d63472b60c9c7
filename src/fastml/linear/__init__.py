"""Linear and logistic models: parameters in, fitted attributes out, around `_engine.linear`."""

from fastml.linear.logistic import LogisticRegression
from fastml.linear.regression import ElasticNet, Lasso, LinearRegression, Ridge

__all__ = ["ElasticNet", "Lasso", "LinearRegression", "LogisticRegression", "Ridge"]

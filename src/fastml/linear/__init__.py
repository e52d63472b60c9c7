"""Linear and logistic models: parameters in, fitted attributes out, around `_engine.linear`."""

from fastml.linear.cross_validated import ElasticNetCV, LassoCV, LogisticRegressionCV, RidgeCV
from fastml.linear.generalised import GammaRegressor, PoissonRegressor, TweedieRegressor
from fastml.linear.logistic import LogisticRegression
from fastml.linear.paths import enet_path, lasso_path
from fastml.linear.regression import ElasticNet, Lasso, LinearRegression, Ridge

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "GammaRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "PoissonRegressor",
    "Ridge",
    "RidgeCV",
    "TweedieRegressor",
    "enet_path",
    "lasso_path",
]

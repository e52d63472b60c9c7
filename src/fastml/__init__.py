"""Fast random forests and gradient-descent linear models for tabular data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastml._loading import load
    from fastml._onnx import register_skl2onnx, to_onnx
    from fastml._reader.frame import read_table
    from fastml._to_sklearn import to_sklearn
    from fastml.forest import (
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
        RandomSurvivalForest,
        SelectionForestClassifier,
        SelectionForestRegressor,
    )
    from fastml.forest.auto import AutoForestClassifier, AutoForestRegressor
    from fastml.forest.quantile import QuantileForestRegressor
    from fastml.linear import (
        ElasticNet,
        ElasticNetCV,
        GammaRegressor,
        Lasso,
        LassoCV,
        LinearRegression,
        LogisticRegression,
        LogisticRegressionCV,
        PoissonRegressor,
        Ridge,
        RidgeCV,
        TweedieRegressor,
        enet_path,
        lasso_path,
    )

__version__ = "0.2.0"

__all__ = [
    "AutoForestClassifier",
    "AutoForestRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ElasticNet",
    "ElasticNetCV",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GammaRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "PoissonRegressor",
    "QuantileForestRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RandomSurvivalForest",
    "Ridge",
    "RidgeCV",
    "SelectionForestClassifier",
    "SelectionForestRegressor",
    "TweedieRegressor",
    "enet_path",
    "lasso_path",
    "load",
    "read_table",
    "register_skl2onnx",
    "to_onnx",
    "to_sklearn",
]

# Names load on first use, so that the command starts quickly.
_HOMES = {
    "load": "_loading",
    "read_table": "_reader.frame",
    **dict.fromkeys(["register_skl2onnx", "to_onnx"], "_onnx"),
    "to_sklearn": "_to_sklearn",
    **dict.fromkeys(["AutoForestClassifier", "AutoForestRegressor"], "forest.auto"),
    "QuantileForestRegressor": "forest.quantile",
    **dict.fromkeys(
        ["ElasticNet", "Lasso", "LinearRegression", "LogisticRegression", "Ridge"], "linear"
    ),
    **dict.fromkeys(["GammaRegressor", "PoissonRegressor", "TweedieRegressor"], "linear"),
    **dict.fromkeys(["ElasticNetCV", "LassoCV", "LogisticRegressionCV", "RidgeCV"], "linear"),
    **dict.fromkeys(["enet_path", "lasso_path"], "linear"),
}


def __getattr__(name: str) -> Any:
    if name in ("dask", "explain", "plot"):
        return import_module(f"fastml.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'fastml' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"fastml.{_HOMES.get(name, 'forest')}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

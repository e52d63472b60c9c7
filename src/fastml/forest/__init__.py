"""Decision trees and the forests made of them.

The public modules are the estimators, over `_forest` and `_model`. `_recipe` turns their parameters
into what the engine, `fastml._engine.trees`, needs.
"""

from fastml.forest.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from fastml.forest.random_forest import RandomForestClassifier, RandomForestRegressor
from fastml.forest.selection import SelectionForestClassifier, SelectionForestRegressor
from fastml.forest.survival import RandomSurvivalForest
from fastml.forest.trees import DecisionTreeClassifier, DecisionTreeRegressor

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RandomSurvivalForest",
    "SelectionForestClassifier",
    "SelectionForestRegressor",
]

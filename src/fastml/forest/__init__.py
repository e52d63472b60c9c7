"""Decision trees and the forests made of them.

`trees`, `random_forest` and `selection` are the estimators, over `_model`. Training goes from
`_parameters` and `_training_set` through `_encoding` and `_growing` to an `_ensemble` of `_tree`s.
"""

from fastml.forest.random_forest import RandomForestClassifier, RandomForestRegressor
from fastml.forest.selection import SelectionForestClassifier, SelectionForestRegressor
from fastml.forest.trees import DecisionTreeClassifier, DecisionTreeRegressor

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "SelectionForestClassifier",
    "SelectionForestRegressor",
]

"""The tree engine: `grow(data, recipe, executor)` returns an `Ensemble`.

A `training_set` is turned into ranks by `encoding` and `rare_levels`. `growing` then follows a
`recipe`, whose parts are in `bagging` and `criteria`, and gives an `ensemble` of `tree`s. The other
modules predict with an ensemble, describe it or save it.
"""

from fastml._engine.trees.ensemble import Ensemble
from fastml._engine.trees.growing import Executor, Threads, grow
from fastml._engine.trees.outputs import Outputs
from fastml._engine.trees.recipe import Recipe
from fastml._engine.trees.training_set import TrainingSet, read_training_set
from fastml._engine.trees.tree import Tree

__all__ = [
    "Ensemble",
    "Executor",
    "Outputs",
    "Recipe",
    "Threads",
    "TrainingSet",
    "Tree",
    "grow",
    "read_training_set",
]

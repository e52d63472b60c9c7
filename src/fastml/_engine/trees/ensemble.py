"""Trained trees with their votes: all that a tree or forest needs to predict."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastml._data import Matrix, Schema
from fastml._dispatch import core
from fastml._engine.blocks import label_in_blocks
from fastml._engine.trees.averaging import Averager
from fastml._engine.trees.bagging import Bagging
from fastml._engine.trees.leaf_index import find_leaves_by_tree
from fastml._engine.trees.outputs import Outputs
from fastml._engine.trees.tree import Tree
from fastml._engine.trees.tree_state import trees_from_state, trees_to_state
from fastml._errors import ModelFileError
from fastml._model_file import checked_array


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The prediction is the mean of the trees' values, weighted by `votes`."""

    trees: tuple[Tree, ...]
    votes: np.ndarray  # float64; all ones, except in a selection forest
    baggings: tuple[Bagging, ...] = ()  # one for each call of `grow`, unless the rows are unknown

    def __post_init__(self) -> None:
        self.votes.flags.writeable = False

    def __add__(self, other: "Ensemble") -> "Ensemble":
        votes = np.concatenate([self.votes, other.votes])
        return Ensemble(self.trees + other.trees, votes, self.baggings + other.baggings)

    @cached_property
    def schema(self) -> Schema:
        return self.trees[0].schema

    @cached_property
    def outputs(self) -> Outputs:
        return self.trees[0].outputs

    @cached_property
    def voters(self) -> tuple[list[Tree], np.ndarray]:
        """The trees that have a say, and their votes."""
        trees = [tree for tree, vote in zip(self.trees, self.votes.tolist(), strict=True) if vote]
        first = trees[0].leaf_values() if trees[0].node_count == 1 else None
        # Adding up copies of a constant would round it.
        if len(trees) == 1 or (
            first is not None and all(np.array_equal(tree.leaf_values(), first) for tree in trees)
        ):
            return trees[:1], np.ones(1)
        return trees, self.votes[self.votes > 0]

    @cached_property
    def walker(self) -> core.Walker:
        """Walks the voters."""
        return core.Walker(*self.voters, self.outputs.width)

    @cached_property
    def full_walker(self) -> core.Walker:
        """Walks every tree, with equal votes."""
        return core.Walker(self.trees, np.ones(len(self.trees)), self.outputs.width)

    @cached_property
    def averager(self) -> Averager:
        return Averager(self.voters[0], self.walker)

    def average(self, matrix: Matrix, n_jobs: int | None) -> np.ndarray:
        """Return rows × `outputs.width` mean values."""
        return self.averager.average(matrix, n_jobs)

    def predict(self, matrix: Matrix, n_jobs: int | None) -> np.ndarray:
        """Return numbers or labels."""
        outputs = self.outputs
        if outputs.classes is None:
            return outputs.predictions(self.average(matrix, n_jobs))
        return label_in_blocks(
            lambda rows: outputs.predictions(self.average(rows, n_jobs)), matrix, outputs.width
        )

    def find_leaves(self, matrix: Matrix, n_jobs: int | None) -> np.ndarray:
        """Return rows × trees node indices."""
        return find_leaves_by_tree(self.full_walker, len(self.trees), matrix, n_jobs, np.int64).T

    def to_state(self) -> dict[str, Any]:
        return {
            "outputs": self.outputs.to_state(),
            "trees": trees_to_state(self.trees),
            "votes": self.votes,
            "baggings": [bagging.to_state() for bagging in self.baggings],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, *, has_classes: bool) -> "Ensemble":
        outputs = Outputs.from_state(state["outputs"], has_classes=has_classes)
        trees = trees_from_state(state["trees"], schema, outputs)
        votes = checked_array(state["votes"], "votes", np.float64, (len(trees),))
        if not (votes.min() >= 0 and 0 < votes.max() <= 2**53):
            raise ModelFileError("the trees' votes are not valid")
        baggings = [Bagging.from_state(part, schema.n_features) for part in state["baggings"]]
        if baggings and sum(len(bagging.seeds) for bagging in baggings) != len(trees):
            raise ModelFileError("the trees' seeds do not match the trees")
        return cls(tuple(trees), votes, tuple(baggings))

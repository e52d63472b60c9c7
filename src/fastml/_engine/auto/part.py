"""One term of a staged forest, before its weight is known."""

from dataclasses import dataclass, replace

import numpy as np

from fastml._engine.trees import Outputs, Tree
from fastml._engine.trees.bagging import Bagging


@dataclass(frozen=True, eq=False)
class Part:
    """Trees whose values add up to a change in the scores."""

    trees: list[Tree]  # only their splits and weights count
    values: np.ndarray  # nodes × outputs, with the trees end to end
    held_out: np.ndarray  # rows × outputs: each row's change, from what was fitted without it
    noise: np.ndarray  # the variance that `held_out` has beyond the part's own predictions
    shrinkage: float
    bagging: Bagging | None = None  # None for the additive start

    def finished_trees(self, factors: np.ndarray, shifts: np.ndarray) -> list[Tree]:
        """Return trees whose leaves hold each output's values times its factor, plus its shift."""
        width, trees, start = self.values.shape[1], [], 0
        outputs = Outputs(width)
        for tree in self.trees:
            nodes, is_leaf = tree.nodes.copy(), tree.is_leaf
            values = self.values[start : start + len(nodes)][is_leaf] * factors + shifts
            nodes["payload"][is_leaf] = values[:, 0] if width == 1 else np.arange(len(values))
            trees.append(
                replace(
                    tree.unmeasured(),
                    nodes=nodes,
                    values=values.ravel() if width > 1 else np.empty(0),
                    split_gains=np.zeros_like(tree.split_gains),
                    outputs=outputs,
                )
            )
            start += len(nodes)
        return trees

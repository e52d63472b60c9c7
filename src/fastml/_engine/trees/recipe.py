"""How to grow each tree. Every value has been checked, and none depends on an estimator."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._engine.trees.bagging import Bagging
from fastml._engine.trees.criteria import Criterion

UNLIMITED = 2**62


@dataclass(frozen=True, eq=False)
class Splitter:
    """Which cuts a node tries."""

    max_features: int
    exact: bool = False
    monotonic: np.ndarray | None = None  # int8: -1, 0 or 1 for each feature
    is_random: bool = False  # one cut in each feature, drawn uniformly; else they are searched


@dataclass(frozen=True)
class LeafRule:
    """When a node stays a leaf. A number of rows that is a float is a share of all the rows."""

    max_depth: int = UNLIMITED
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_share: float = 0.0
    max_leaf_nodes: int = 0  # for no limit
    min_gain: float = 0.0
    ccp_alpha: float = 0.0

    def for_kernel(self, n_rows: int, gain_unit: float) -> dict[str, Any]:
        leaf, split = (
            min(size, n_rows + 1) if isinstance(size, int) else math.ceil(size * n_rows)
            for size in (self.min_samples_leaf, self.min_samples_split)
        )
        return vars(self) | {
            "min_samples_split": max(split, 2 * leaf),
            "min_samples_leaf": leaf,
            "min_gain": self.min_gain / gain_unit * (1 - 1e-12),  # a gain at the limit passes
        }


@dataclass(frozen=True, eq=False)
class Recipe:
    """There is a tree for each of the sampler's seeds."""

    sampler: Bagging
    splitter: Splitter
    criterion: Criterion
    leaves: LeafRule

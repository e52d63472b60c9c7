"""One trained tree: the arrays that the kernels use, and scikit-learn's view of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastml._data import Schema
from fastml._dispatch import core
from fastml._engine.blocks import by_row
from fastml._engine.trees.conditions import describe_levels, describe_threshold
from fastml._engine.trees.outputs import Outputs

# The low bits of a node's link, as in _kernels/forest/nodes.pxi.
MISSING_GOES_RIGHT = 1
LEVEL_BITSET = 2
LEVEL_LIST = 4
SAW_MISSING = 8
FLAG_BITS = 4
MAX_BITSET_LEVELS = 256


@dataclass(eq=False, slots=True, repr=False)
class Tree:
    """A tree's nodes, with the root first and each pair of children after their parent.

    The properties carry scikit-learn's names. Each is computed when it is read, so keep the
    result rather than reading it in a loop.
    """

    nodes: np.ndarray  # of core.NODE
    leaf_weights: np.ndarray  # in node order, in units of `weight_unit`
    split_gains: np.ndarray  # in node order: decreases in impurity, in units of `gain_unit`
    # Flat rows of `outputs.width`, for leaves that need a vector. In a survival tree, whose leaves
    # hold risks, they are the steps of its curves: (leaf, place, hazard).
    values: np.ndarray
    category_words: np.ndarray
    weight_unit: float
    gain_unit: float
    schema: Schema
    outputs: Outputs
    # In node order. Without `leaf_rows`, neither is known; without impurities, every leaf is pure.
    leaf_rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))
    leaf_impurities: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))

    @property
    def node_count(self) -> int:
        return len(self.nodes)

    capacity = node_count  # the arrays have no spare room

    @property
    def n_leaves(self) -> int:
        return len(self.leaf_weights)

    @property
    def n_features(self) -> int:
        return self.schema.n_features

    @property
    def n_outputs(self) -> int:
        return self.outputs.n_outputs

    @property
    def n_classes(self) -> np.ndarray:
        """Each output's number of classes, or 1 for numbers."""
        classes = self.outputs.classes
        return np.array(list(map(len, classes)) if classes else [1] * self.n_outputs, np.intp)

    @property
    def is_leaf(self) -> np.ndarray:
        return self.nodes["link"] == 0

    @property
    def children_left(self) -> np.ndarray:
        """Each node's left child, or -1 at a leaf."""
        distances = self.nodes["link"] >> FLAG_BITS
        return np.where(distances, np.arange(self.node_count) + distances, -1)

    @property
    def children_right(self) -> np.ndarray:
        left = self.children_left
        return left + (left >= 0)

    @property
    def parents(self) -> np.ndarray:
        """Each node's parent, or -1 at the root."""
        splits, parents = np.flatnonzero(~self.is_leaf), np.full(self.node_count, -1)
        left = self.children_left[splits]
        parents[left] = parents[left + 1] = splits
        return parents

    @property
    def feature(self) -> np.ndarray:
        """Each split's column, or -2 at a leaf."""
        return np.where(self.is_leaf, -2, self.nodes["feature"]).astype(np.int64)

    @property
    def is_categorical(self) -> np.ndarray:
        return self.nodes["link"] & (LEVEL_BITSET | LEVEL_LIST) != 0

    @property
    def threshold(self) -> np.ndarray:
        """Values up to this go left. It is -2 at a leaf, and NaN at a categorical split."""
        thresholds = np.where(self.is_categorical, np.nan, self.nodes["payload"])
        return np.where(self.is_leaf, -2.0, thresholds)

    @property
    def missing_go_to_left(self) -> np.ndarray:
        return ~self.is_leaf & (self.nodes["link"] & MISSING_GOES_RIGHT == 0)

    @property
    def depths(self) -> np.ndarray:
        return core.sum_paths(self.children_left, np.ones(self.node_count, np.int64))

    @property
    def max_depth(self) -> int:
        return int(self.depths.max())

    @property
    def weighted_n_node_samples(self) -> np.ndarray:
        """The training weight that reaches each node; without weights, the rows drawn."""
        return self.sum_leaves(self.leaf_weights[:, None]).ravel() * self.weight_unit

    @property
    def n_node_samples(self) -> np.ndarray:
        """The distinct training rows that reach each node."""
        self._check_measured("n_node_samples")
        return self.sum_leaves(self.leaf_rows[:, None]).ravel().astype(np.int64)

    @property
    def impurity(self) -> np.ndarray:
        """Each node's impurity under the criterion, as a mean over the outputs, to six digits."""
        self._check_measured("impurity")
        impurities = self.node_impurities()
        # The unit is infinite where the square of y overflows, and a pure node stays pure.
        return np.multiply(impurities, self.gain_unit, out=impurities, where=impurities > 0)

    def _check_measured(self, name: str) -> None:
        if not len(self.leaf_rows):
            raise AttributeError(
                f"this tree has no {name}: models saved in formats 1 and 2 hold no impurities or "
                "row counts, so train it again. Auto and survival forests never have them"
            )

    def node_impurities(self) -> np.ndarray:
        """In units of `gain_unit`. A split's loss is that of its children plus its gain."""
        weights, is_leaf = self.sum_leaves(self.leaf_weights[:, None]), self.is_leaf
        losses = np.zeros_like(weights)
        losses[~is_leaf, 0] = self.split_gains * weights[0]
        if len(self.leaf_impurities):
            losses[is_leaf, 0] = self.leaf_impurities * self.leaf_weights
        core.sum_subtrees(self.children_left, losses)
        return (losses / weights).ravel()

    def unmeasured(self) -> "Tree":
        """Return the tree without its row counts and impurities."""
        rows, impurities = self.leaf_rows[:0].copy(), self.leaf_impurities[:0].copy()
        return replace(self, leaf_rows=rows, leaf_impurities=impurities)

    @property
    def value(self) -> np.ndarray:
        """Nodes × outputs × 1 means, or nodes × outputs × classes shares."""
        values = self.node_values()
        if self.outputs.classes is None:
            return values[:, :, None]
        return self.outputs.padded_probabilities(values)

    def sum_leaves(self, leaf_rows: np.ndarray) -> np.ndarray:
        """Given a row of numbers for each leaf, return their sums under each node."""
        rows = np.zeros((self.node_count, leaf_rows.shape[1]))
        rows[self.is_leaf] = leaf_rows
        core.sum_subtrees(self.children_left, rows)
        return rows

    def leaf_values(self) -> np.ndarray:
        """Return leaves × `outputs.width` values."""
        stored, width = self.nodes["payload"][self.is_leaf], self.outputs.width
        if width == 1:
            return stored[:, None]
        indices = stored.astype(np.int64)
        is_pure = indices < 0
        values = np.zeros((len(indices), width))
        values[is_pure, -1 - indices[is_pure]] = 1
        values[~is_pure] = self.values.reshape(-1, width)[indices[~is_pure]]
        return values

    def node_values(self) -> np.ndarray:
        """Return nodes × `outputs.width` values; a split's is the weighted mean of its leaves'."""
        leaf_values, weights = self.leaf_values(), self.leaf_weights[:, None]
        values = self.sum_leaves(leaf_values * weights) / self.sum_leaves(weights)
        values[self.is_leaf] = leaf_values
        return values

    def apply(self, X: Any) -> np.ndarray:
        """Return the index of the leaf that each row of a table reaches."""
        matrix = self.schema.read(X, "the tree")
        leaves = np.empty((1, matrix.shape[0]), np.int64)
        walker = core.Walker([self], np.ones(1), self.outputs.width)
        rows = core.MatrixView(by_row(matrix))
        walker.find_leaves(rows, 0, leaves.size, leaves, bytearray(1))
        return leaves.ravel()

    def decision_path(self, X: Any) -> Any:
        """Return a sparse rows × nodes matrix with a 1 for every node that a row passes."""
        return self.paths_to(self.apply(X))

    def paths_to(self, nodes: np.ndarray) -> Any:
        """Return a sparse row for each of these nodes, which marks it and its ancestors."""
        from scipy.sparse import csr_matrix

        parents, rows, steps = self.parents, np.arange(len(nodes)), []
        shape = (len(nodes), len(parents))
        while len(rows):
            steps.append((rows, nodes))
            rows, nodes = rows[nodes > 0], parents[nodes[nodes > 0]]
        cells = np.concatenate(steps, axis=1)
        return csr_matrix((np.ones(cells.shape[1], np.int64), tuple(cells)), shape=shape)

    def right_levels(self, node: int) -> np.ndarray:
        """Return the codes of the levels that a categorical split sends right."""
        first, feature, link = self.nodes[node].item()
        words = self.category_words[int(first) :]
        n_levels = self.schema.level_counts[feature] - self.schema.columns[feature].has_other
        if link & LEVEL_LIST:
            listed = words[1 : 1 + int(words[0])].astype(np.int64)
            return listed[listed < n_levels]
        codes = np.arange(n_levels)
        return np.flatnonzero(words[codes >> 5] >> (codes & 31) & 1)

    def describe(self, node: int) -> tuple[str, str]:
        """Return the conditions for going left and right, with column and category names."""
        threshold, feature, link = self.nodes[node].item()
        column = self.schema.columns[feature]
        if link & (LEVEL_BITSET | LEVEL_LIST):
            sides = describe_levels(column, codes := self.right_levels(node))
            if not len(codes):
                return sides
        elif threshold == np.inf:
            return f"{column.name} is present", f"{column.name} is missing"
        else:
            sides = describe_threshold(column, threshold)
        if not link & SAW_MISSING:
            return sides
        if link & MISSING_GOES_RIGHT:
            return sides[0], f"{sides[1]} or missing"
        return f"{sides[0]} or missing", sides[1]

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """Return each feature's share of the decrease in impurity, or the decrease itself."""
        features = self.nodes["feature"][~self.is_leaf]
        gains = np.bincount(features, self.split_gains, self.schema.n_features)
        return gains / (gains.sum() or 1.0) if normalize else gains * self.gain_unit


def split_trees(
    arrays: Sequence[np.ndarray], units: Sequence[Sequence[float]], schema: Schema, outputs: Outputs
) -> list[Tree]:
    """Make trees from arrays laid end to end; `units` has each one's weight and gain unit."""
    sizes, nodes, leaf_weights, split_gains, values, words, rows, impurities = arrays
    rows = rows.astype(np.min_scalar_type(rows.max(initial=0)))  # mostly a byte each
    trees = []
    node = leaf = value = word = count = impurity = 0
    for (n_nodes, n_values, n_words, n_counts, n_impurities), (weight_unit, gain_unit) in zip(
        sizes.tolist(), units, strict=True
    ):
        n_splits, split = n_nodes // 2, node - leaf
        trees.append(
            Tree(
                nodes[node : node + n_nodes],
                leaf_weights[leaf : leaf + n_splits + 1],
                split_gains[split : split + n_splits],
                values[value : value + n_values],
                words[word : word + n_words],
                weight_unit,
                gain_unit,
                schema,
                outputs,
                rows[count : count + n_counts],
                impurities[impurity : impurity + n_impurities],
            )
        )
        node, leaf = node + n_nodes, leaf + n_splits + 1
        value, word = value + n_values, word + n_words
        count, impurity = count + n_counts, impurity + n_impurities
    return trees

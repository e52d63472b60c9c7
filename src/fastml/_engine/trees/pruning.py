"""Minimal cost-complexity pruning."""

import heapq
from dataclasses import replace

import numpy as np

from fastml._dispatch import core
from fastml._engine.trees.tree import FLAG_BITS, Tree

# Gains are stored as float32, so a split whose gain is the price to within that is not worth it.
_ROUNDING = 1 + 1e-6


def _node_gains(tree: Tree) -> np.ndarray:
    gains = np.zeros((tree.node_count, 1))
    gains[~tree.is_leaf, 0] = tree.split_gains
    return gains


def prune(tree: Tree, alpha: float, *, has_medians: bool = False) -> Tree:
    """Return the smallest subtree that minimises impurity + alpha × leaves.

    A tree that `has_medians` comes from the grower with (node, median) pairs as its `values`.
    """
    left_children, was_leaf = tree.children_left, tree.is_leaf
    profits = _node_gains(tree)
    profits[~was_leaf] -= alpha / tree.gain_unit * _ROUNDING
    core.sum_subtrees(left_children, profits, 0.0)
    ends_here = profits.ravel() <= 0
    kept = core.sum_paths(left_children, ends_here.astype(np.int64)) == 0
    splits, leaves = kept & ~ends_here, kept & ends_here

    numbers = np.cumsum(kept) - 1
    nodes = tree.nodes.copy()
    distances = (numbers[left_children[splits]] - numbers[splits]).astype(np.uint32)
    nodes["link"][splits] = distances << FLAG_BITS | nodes["link"][splits] & (1 << FLAG_BITS) - 1
    nodes["link"][leaves], nodes["feature"][leaves] = 0, -1
    values = tree.node_values()[leaves]
    if has_medians:
        pairs = tree.values.reshape(-1, 2)
        values = pairs[pairs[:, 0].argsort(), 1][leaves]
    if tree.outputs.width == 1:
        nodes["payload"][leaves], values = values.ravel(), values[:0]
    else:
        nodes["payload"][leaves] = np.arange(len(values))
    return replace(
        tree,
        nodes=nodes[kept],
        leaf_weights=tree.sum_leaves(tree.leaf_weights[:, None]).ravel()[leaves],
        split_gains=tree.split_gains[splits[~was_leaf]],
        values=values.ravel(),
        leaf_rows=tree.n_node_samples[leaves].astype(np.int32),
        leaf_impurities=tree.node_impurities()[leaves].astype(np.float32),
    )


def pruning_path(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """Return the alphas at which branches fall, from 0, and the gain still kept after each."""
    gains, left_children = _node_gains(tree).ravel().tolist(), tree.children_left.tolist()
    # For each subtree, a heap of its branches (-alpha, gain, splits) in the order that they fall.
    branches: dict[int, list[tuple[float, float, int]]] = {}
    for node in reversed(range(tree.node_count)):
        left = left_children[node]
        if left < 0:
            branches[node] = []
            continue
        smaller, heap = sorted((branches.pop(left), branches.pop(left + 1)), key=len)
        for branch in smaller:
            heapq.heappush(heap, branch)
        gain, n_splits = gains[node], 1
        while heap and -heap[0][0] >= gain / n_splits:  # it would outlast this node, so joins it
            _, more_gain, more_splits = heapq.heappop(heap)
            gain, n_splits = gain + more_gain, n_splits + more_splits
        heapq.heappush(heap, (-gain / n_splits, gain, n_splits))
        branches[node] = heap
    falls = np.array([(0.0, 0.0, 0), *sorted(branches[0], reverse=True)])
    lost = np.cumsum(falls[:, 1])
    return np.abs(falls[:, 0]) * tree.gain_unit, (lost[-1] - lost) * tree.gain_unit

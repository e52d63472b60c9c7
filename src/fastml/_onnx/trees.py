"""Trees as one TreeEnsemble operator, whose leaves each add one number to one sum."""

import numpy as np

from fastml._engine.trees.ensemble import Ensemble
from fastml._engine.trees.outputs import Outputs
from fastml._engine.trees.tree import Tree
from fastml._errors import ParameterError
from fastml._onnx.graph import ML, Graph
from fastml._onnx.inputs import add_inputs

_AT_MOST, _IS_MEMBER = 0, 6  # the operator's kinds of split
_LEAST_BYTES_PER_NODE = 15
# onnxruntime turns sets of small codes into bit masks, and in doing so merges nested splits whose
# leaves have the same amount but different sums. Larger codes keep it from trying.
FIRST_CODE = 100
# onnxruntime 1.21 to 1.23 take a root for a leaf if its children have the same number, even where
# one is a leaf and the other a split. Unused leaves keep the leaves' numbers ahead of the splits'.
_UNUSED_LEAVES = 2


def add_trees(graph: Graph, ensemble: Ensemble, dtype: np.dtype) -> None:
    """Add the inputs, nodes and outputs of a tree or forest."""
    outputs = ensemble.outputs
    means = add_means(graph, add_inputs(graph, ensemble.schema, dtype, FIRST_CODE), ensemble)
    if outputs.classes is None:
        graph.output_numbers(means, outputs.width, is_flat=outputs.n_outputs == 1)
        return
    if outputs.width == 1:
        means = graph.add("Concat", graph.add("Sub", 1.0, means), means, axis=1)
    start = 0
    for number, classes in enumerate(outputs.classes):
        shares = graph.add("Slice", means, [start], [start + len(classes)], [1])
        graph.output_classes(classes, shares, shares, f"_{number}" * (outputs.n_outputs > 1))
        start += len(classes)


def add_means(graph: Graph, matrix: str, ensemble: Ensemble) -> str:
    """Return rows × `outputs.width` mean values."""
    trees, votes = ensemble.voters
    graph.check_room(_LEAST_BYTES_PER_NODE * sum(tree.node_count for tree in trees))
    return graph.add("Div", _sum_leaves(graph, matrix, trees, votes, ensemble.outputs), votes.sum())


def _sum_leaves(
    graph: Graph, matrix: str, trees: list[Tree], votes: np.ndarray, outputs: Outputs
) -> str:
    """Return rows × `outputs.width` sums of the leaves that each row reaches, times their votes."""
    width, n_leaves = outputs.width, [tree.n_leaves for tree in trees]
    owners = np.repeat(np.arange(len(trees)), n_leaves)
    stored = np.concatenate([tree.nodes["payload"][tree.is_leaf] for tree in trees])
    # A runtime adds trees in any order. Shares of classes could then round to the other side of a
    # tie, unless they are all 0 or 1.
    # The older operator would round a sum of numbers to float32, but keeps counts and rows.
    adds_numbers = outputs.classes is None and graph.opsets[ML] >= 5
    if width == 1 and (adds_numbers or np.isin(stored, (0, 1)).all()):
        return _walk(graph, matrix, trees, np.zeros_like(owners), stored * votes[owners], 1)
    if width > 1 and (stored < 0).all():
        return _walk(graph, matrix, trees, (-1 - stored).astype(np.int64), votes[owners], width)

    # Otherwise each tree has a sum of its own, which is its leaf's row in a table of values.
    if width == 1:
        values, rows = np.unique(stored * votes[owners], return_inverse=True)
        table = values[:, None]
    else:
        table, rows = _tabulate_vectors(graph, trees, votes, stored, owners)
    if graph.opsets[ML] < 5 and len(table) > 2**24:
        raise ParameterError("the model has too many leaves for skl2onnx's opset; use to_onnx")
    found = _walk(graph, matrix, trees, owners, rows.astype(np.float64), len(trees))
    return graph.sum_rows(table, graph.cast(found, np.int64))


def _tabulate_vectors(
    graph: Graph, trees: list[Tree], votes: np.ndarray, stored: np.ndarray, owners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a table of values times votes, and each leaf's row in it."""
    width, is_pure = trees[0].outputs.width, stored < 0
    # Leaves of one class share a row. Trees of classes always have one vote each.
    pure, pure_rows = np.unique(-1 - stored[is_pure], return_inverse=True)
    starts = np.cumsum([len(pure), *(len(tree.values) // width for tree in trees)])
    graph.check_room(8 * width * int(starts[-1]))
    mixed = [tree.values.reshape(-1, width) * vote for tree, vote in zip(trees, votes, strict=True)]
    rows = starts[owners] + stored
    rows[is_pure] = pure_rows
    return np.concatenate([pure[:, None] == np.arange(width), *mixed]), rows


def _walk(
    graph: Graph, matrix: str, trees: list[Tree], sums: np.ndarray, amounts: np.ndarray, n_sums: int
) -> str:
    """Return rows × `n_sums` totals, to which each leaf reached adds its amount."""
    if graph.opsets[ML] < 5:
        return _walk_in_opset_3(graph, matrix, trees, sums, amounts, n_sums)
    parts, roots, members = [], [], []
    n_splits, n_leaves, n_members = 0, _UNUSED_LEAVES, 0
    for tree in trees:
        parts.append(_describe_splits(tree, n_splits, n_leaves))
        roots.append(n_splits)
        n_splits, n_leaves = n_splits + max(tree.n_leaves - 1, 1), n_leaves + tree.n_leaves
        members.append(_list_members(tree))
        n_members += len(members[-1])
        graph.check_room(8 * n_members)
    attributes = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if n_members:
        attributes["membership_values"] = np.concatenate(members)
    return graph.add(
        "TreeEnsemble",
        matrix,
        domain=ML,
        n_targets=n_sums,
        tree_roots=np.array(roots, np.int64),
        leaf_targetids=np.pad(sums.astype(np.int64, copy=False), (_UNUSED_LEAVES, 0)),
        leaf_weights=np.pad(amounts, (_UNUSED_LEAVES, 0)),
        **attributes,
    )


def _walk_in_opset_3(
    graph: Graph, matrix: str, trees: list[Tree], sums: np.ndarray, amounts: np.ndarray, n_sums: int
) -> str:
    """Do as `_walk` does with the older operator, which has no sets, and gives float32."""

    def joined(name: str, dtype: type = np.int64) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees], dtype=dtype)

    is_leaf, sizes = joined("is_leaf", bool), [tree.node_count for tree in trees]
    owners = np.repeat(np.arange(len(trees), dtype=np.int64), sizes)
    numbers = np.concatenate([np.arange(size, dtype=np.int64) for size in sizes])
    totals = graph.add(
        "TreeEnsembleRegressor",
        matrix,
        domain=ML,
        n_targets=n_sums,
        nodes_treeids=owners,
        nodes_nodeids=numbers,
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=joined("feature").clip(0),
        nodes_values_as_tensor=joined("threshold", np.float64),
        nodes_missing_value_tracks_true=joined("missing_go_to_left"),
        nodes_truenodeids=joined("children_left").clip(0),
        nodes_falsenodeids=joined("children_right").clip(0),
        target_treeids=owners[is_leaf],
        target_nodeids=numbers[is_leaf],
        target_ids=sums.astype(np.int64, copy=False),
        target_weights_as_tensor=amounts,
    )
    return graph.cast(totals, np.float64)


def _describe_splits(tree: Tree, first_split: int, first_leaf: int) -> dict[str, np.ndarray]:
    """Return the attributes of a tree's splits. ONNX numbers splits and leaves separately."""
    if tree.node_count == 1:
        return _describe_lone_leaf(first_leaf)
    is_leaf = tree.is_leaf
    numbers = (
        np.where(is_leaf, is_leaf.cumsum() + first_leaf, (~is_leaf).cumsum() + first_split) - 1
    )
    splits = np.flatnonzero(~is_leaf)
    left, right = tree.children_left[splits], tree.children_right[splits]
    # A threshold holds for the left child, but a set lists the levels of the right one.
    is_set = tree.is_categorical[splits]
    if_true, if_false = np.where(is_set, right, left), np.where(is_set, left, right)
    missing_is_true = tree.missing_go_to_left[splits] != is_set
    return {
        "nodes_featureids": tree.feature[splits],
        "nodes_modes": np.where(is_set, _IS_MEMBER, _AT_MOST).astype(np.uint8),
        "nodes_splits": np.where(is_set, 0.0, tree.threshold[splits]),
        "nodes_missing_value_tracks_true": missing_is_true.astype(np.int64),
        "nodes_truenodeids": numbers[if_true].astype(np.int64),
        "nodes_trueleafs": is_leaf[if_true].astype(np.int64),
        "nodes_falsenodeids": numbers[if_false].astype(np.int64),
        "nodes_falseleafs": is_leaf[if_false].astype(np.int64),
    }


def _describe_lone_leaf(leaf: int) -> dict[str, np.ndarray]:
    """Return a split that sends every row to this leaf, and none to an unused one."""
    return {
        "nodes_featureids": np.array([0]),
        "nodes_modes": np.array([_AT_MOST], np.uint8),
        "nodes_splits": np.array([np.inf]),
        "nodes_missing_value_tracks_true": np.array([1]),
        "nodes_truenodeids": np.array([leaf]),
        "nodes_trueleafs": np.array([1]),
        "nodes_falsenodeids": np.array([0]),
        "nodes_falseleafs": np.array([1]),
    }


def _list_members(tree: Tree) -> np.ndarray:
    """Return the codes that each categorical split sends right, each set ending in NaN."""
    # A set may not be empty, so a split on being missing lists a code that no level has.
    no_level, end = tree.schema.level_counts.max(keepdims=True), np.array([np.nan])
    parts = [np.empty(0)]
    for node in np.flatnonzero(tree.is_categorical).tolist():
        codes = tree.right_levels(node)
        parts += (codes if len(codes) else no_level, end)
    return np.concatenate(parts) + FIRST_CODE

"""Turn trees into the flat arrays of a model file, and check those arrays on the way back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastml._data import Schema
from fastml._dispatch import core
from fastml._engine.trees.outputs import Outputs
from fastml._engine.trees.tree import Tree, split_trees
from fastml._errors import ModelFileError
from fastml._model_file import checked_array

_FIELDS = {"payload": np.float64, "feature": np.int32, "link": np.uint32}
_ARRAYS = {
    "leaf_weights": np.float64,
    "split_gains": np.float32,
    "values": np.float64,
    "category_words": np.uint32,
    "leaf_rows": np.int32,
    "leaf_impurities": np.float32,
}
_SIZED = ("nodes", "values", "category_words", "leaf_rows", "leaf_impurities")


def trees_to_state(trees: Sequence[Tree]) -> dict[str, Any]:
    sizes = [[len(getattr(tree, name)) for name in _SIZED] for tree in trees]
    return {
        "sizes": np.array(sizes, np.int64),
        "units": np.array([(tree.weight_unit, tree.gain_unit) for tree in trees], np.float64),
        **{name: np.concatenate([tree.nodes[name] for tree in trees]) for name in _FIELDS},
        **{
            name: np.concatenate([getattr(tree, name) for tree in trees], dtype=kind)
            for name, kind in _ARRAYS.items()
        },
    }


def trees_from_state(state: dict[str, Any], schema: Schema, outputs: Outputs) -> list[Tree]:
    sizes = checked_array(state["sizes"], "sizes", np.int64, (None, len(_SIZED)))
    units = checked_array(state["units"], "units", np.float64, (len(sizes), 2))
    per_leaf = sizes[:, 3:]
    is_whole = ((per_leaf == 0) | (per_leaf == sizes[:, :1] // 2 + 1)).all()
    if not len(sizes) or (sizes < 0).any() or (sizes[:, 0] % 2 == 0).any() or not is_whole:
        raise ModelFileError("the sizes of the trees are not valid")
    # Python's integers cannot overflow, whatever the file declares.
    n_nodes, *other_lengths = (sum(column) for column in sizes.T.tolist())
    n_splits = (n_nodes - len(sizes)) // 2
    lengths = (n_nodes - n_splits, n_splits, *other_lengths)
    fields = [checked_array(state[name], name, kind, (n_nodes,)) for name, kind in _FIELDS.items()]
    leaf_weights, split_gains, values, words, rows, impurities = (
        checked_array(state[name], name, kind, (length,))
        for (name, kind), length in zip(_ARRAYS.items(), lengths, strict=True)
    )
    numbers = (leaf_weights, split_gains, values, impurities)
    if not all(np.isfinite(array).all() for array in numbers):
        raise ModelFileError("the trees hold numbers that are not finite")
    if leaf_weights.min() <= 0 or rows.min(initial=1) <= 0 or not (units >= 0).all():
        raise ModelFileError("the trees hold weights or counts that are not positive")

    nodes = np.empty(n_nodes, core.NODE)
    for name, field in zip(_FIELDS, fields, strict=True):
        nodes[name] = field
    arrays = (sizes, nodes, leaf_weights, split_gains, values, words, rows, impurities)
    trees = split_trees(arrays, units.tolist(), schema, outputs)
    # Two classes' shares are not checked: monotone trees in format 1 may stray outside 0 to 1.
    has_one_class = outputs.class_ends is not None and outputs.class_ends[-1] == 1
    for number, tree in enumerate(trees):
        n_rows, remainder = divmod(len(tree.values), outputs.width)
        problem = core.check_tree(
            tree.nodes, n_rows, outputs.width, tree.category_words, schema.level_counts
        )
        if remainder or (outputs.classes is None and outputs.width > 1 and not n_rows):
            problem = "its values do not match the outputs"
        elif not problem and has_one_class and tree.leaf_values().any():
            problem = "it predicts a class that it does not have"
        if problem:
            raise ModelFileError(f"tree {number} is damaged: {problem}")
    return trees

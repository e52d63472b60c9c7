"""Fill one of scikit-learn's trees or forests. Nodes keep their numbers."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.tree import _tree

from fastml._engine.trees import Tree
from fastml._errors import ParameterError
from fastml._to_sklearn.shared import copy_attributes, copy_parameters
from fastml.forest._forest import Forest
from fastml.forest._model import TreeModel

_OUT_OF_BAG = ("oob_score_", "oob_prediction_", "oob_decision_function_")
_RENAMED = {"left_child": "children_left", "right_child": "children_right"}


def copy_trees(model: TreeModel, copy: Any) -> None:
    # With several jobs, scikit-learn adds up the trees in any order.
    copy_parameters(model, copy, except_for=["n_jobs"])
    if getattr(copy, "criterion", None) == "friedman_mse":  # which scikit-learn is dropping
        copy.criterion = "squared_error"
    classes = model.ensemble.outputs.classes
    _set_outputs(copy, model.ensemble.outputs.n_outputs, classes)
    if not isinstance(model, Forest):
        _set_tree(copy, model)
        return
    copy.n_estimators, copy.estimator_, copy.estimators_ = len(model), copy.estimator, []
    copy_attributes(model, copy, _OUT_OF_BAG)
    shared = {name: getattr(copy, name) for name in copy.estimator_params}
    indices = classes and [np.arange(len(labels), dtype=np.float64) for labels in classes]
    for tree in model:
        member = clone(copy.estimator).set_params(**shared | {"random_state": tree.random_state})
        member.n_features_in_ = model.n_features_in_
        _set_outputs(member, copy.n_outputs_, indices)
        _set_tree(member, tree)
        copy.estimators_.append(member)


def _set_outputs(copy: Any, n_outputs: int, classes: list[np.ndarray] | None) -> None:
    copy.n_outputs_ = n_outputs
    if classes is None:
        return
    if n_outputs == 1:
        copy.classes_, copy.n_classes_ = classes[0].copy(), len(classes[0])
        return
    # scikit-learn writes every output's labels into an array of the first one's type.
    same_kind = len({labels.dtype.kind for labels in classes}) == 1
    dtype = np.result_type(*classes) if same_kind else object
    copy.classes_ = [labels.astype(dtype) for labels in classes]
    copy.n_classes_ = np.array(list(map(len, classes)), np.intp)


def _set_tree(copy: Any, model: Any) -> None:
    tree: Tree = model.tree_
    _check_thresholds(tree)
    nodes = np.zeros(tree.node_count, _tree.NODE_DTYPE)
    try:
        for name in nodes.dtype.names or ():
            nodes[name] = getattr(tree, _RENAMED.get(name, name))
    except AttributeError as error:
        raise ParameterError(f"scikit-learn's trees need what this one lacks: {error}") from None
    copy.max_features_ = model.max_features_
    copy.tree_ = _tree.Tree(tree.n_features, tree.n_classes, tree.n_outputs)
    # Unpickling is the only way in.
    state = {"nodes": nodes, "values": np.ascontiguousarray(tree.value)}
    copy.tree_.__setstate__(state | {"max_depth": tree.max_depth, "node_count": len(nodes)})


def _check_thresholds(tree: Tree) -> None:
    """Refuse a tree with a branch that holds numbers, but none that float32 can write."""
    features, thresholds, parents = tree.feature, tree.threshold, tree.parents
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
        floors = np.where(rounded > thresholds, np.nextafter(rounded, -np.inf), rounded)
    splits = np.flatnonzero(~tree.is_leaf & np.isfinite(thresholds))
    is_lost = np.abs(thresholds) > np.finfo(np.float32).max
    below, above = splits, parents[splits]
    while len(below := below[above >= 0]):
        above = above[above >= 0]
        is_lost[below] |= (
            (features[below] == features[above])
            & (floors[below] == floors[above])
            & (thresholds[below] != thresholds[above])
        )
        above = parents[above]
    for node in splits[is_lost[splits]]:
        raise ParameterError(
            "scikit-learn's trees read float32, which cannot keep apart the values of column "
            f"{tree.schema.names[features[node]]!r} near {thresholds[node]:.17g}; subtract the "
            "column's offset or rescale it, or train on float32"
        )

"""Choose the graph for a kind of model."""

from typing import Any

import numpy as np

from fastml._onnx.graph import Graph
from fastml._onnx.linear import add_linear_model
from fastml._onnx.staged import add_staged_forest
from fastml._onnx.trees import add_trees
from fastml.forest._model import TreeModel
from fastml.forest.auto import AutoForest


def add_model(graph: Graph, model: Any, dtype: np.dtype) -> None:
    """Add a snapshot's inputs, nodes and outputs."""
    if isinstance(model, TreeModel):
        add_trees(graph, model.ensemble, dtype)
    elif isinstance(model, AutoForest):
        add_staged_forest(graph, model.staged_forest, dtype)
    else:
        add_linear_model(graph, model.fit_, dtype)

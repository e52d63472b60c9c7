"""Export to ONNX.

`inputs` turns the graph's inputs into the matrix that `Schema.read` would give, `trees`, `staged`
and `linear` compute on that matrix, and `graph` holds the nodes and names the results.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastml._errors import ParameterError
from fastml._estimator import snapshot
from fastml.forest._model import TreeModel
from fastml.forest.auto import AutoForest
from fastml.linear._model import LinearModel

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(model: Any, *, dtype: Any = "float64") -> "ModelProto":
    """Return a trained model as an ONNX model, which `onnx.save` writes. Needs the onnx package.

    A model trained on an array of numbers takes one matrix, `X`; any other takes a vector for each
    column, by name. A regressor gives `prediction`, and a classifier `label` and `probabilities`.

    Parameters
    ----------
    model : estimator
        Any trained tree, forest or linear model, except a quantile forest.
    dtype : "float64" or "float32"
        The type of the numeric inputs. The graph computes in float64 either way.
    """
    from fastml._onnx.graph import Graph
    from fastml._onnx.linear import add_linear_model
    from fastml._onnx.staged import add_staged_forest
    from fastml._onnx.trees import add_trees

    if hasattr(model, "predict_quantiles"):
        raise ParameterError(f"ONNX has no operator for the quantiles of a {type(model).__name__}")
    if not isinstance(model, TreeModel | AutoForest | LinearModel):
        raise ParameterError(f"to_onnx takes a fastml model, not {type(model).__name__}")
    if dtype not in ("float64", "float32", np.float64, np.float32):
        raise ParameterError(f"dtype must be 'float64' or 'float32', not {dtype!r}")
    model = snapshot(model)
    graph = Graph(type(model).__name__)
    if isinstance(model, TreeModel):
        add_trees(graph, model.ensemble, np.dtype(dtype))
    elif isinstance(model, AutoForest):
        add_staged_forest(graph, model.staged_forest, np.dtype(dtype))
    else:
        add_linear_model(graph, model.fit_, np.dtype(dtype))
    return graph.model

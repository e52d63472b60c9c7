"""Export to ONNX.

`inputs` turns the graph's inputs into the matrix that `Schema.read` would give, `trees`, `staged`
and `linear` compute on that matrix, and `graph` holds the nodes and names the results.
`pipeline` hands such a graph to skl2onnx.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

import fastml
from fastml._errors import ParameterError
from fastml._estimator import public_class, snapshot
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
    from fastml._onnx.models import add_model

    if hasattr(model, "predict_quantiles"):
        raise ParameterError(f"ONNX has no operator for the quantiles of a {type(model).__name__}")
    if not isinstance(model, TreeModel | AutoForest | LinearModel):
        raise ParameterError(f"to_onnx takes a fastml model, not {type(model).__name__}")
    if dtype not in ("float64", "float32", np.float64, np.float32):
        raise ParameterError(f"dtype must be 'float64' or 'float32', not {dtype!r}")
    graph = Graph(type(model).__name__)
    add_model(graph, snapshot(model), np.dtype(dtype))
    return graph.model


def register_skl2onnx() -> None:
    """Let skl2onnx export scikit-learn's pipelines that hold fastml's models. Needs skl2onnx.

    It covers the models that `to_onnx` does, when they are trained on numbers.
    """
    from fastml._onnx.pipeline import register

    for cls in filter(None, map(public_class, fastml.__all__)):
        if not hasattr(cls, "predict_quantiles"):
            register(cls)

"""An auto forest: the cycles of its dates, then its trees, and for classes a softmax."""

from functools import partial
from types import SimpleNamespace

import numpy as np

from fastml._engine.auto import StagedForest
from fastml._engine.auto.calendar import cycle_of
from fastml._onnx.graph import Graph
from fastml._onnx.inputs import add_inputs
from fastml._onnx.trees import FIRST_CODE, add_means

_OPERATORS = {"add": "Add", "multiply": "Mul", "divide": "Div", "floor": "Floor", "minimum": "Min"}


def add_staged_forest(graph: Graph, forest: StagedForest, dtype: np.dtype) -> None:
    """Add the inputs, nodes and outputs of an auto forest."""
    schema, outputs = forest.schema, forest.outputs
    columns = [add_inputs(graph, schema, dtype, FIRST_CODE)]
    operators = SimpleNamespace(**{name: partial(graph.add, op) for name, op in _OPERATORS.items()})
    for at, name in forest.calendar.derived:
        seconds = graph.add("Gather", columns[0], [at], axis=1)
        seconds = graph.add("Add", seconds, float(schema.columns[at].origin))
        columns.append(cycle_of(name, seconds, operators))
    scores = add_means(graph, graph.add("Concat", *columns, axis=1), forest.ensemble)
    if outputs.classes is None:
        graph.output_numbers(scores, outputs.width, is_flat=outputs.n_outputs == 1)
        return
    if len(outputs.classes[0]) == 2:  # the first scores zero
        scores = graph.add("Mul", scores, [0.0, 1.0])
    graph.output_classes(outputs.classes[0], scores, graph.add("Softmax", scores, axis=1))

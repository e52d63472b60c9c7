"""A model as one step of a graph that skl2onnx builds, with the outputs that its own steps have."""

from typing import Any

import numpy as np
from onnx import TensorProto
from skl2onnx import update_registered_converter
from skl2onnx._parse import _apply_zipmap
from skl2onnx.common import data_types

from fastml._errors import ParameterError
from fastml._estimator import snapshot
from fastml._matrix_input import check_numbers
from fastml._onnx.graph import ML, Graph
from fastml._onnx.models import add_model

# skl2onnx allows no later `ML`. The other is the earliest that has all our operators.
_OPSETS = {"": 15, ML: 3}
_CLASSIFIER_OPTIONS = {"zipmap": [True, False, "columns"], "nocl": [False]}


def register(cls: Any) -> None:
    options = _CLASSIFIER_OPTIONS if hasattr(cls, "predict_proba") else None
    update_registered_converter(
        cls, f"Fastml{cls.__name__}", _find_shapes, _convert, parser=_parse, options=options
    )


def _label_type(model: Any) -> Any:
    classes = model.classes_
    if isinstance(classes, list):
        raise ParameterError("skl2onnx takes a classifier of one output; use to_onnx for several")
    if classes.dtype.kind in "UO":
        return data_types.StringTensorType
    if classes.dtype.kind not in "biuf" or (classes.astype(np.int64) != classes).any():
        raise ParameterError("skl2onnx takes labels that are text or fit int64; use to_onnx")
    return data_types.Int64TensorType


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    schema = snapshot(model).schema_
    check_numbers(schema, "skl2onnx")
    by_name = {variable.raw_name: variable for variable in inputs}
    if schema.named and by_name.keys() >= set(schema.names):  # a frame's columns, in any order
        inputs = [by_name[name] for name in schema.names]
    operator = scope.declare_local_operator(f"Fastml{type(model).__name__}", model)
    operator.inputs = inputs
    zipmap = model.is_classifier and scope.get_options(model, {"zipmap": True})["zipmap"]
    number = data_types.DoubleTensorType
    # ONNX's dictionaries hold only float32.
    if zipmap or not any(isinstance(variable.type, number) for variable in inputs):
        number = data_types.FloatTensorType
    if not model.is_classifier:
        operator.outputs.append(scope.declare_local_variable("variable", number()))
        return operator.outputs
    operator.outputs.append(scope.declare_local_variable("label", _label_type(model)()))
    operator.outputs.append(scope.declare_local_variable("probabilities", number()))
    if zipmap:
        return _apply_zipmap(zipmap, scope, model, number(), operator.outputs)
    return operator.outputs


def _find_shapes(operator: Any) -> None:
    model, n_rows = operator.raw_operator, operator.inputs[0].get_first_dimension()
    widths = [variable.type.shape[-1] for variable in operator.inputs]
    if None not in widths and sum(widths) != model.n_features_in_:
        raise ParameterError(
            f"{type(model).__name__} takes {model.n_features_in_} columns, not {sum(widths)}"
        )
    if model.is_classifier:
        operator.outputs[0].type.shape = [n_rows]
    operator.outputs[-1].type.shape = [n_rows, _count_outputs(model)]


def _count_outputs(model: Any) -> int:
    if model.is_classifier:
        return len(model.classes_)
    return np.size(model.intercept_) if hasattr(model, "intercept_") else model.n_outputs_


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model = snapshot(operator.raw_operator)
    graph = Graph(scope.get_unique_operator_name("fastml"), _OPSETS, is_step=True)
    add_model(graph, model, np.dtype(np.float64))
    built = graph.model.graph
    # Our input is made here, and our outputs are read, so the names can stay as they are.
    columns = [graph.cast(variable.full_name, np.float64) for variable in operator.inputs]
    built.node.add(
        op_type="Identity",
        input=[graph.add("Concat", *columns, axis=1)],
        output=[built.input[0].name],
    )
    results = [output.name for output in built.output]
    results[-1] = graph.add("Reshape", results[-1], [-1, _count_outputs(model)])
    for result, variable in zip(results, operator.outputs, strict=True):
        kind = variable.type.to_onnx_type().tensor_type.elem_type
        result = result if kind == TensorProto.STRING else graph.add("Cast", result, to=kind)
        built.node.add(op_type="Identity", input=[result], output=[variable.full_name])
    for node in built.node:
        node.name = scope.get_unique_operator_name(node.output[0])
    container.nodes.extend(built.node)  # it sorts them
    container.initializers.extend(built.initializer)
    container.node_domain_version_pair_sets.update(_OPSETS.items())

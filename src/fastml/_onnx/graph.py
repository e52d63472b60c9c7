"""An ONNX model under construction: unique names, a size limit, and the model's outputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastml import __version__
from fastml._data.vector import as_text
from fastml._errors import ParameterError

try:
    from onnx import AttributeProto, GraphProto, ModelProto, helper, numpy_helper
except ImportError as error:
    raise ModuleNotFoundError("ONNX export needs onnx: pip install onnx") from error

ML = "ai.onnx.ml"
# Version 5 brought the first tree operator with float64 results and sets of categories.
_OPSETS = {"": 21, ML: 5}
_IR_VERSION = 10
# Protobuf's limit is 2 GiB. The margin is for names and framing, which are not counted.
MAX_BYTES = 2_000_000_000


class Graph:
    """Nodes are written straight into `model`, since ONNX's helpers copy them at every level.

    A graph that `is_step` of a larger one takes a matrix, and starts every name with its own.
    """

    def __init__(
        self, name: str, opsets: dict[str, int] = _OPSETS, *, is_step: bool = False
    ) -> None:
        self.opsets, self.is_step = opsets, is_step
        self.model = ModelProto(
            ir_version=_IR_VERSION,
            producer_name="fastml",
            producer_version=__version__,
            opset_import=[helper.make_opsetid(*opset) for opset in opsets.items()],
        )
        self.model.graph.name = name
        self._names = {""}  # to ONNX, an empty name is an absent input
        self._n_bytes = 0

    def _claim(self, name: str) -> str:
        name = f"{self.model.graph.name}_{name}" if self.is_step else name
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def check_room(self, n_bytes: int) -> None:
        """Refuse a model that this many more bytes would take past the limit."""
        if self._n_bytes + n_bytes > MAX_BYTES:
            raise ParameterError(
                f"the model is too large for ONNX, whose files hold at most {MAX_BYTES / 1e9:g} "
                "GB; train fewer or smaller trees (n_estimators, min_samples_leaf, max_depth)"
            )

    def _spend(self, n_bytes: int) -> None:
        self.check_room(n_bytes)
        self._n_bytes += n_bytes

    def _tensor(self, values: np.ndarray, name: str | None = None) -> Any:
        is_text = values.dtype == object
        self._spend(sum(len(text.encode()) + 4 for text in values) if is_text else values.nbytes)
        return numpy_helper.from_array(values, name)

    def input(self, name: str, dtype: np.dtype, shape: Sequence[int] = ()) -> str:
        """Declare an input; `shape` is that of one row. Inputs come before any node."""
        name = self._claim(name)
        self.model.graph.input.append(_describe(name, dtype, shape))
        return name

    def constant(self, values: Any) -> str:
        """Store an array, and return its name."""
        name = self._claim(f"constant_{len(self._names)}")
        self.model.graph.initializer.append(self._tensor(np.asarray(values), name))
        return name

    def add(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Add a node, and return its result's name. An input that is not a name is a constant.

        An attribute that is an array of int64 becomes a list, unless its name ends in "tensor".
        """
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        result = self._claim(f"{operator}_{len(self._names)}")
        node = self.model.graph.node.add(
            op_type=operator, domain=domain, input=names, output=[result]
        )
        for name, value in attributes.items():
            if not isinstance(value, np.ndarray):
                node.attribute.append(helper.make_attribute(name, value))
            elif value.dtype == np.int64 and not name.endswith("tensor"):
                # Each takes a tag, and a byte for every seven bits.
                longer = sum(np.count_nonzero(value >> bits) for bits in (7, 14, 21, 28))
                self._spend(2 * len(value) + int(longer))
                node.attribute.add(name=name, type=AttributeProto.INTS).ints.extend(value.tolist())
            else:
                node.attribute.add(name=name, type=AttributeProto.TENSOR, t=self._tensor(value))
        return result

    def cast(self, values: str, dtype: Any) -> str:
        """Convert values to a NumPy type."""
        return self.add("Cast", values, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def sum_rows(self, table: np.ndarray, indices: str) -> str:
        """Add up the rows of `table` that each row of `indices` lists, from first to last.

        A loop fixes the order of the sum, and never holds rows × indices × width values.
        """
        rows, total, step, found, added = map(
            self._claim, ("table", "total", "step", "found", "added")
        )
        self.model.graph.initializer.append(self._tensor(table, rows))
        body = GraphProto(
            name="add_rows",
            node=[
                helper.make_node("Gather", [rows, step], [found]),
                helper.make_node("Add", [total, found], [added]),
            ],
            input=[_describe(total, table.dtype, table.shape[1:]), _describe(step, np.int64, ())],
            output=[_describe(added, table.dtype, table.shape[1:])],
        )
        shape = self.add("Concat", self.add("Shape", indices, end=1), [table.shape[1]], axis=0)
        zeros = self.add("Expand", 0.0, shape)
        steps = self.add("Transpose", indices)
        return self.add("Scan", zeros, steps, body=body, num_scan_inputs=1)

    def _output(self, name: str, values: str, dtype: Any, shape: Sequence[int] = ()) -> None:
        name = self._claim(name)
        self.model.graph.node.add(op_type="Identity", input=[values], output=[name])
        self.model.graph.output.append(_describe(name, dtype, shape))

    def output_numbers(self, values: str, width: int, *, is_flat: bool) -> None:
        """Make rows × `width` values a regressor's output."""
        if is_flat:
            values = self.add("Squeeze", values, [1])
        self._output("prediction", values, np.float64, () if is_flat else (width,))

    def output_classes(
        self, classes: np.ndarray, scores: str, probabilities: str, suffix: str = ""
    ) -> None:
        """Output the class with the highest score, the first if they tie, and the probabilities."""
        if classes.dtype.kind not in "fiub":
            classes = np.array(list(map(as_text, classes)), object)
        labels = self.add("Gather", classes, self.add("ArgMax", scores, axis=1, keepdims=0))
        self._output(f"label{suffix}", labels, classes.dtype)
        self._output(f"probabilities{suffix}", probabilities, np.float64, (len(classes),))


def _describe(name: str, dtype: Any, shape: Sequence[int]) -> Any:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["rows", *shape])

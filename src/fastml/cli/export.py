"""`fastml export`: write a saved model as ONNX."""

from argparse import Namespace
from collections.abc import Iterator

import fastml
from fastml._atomic import atomic_write
from fastml._text import aligned
from fastml.cli.console import Report, need, note, print_report
from fastml.cli.files import check_outputs


def run(options: Namespace) -> None:
    check_outputs([options.output], [options.model])
    onnx = need("onnx", "export")
    exported = fastml.to_onnx(fastml.load(options.model), dtype=options.dtype)
    with atomic_write(options.output) as file:
        file.write(exported.SerializeToString())
    type_name = onnx.TensorProto.DataType.Name
    report = {
        side: {value.name: type_name(value.type.tensor_type.elem_type).lower() for value in values}
        for side, values in [("inputs", exported.graph.input), ("outputs", exported.graph.output)]
    }
    print_report(report, _lines, options.json)
    note(f"wrote {options.output}")


def _lines(report: Report) -> Iterator[str]:
    for side, types in report.items():
        yield f"{side.capitalize()}:"
        yield from aligned(list(types.items()))

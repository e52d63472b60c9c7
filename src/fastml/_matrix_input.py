"""Whether a model can be handed to a tool whose input is a plain matrix of numbers."""

from fastml._data import Schema
from fastml._errors import ParameterError


def check_numbers(schema: Schema, tool: str) -> None:
    """Refuse a model that has to encode a column before it can use it."""
    for column in schema.columns:
        if column.kind not in ("number", "boolean") or column.origin:
            raise ParameterError(
                f"column {column.name!r} holds {column.contents()}, which {tool} cannot read as "
                "fastml does; encode it as plain numbers before training, or use to_onnx"
            )

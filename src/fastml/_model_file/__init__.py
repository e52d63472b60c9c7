"""The model file format, which docs/model-files.md specifies.

`container` frames and checks the bytes, `values` turns nested values into JSON, and `planes`
compresses the arrays.
"""

from typing import Any

import numpy as np

from fastml._errors import ModelFileError
from fastml._model_file.container import VERSION, read_model_file, write_model_file

__all__ = ["VERSION", "checked_array", "read_model_file", "write_model_file"]


def checked_array(value: Any, name: str, dtype: Any, shape: tuple[int | None, ...]) -> np.ndarray:
    """Return `value` as a C-contiguous array, if it has this dtype and shape.

    None in `shape` is any length; a `dtype` of None is any type. The result may be read-only.
    """
    if not isinstance(value, np.ndarray):
        raise ModelFileError(f"{name} should be an array, but is {type(value).__name__}")
    if dtype is not None and value.dtype != dtype:
        raise ModelFileError(f"{name} should hold {np.dtype(dtype)}, but holds {value.dtype}")
    if value.ndim != len(shape) or any(
        wanted is not None and wanted != length
        for wanted, length in zip(shape, value.shape, strict=True)
    ):
        raise ModelFileError(f"{name} should have shape {shape}, but has {value.shape}")
    return np.asarray(np.require(value, requirements=["C", "A"]))

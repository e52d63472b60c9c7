"""Turn nested Python values into JSON and back; arrays are set aside and referred to by number."""

import math
import struct
import sys
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from fastml._errors import ModelFileError
from fastml._model_file.planes import DTYPE, is_shape

MAX_DEPTH = 32
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def encode(value: Any, arrays: list[np.ndarray], where: str, depth: int = 0) -> Any:
    """Return `value` as JSON data, appending its arrays to `arrays`; `where` names it in errors."""
    if depth > MAX_DEPTH:
        raise ModelFileError(f"cannot save {where}: its values are nested too deeply")

    def inner(item: Any, place: str = where) -> Any:
        return encode(item, arrays, place, depth + 1)

    if value is None or type(value) in (bool, int):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"float": struct.pack(">d", value).hex()}
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, list | range):
        return list(map(inner, value))
    if isinstance(value, tuple):
        return {"tuple": list(map(inner, value))}
    if isinstance(value, Set):
        return {"set": list(map(inner, sorted(value, key=repr)))}
    if isinstance(value, Mapping):
        return {"dict": [[inner(key), inner(value[key], f"{where}[{key!r}]")] for key in value]}
    if hasattr(value, "__array__"):  # also NumPy's scalars, and pandas' Index as a parameter
        array = np.asarray(value)
        if array.dtype.kind in "OT":
            return {"objects": [array.shape, list(map(inner, array.ravel().tolist()))]}
        array = array.astype(array.dtype.newbyteorder("<"), copy=False)
        if not DTYPE.fullmatch(array.dtype.str):
            raise ModelFileError(f"cannot save {where}: a model file cannot hold {array.dtype}")
        arrays.append(array)
        return {"scalar" if isinstance(value, np.generic) else "array": len(arrays) - 1}
    if isinstance(value, np.random.RandomState):
        return {"random_state": inner(_known_generator(value.get_state(legacy=False)))}
    if isinstance(value, np.random.Generator):
        return {"generator": inner(_known_generator(value.bit_generator.state))}
    raise ModelFileError(
        f"cannot save {where}: a model file cannot hold {type(value).__name__} objects such as "
        f"{value!r:.80}; use text or numbers instead, or pickle"
    )


def decode(data: Any, arrays: dict[int, np.ndarray], depth: int = 0) -> Any:
    """Undo `encode`. Each array is taken out of `arrays`, so that none is used twice."""
    if depth > MAX_DEPTH:
        raise ModelFileError("the file's values are nested too deeply")

    def inner(item: Any) -> Any:
        return decode(item, arrays, depth + 1)

    match data:
        case None | bool() | int() | float() | str():
            return data
        case list():
            return list(map(inner, data))
        case dict() if len(data) != 1:
            pass
        case {"float": str(digits)}:
            return struct.unpack(">d", bytes.fromhex(digits))[0]
        case {"bytes": str(digits)}:
            return bytes.fromhex(digits)
        case {"tuple": list(items)}:
            return tuple(map(inner, items))
        case {"set": list(items)}:
            return set(map(inner, items))
        case {"dict": list(pairs)}:
            return {inner(key): inner(item) for key, item in pairs}
        case {"objects": [list(shape), list(items)]} if is_shape(shape):
            return np.fromiter(map(inner, items), object, len(items)).reshape(shape)
        case {"array": int(number)}:
            return _checked_cells(arrays.pop(number))
        case {"scalar": int(number)}:
            return _checked_cells(arrays.pop(number)).reshape(())[()]
        case {"random_state": state}:
            state = inner(state)
            legacy = np.random.RandomState(_bit_generator(state))
            legacy.set_state(state)
            return legacy
        case {"generator": state}:
            return np.random.Generator(_bit_generator(inner(state)))
    raise ModelFileError(f"the file holds a value of unknown form: {data!r:.80}")


def _checked_cells(array: np.ndarray) -> np.ndarray:
    """Refuse bit patterns that are not values of the array's type."""
    if array.dtype.kind in "bU":
        unit, limit = ("u1", 1) if array.dtype.kind == "b" else ("<u4", sys.maxunicode)
        if array.reshape(-1).view(unit).max(initial=0) > limit:
            raise ModelFileError(f"an array of {array.dtype} holds a value that is not valid")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _known_generator(state: Any) -> Any:
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise ModelFileError("a model file can hold only NumPy's own random generators")
    return state


def _bit_generator(state: Any) -> Any:
    generator = getattr(np.random, _known_generator(state)["bit_generator"])(0)
    # NumPy indexes its buffers with these without checking them.
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ModelFileError("the state of a random generator is not valid")
    generator.state = state
    return generator

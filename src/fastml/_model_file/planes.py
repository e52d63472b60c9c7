"""Compress arrays by byte plane.

The first bytes of all elements go together, then the second bytes, and so on. Exponents and the
high bytes of small integers then form long runs, which deflate codes quickly and well.
"""

import math
import re
import struct
import zlib
from typing import Any

import numpy as np

from fastml import _costs
from fastml._errors import ModelFileError
from fastml._threads import run_tasks

DTYPE = re.compile(
    r"\|[biu]1|<[iuf][248]|(\|S|<U)[1-9][0-9]{0,7}|<[Mm]8\[([YMWDhms]|[munpfa]s)\]", re.ASCII
)
CHUNK_ELEMENTS = 2**18
_NARROW_TYPES = ("|i1", "<i2", "<i4")
_LENGTH = struct.Struct("<I")
_MAX_EXPANSION = 1032  # the most that deflate can achieve


def is_shape(shape: Any) -> bool:
    """Tell whether a value read from a file is a list of lengths."""
    return (
        type(shape) is list
        and len(shape) <= 32
        and all(type(length) is int and 0 <= length < 2**63 for length in shape)
    )


def _element_type(dtype: np.dtype) -> np.dtype:
    """Return the type of the elements that are cut into planes: for text, its characters."""
    return np.dtype({"U": "<u4", "S": "u1"}.get(dtype.kind, dtype))


def _chunks(array: np.ndarray) -> list[np.ndarray]:
    elements = array.ravel().view(_element_type(array.dtype))
    return [elements[at : at + CHUNK_ELEMENTS] for at in range(0, len(elements), CHUNK_ELEMENTS)]


def _narrowed(chunk: np.ndarray) -> np.ndarray:
    """Return whole numbers in the narrowest integer type that gives back the same bits."""
    if chunk.dtype.kind not in "fiu":
        return chunk
    low, high = float(chunk.min()), float(chunk.max())
    for code in _NARROW_TYPES:
        limits = np.iinfo(code)
        if limits.bits < 8 * chunk.itemsize and limits.min <= low and high <= limits.max:
            narrow, bits = chunk.astype(code), f"u{chunk.itemsize}"
            same = np.array_equal(narrow.astype(chunk.dtype).view(bits), chunk.view(bits))
            return narrow if same else chunk
    return chunk


def _deflate(plane: bytes) -> bytes:
    compressor = zlib.compressobj(wbits=-15, strategy=zlib.Z_RLE)
    return compressor.compress(plane) + compressor.flush()


def _worth_deflating(plane: bytes) -> bool:
    """Spot the low bytes of measured values, which are noise, from a sample."""
    if len(plane) < 2**15:
        return len(plane) > 8
    sample = b"".join(plane[at : at + 512] for at in range(0, len(plane), len(plane) // 8))
    return len(_deflate(sample)) < len(sample)


def _pack_chunk(chunk: np.ndarray, cancel: bytearray) -> bytes:
    stored = _narrowed(chunk)
    parts = [bytes([stored.itemsize])]
    for column in stored.view(np.uint8).reshape(len(chunk), -1).T:
        plane = column.tobytes()
        record = min(plane, _deflate(plane), key=len) if _worth_deflating(plane) else plane
        parts += [_LENGTH.pack(len(record)), record]
    return b"".join(parts)


def pack_arrays(arrays: list[np.ndarray]) -> tuple[list[dict[str, Any]], list[bytes]]:
    """Return the table that describes little-endian arrays, and their data in pieces."""
    table = [{"dtype": array.dtype.str, "shape": list(array.shape)} for array in arrays]
    chunks = [chunk for array in arrays for chunk in _chunks(array)]
    seconds = sum(array.nbytes for array in arrays) * _costs.PACK_BYTE
    return table, run_tasks(_pack_chunk, chunks, None, seconds=seconds)


def _find_planes(table: list[dict[str, Any]], data: memoryview) -> list[list[memoryview]]:
    """Return each chunk's records, having checked that they can fill what the table declares."""
    mismatch = ModelFileError("the file's array data does not match the sizes that it declares")
    chunks, position = [], 0
    for entry in table:
        if not DTYPE.fullmatch(entry["dtype"]) or not is_shape(entry["shape"]):
            raise ModelFileError(f"the file declares an array that is not valid: {entry!r:.80}")
        dtype = np.dtype(entry["dtype"])
        element = _element_type(dtype)
        remaining = math.prod(entry["shape"]) * (dtype.itemsize // element.itemsize)
        while remaining > 0:
            width = data[position] if position < len(data) else 0
            is_narrowed = element.kind in "fiu" and width in (1, 2, 4) and width < element.itemsize
            if width != element.itemsize and not is_narrowed:
                raise mismatch
            position += 1
            records = []
            for _ in range(width):
                start = position + _LENGTH.size
                length = int.from_bytes(data[position:start], "little")
                position = start + length
                if position > len(data) or length * _MAX_EXPANSION < min(remaining, CHUNK_ELEMENTS):
                    raise mismatch
                records.append(data[start:position])
            chunks.append(records)
            remaining -= CHUNK_ELEMENTS
    if position != len(data):
        raise mismatch
    return chunks


def _unpack_chunk(task: tuple[np.ndarray, list[memoryview]], cancel: bytearray) -> None:
    chunk, records = task
    width = len(records)
    stored = chunk if width == chunk.itemsize else np.empty(len(chunk), f"<i{width}")
    for column, record in zip(stored.view(np.uint8).reshape(-1, width).T, records, strict=True):
        plane: bytes | memoryview = record
        if len(record) != len(chunk):
            inflater = zlib.decompressobj(wbits=-15)
            plane = inflater.decompress(record, len(chunk) + 1)
            if len(plane) != len(chunk) or not inflater.eof or inflater.unused_data:
                raise ModelFileError("an array's data does not inflate to its declared size")
        column[:] = np.frombuffer(plane, np.uint8)
    if stored is not chunk:
        chunk[:] = stored


def unpack_arrays(table: list[dict[str, Any]], data: memoryview) -> list[np.ndarray]:
    """Undo `pack_arrays`, trusting neither argument."""
    planes = _find_planes(table, data)
    arrays = [np.empty(entry["shape"], entry["dtype"]) for entry in table]
    chunks = [chunk for array in arrays for chunk in _chunks(array)]
    seconds = sum(array.nbytes for array in arrays) * _costs.PACK_BYTE
    run_tasks(_unpack_chunk, list(zip(chunks, planes, strict=True)), None, seconds=seconds)
    return arrays

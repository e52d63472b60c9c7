"""Compress arrays by byte plane.

The first bytes of all elements go together, then the second bytes, and so on. Exponents and the
high bytes of small integers then form long runs, which deflate codes quickly and well.
"""

import math
import struct
import zlib
from collections.abc import Iterator

import numpy as np

from fastml._errors import ModelFileError
from fastml._threads import run_tasks

CHUNK_ELEMENTS = 2**18
_LENGTH = struct.Struct("<I")
_MAX_EXPANSION = 1032  # the most that deflate can achieve
_SAMPLE_BYTES = 4096
_SECONDS_PER_BYTE = 4e-9


def _chunks(array: np.ndarray) -> Iterator[np.ndarray]:
    """Yield runs of elements as (elements, bytes) views; text counts a character as an element."""
    width = {"U": 4, "S": 1}.get(array.dtype.kind, array.dtype.itemsize)
    cells = array.ravel().view(np.uint8).reshape(-1, width)
    for start in range(0, len(cells), CHUNK_ELEMENTS):
        yield cells[start : start + CHUNK_ELEMENTS]


def _deflate(plane: bytes) -> bytes:
    compressor = zlib.compressobj(wbits=-15, memLevel=9, strategy=zlib.Z_RLE)
    return compressor.compress(plane) + compressor.flush()


def _pack_chunk(chunk: np.ndarray, cancel: bytearray) -> bytes:
    records = []
    for column in chunk.T:
        plane = column.tobytes()
        packed = _deflate(plane)
        stored = packed if len(packed) < len(plane) else plane
        records += [_LENGTH.pack(len(stored)), stored]
    return b"".join(records)


def pack_arrays(arrays: list[np.ndarray]) -> list[bytes]:
    """Return the data section, in pieces."""
    chunks = [chunk for array in arrays for chunk in _chunks(array)]
    seconds = sum(array.nbytes for array in arrays) * _SECONDS_PER_BYTE
    return run_tasks(_pack_chunk, chunks, None, seconds=seconds)


def _unpack_chunk(task: tuple[np.ndarray, list[memoryview]], cancel: bytearray) -> None:
    chunk, records = task
    for column, record in zip(chunk.T, records, strict=True):
        plane: bytes | memoryview = record
        if len(record) != len(chunk):
            inflater = zlib.decompressobj(wbits=-15)
            plane = inflater.decompress(record, len(chunk) + 1)
            if len(plane) != len(chunk) or not inflater.eof or inflater.unused_data:
                raise ModelFileError("an array's data does not have its declared size")
        column[:] = np.frombuffer(plane, np.uint8)


def unpack_arrays(
    layouts: list[tuple[np.dtype, tuple[int, ...]]], data: memoryview
) -> list[np.ndarray]:
    """Return the arrays of these dtypes and shapes from the data section."""
    n_bytes = sum(dtype.itemsize * math.prod(shape) for dtype, shape in layouts)
    if n_bytes > _MAX_EXPANSION * len(data):
        raise ModelFileError("the file declares arrays larger than its data could hold")
    arrays = [np.empty(shape, dtype) for dtype, shape in layouts]
    tasks, position = [], 0
    for array in arrays:
        for chunk in _chunks(array):
            records = []
            for _ in range(chunk.shape[1]):
                start = position + _LENGTH.size
                position = start + _LENGTH.unpack_from(data, position)[0]
                records.append(data[start:position])
            tasks.append((chunk, records))
    if position != len(data):
        raise ModelFileError("the file's array data does not have its declared size")
    run_tasks(_unpack_chunk, tasks, None, seconds=n_bytes * _SECONDS_PER_BYTE)
    return arrays

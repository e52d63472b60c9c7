"""The frame of a model file: header, JSON document, array data, checksum."""

import json
import os
import struct
import zlib
from typing import Any

import numpy as np

from fastml._atomic import atomic_write
from fastml._errors import ModelFileError
from fastml._model_file.planes import pack_arrays, unpack_arrays
from fastml._model_file.values import decode, encode

# The first byte is not ASCII and the last is a line end, so a transfer as text shows at once.
MAGIC = b"\x89FASTML\n"
VERSION = 3
HEADER = struct.Struct("<8sIQQ")  # magic, version, bytes of document, bytes of array data
CHECKSUM = struct.Struct("<I")


def write_model_file(path: str | os.PathLike[str], contents: dict[str, Any]) -> None:
    """Write named values to `path` atomically."""
    arrays: list[np.ndarray] = []
    document = {key: encode(value, arrays, key) for key, value in contents.items()}
    document["arrays"], data = pack_arrays(arrays)
    text = json.dumps(document, separators=(",", ":")).encode()
    header = HEADER.pack(MAGIC, VERSION, len(text), sum(map(len, data)))
    with atomic_write(path) as file:
        checksum = 0
        for part in (header, text, *data):
            file.write(part)
            checksum = zlib.crc32(part, checksum)
        file.write(CHECKSUM.pack(checksum))


def read_model_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the named values in a file, and its version as "format", trusting nothing in it."""
    with open(os.fspath(path), "rb") as file:
        header = file.read(HEADER.size)
        version, text_size, data_size = _read_header(header)
        body = memoryview(file.read())
    expected = text_size + data_size + CHECKSUM.size
    if len(body) != expected:
        fault = "truncated" if len(body) < expected else "damaged"
        raise ModelFileError(
            f"the file is {fault}: it has {HEADER.size + len(body)} bytes, "
            f"and should have {HEADER.size + expected}"
        )
    (checksum,) = CHECKSUM.unpack(body[-CHECKSUM.size :])
    if zlib.crc32(body[: -CHECKSUM.size], zlib.crc32(header)) != checksum:
        raise ModelFileError("the file is damaged: its checksum does not match")
    try:
        document = json.loads(str(body[:text_size], "utf-8"))
        table, data = document.pop("arrays"), body[text_size : -CHECKSUM.size]
        arrays = dict(enumerate(unpack_arrays(table, data)))
        return {key: decode(value, arrays) for key, value in document.items()} | {"format": version}
    except (ModelFileError, MemoryError):
        raise
    except RecursionError:
        raise ModelFileError("the file's values are nested too deeply") from None
    except Exception as error:
        raise ModelFileError(f"the file is malformed ({error!r:.200})") from error


def _read_header(header: bytes) -> tuple[int, int, int]:
    if not header:
        raise ModelFileError("the file is empty")
    if not MAGIC.startswith(header[: len(MAGIC)]):
        hint = "; it looks like a pickle, which load never opens" if header[0] == 0x80 else ""
        raise ModelFileError(f"it is not a fastml model file{hint}")
    if len(header) < HEADER.size:
        raise ModelFileError(f"the file is truncated: it has only {len(header)} bytes")
    _, version, text_size, data_size = HEADER.unpack(header)
    if version > VERSION:
        raise ModelFileError(
            f"the file has format version {version}, which needs a newer fastml; "
            f"this one reads up to version {VERSION}"
        )
    if version < 1:
        raise ModelFileError("the file is damaged: there is no format version 0")
    return version, text_size, data_size

"""Build model files by hand, from the description in docs/model-files.md."""

import json
import struct
import zlib


def seal(contents):
    """Append a valid checksum."""
    return bytes(contents) + struct.pack("<I", zlib.crc32(contents))


def forge(document, data=b"", version=1):
    text = document if isinstance(document, bytes) else json.dumps(document).encode()
    return seal(b"\x89FASTML\n" + struct.pack("<IQQ", version, len(text), len(data)) + text + data)


def chunk(*records):
    return bytes([len(records)]) + b"".join(struct.pack("<I", len(r)) + r for r in records)

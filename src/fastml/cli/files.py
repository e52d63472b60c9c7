"""Check where output will go before any work is done, and write it there safely."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

from fastml._atomic import atomic_write
from fastml._errors import ParameterError


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str]) -> None:
    """Refuse an output that is an input or another output, or that cannot be created."""
    taken = [_identity(0 if path == "-" else path) for path in inputs]
    for path in filter(None, outputs):
        if path == "-":
            raise ParameterError("this output needs a file name, not -")
        if _identity(path) in taken:
            raise ParameterError(f"{path} is already used by this command; write to another file")
        taken.append(_identity(path))
        folder = os.path.dirname(path) or "."
        if os.path.isdir(path):
            raise ParameterError(f"{path} is a folder; name a file in it")
        if not os.path.isdir(folder):
            raise ParameterError(f"{path} cannot be written: there is no folder {folder}")
        if not os.access(path if os.path.exists(path) else folder, os.W_OK):
            raise ParameterError(f"{path} cannot be written: permission denied")


def _identity(path: str | int) -> object:
    """Return something equal for all names of one file, links and redirections included."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(str(path))
    return (status.st_dev, status.st_ino) if os.path.isfile(path) else object()


@contextmanager
def open_output(path: str | None) -> Iterator[IO[bytes]]:
    """Yield standard output, or a file that replaces `path` only if all goes well."""
    if path is not None:
        with atomic_write(path) as file:
            yield file
    elif isinstance(sys.stdout.buffer, io.RawIOBase):
        # Under PYTHONUNBUFFERED, a write may stop part of the way without an error.
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield file
    else:
        yield sys.stdout.buffer

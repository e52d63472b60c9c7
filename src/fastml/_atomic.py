"""Replace a file so that a failure or a kill leaves the earlier one whole."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only if the block succeeds.

    A symbolic link is followed, and an earlier file's permissions are kept. A device or a pipe is
    written to directly, since replacing it would destroy it.
    """
    path = os.fsdecode(path)
    try:
        earlier = os.stat(path)
    except FileNotFoundError:
        earlier = None
    # A path that ends in a separator names a folder; `open` says so.
    if not os.path.basename(path) or (earlier is not None and not stat.S_ISREG(earlier.st_mode)):
        with open(path, "wb") as file:
            yield file
        return

    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    temporary = os.path.join(folder, f".fastml-{os.urandom(8).hex()}.tmp")
    # A private file's new contents must not be readable even while they are being written.
    mode = 0o666 if earlier is None else 0o600
    try:
        if earlier is not None:  # renaming would get past a file's write protection
            os.close(os.open(target, os.O_WRONLY))
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            if earlier is not None:
                _copy_permissions(earlier, temporary)
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.filename == temporary:
            raise OSError(error.errno, error.strerror, path) from None
        raise
    _sync_folder(folder)


def _copy_permissions(earlier: os.stat_result, path: str) -> None:
    if hasattr(os, "chown"):
        for owner, group in ((-1, earlier.st_gid), (earlier.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(path, owner, group)
    with suppress(PermissionError):  # some file systems have no permissions
        os.chmod(path, stat.S_IMODE(earlier.st_mode))


def _sync_folder(folder: str) -> None:
    """Make the rename survive a power cut, on systems that can sync a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

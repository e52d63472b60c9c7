import errno
import os
import stat
import subprocess
import sys

import pytest

from fastml._atomic import atomic_write

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model").write_bytes(b"old")
    return tmp_path / "model"


def write(path):
    with atomic_write(path) as file:
        file.write(b"new")


def test_replaces_only_at_the_end(path):
    with atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new" and os.listdir(path.parent) == ["model"]


def test_interrupt_leaves_the_earlier_file(path):
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old" and os.listdir(path.parent) == ["model"]


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_full_disk_leaves_the_earlier_file(path, monkeypatch, step):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, step, fail)
    with pytest.raises(OSError, match="No space"):
        write(path)
    assert path.read_bytes() == b"old" and os.listdir(path.parent) == ["model"]


def test_sudden_death_leaves_the_earlier_file(path):
    script = (
        "import os, sys; from fastml._atomic import atomic_write\n"
        "with atomic_write(sys.argv[1]) as file: file.write(b'new'); file.flush(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert path.read_bytes() == b"old"


def test_errors_name_the_path_given(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write(tmp_path / "absent" / "model")
    assert caught.value.filename == str(tmp_path / "absent" / "model")
    for folder in (tmp_path, f"{tmp_path}/absent/"):
        with pytest.raises(OSError):
            write(folder)
    assert os.listdir(tmp_path) == []


@posix_only
def test_permissions_are_kept_or_follow_the_umask(path):
    path.chmod(0o640)
    write(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    write(path.with_name("new"))
    path.with_name("plain").write_bytes(b"")
    assert path.with_name("new").stat().st_mode == path.with_name("plain").stat().st_mode


@posix_only
def test_a_link_is_followed(path):
    link = path.with_name("latest")
    link.symlink_to("model")
    write(link)
    assert link.is_symlink() and path.read_bytes() == b"new"


@posix_only
def test_a_special_file_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
    assert pipe.is_fifo()

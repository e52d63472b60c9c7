import json
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest

from fastml._reader import formats
from fastml.cli import main, training_data
from tests.cli.reading import read_file


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write():
    def write(content, name="table.csv"):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def read(write):
    return lambda content, *arguments: read_file(write(content), *arguments)


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a table of a few kilobytes behave as one that is larger than memory."""
    monkeypatch.setattr(formats, "PIECE_SIZE", 1024)
    monkeypatch.setattr(training_data, "KEPT_SIZE", 2048)


@pytest.fixture
def fastml(capsys):
    """Run a command line in this process, and check its status."""

    def run(line, status=0):
        capsys.readouterr()
        outcome = Outcome(main(shlex.split(line)), *capsys.readouterr())
        assert outcome.status == status, outcome.err
        if status:
            assert outcome.err.splitlines()[-1].startswith("fastml: error: ")
        return outcome

    return run

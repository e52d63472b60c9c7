"""Where the tests find files outside themselves."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def shared_file(name):
    """Return a path in the folder of outside data beside the repository, or skip the test."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not here")
    return path

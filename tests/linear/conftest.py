from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    """Fail on any overflow or failure to converge that a test does not expect."""
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.filterwarnings("error::RuntimeWarning"))
            item.add_marker(pytest.mark.filterwarnings("error:the solver did not converge"))
            item.add_marker(pytest.mark.filterwarnings("error:the classes are separable"))

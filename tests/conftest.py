import gc
import signal

import pytest
from hypothesis import settings

# A shell starts background jobs with SIGINT ignored, and the tests of Ctrl-C would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, print_blob=True
)
settings.load_profile("seeded")


@pytest.fixture
def interruptible():
    """Keep SIGINT from being lost, to another library's handler or in a collector's callback."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()
    yield
    gc.enable()

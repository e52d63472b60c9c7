import gc
import signal
import sys
from unittest import mock

import pytest
from hypothesis import settings

import fastml
from fastml._errors import ModelFileError
from fastml._estimator import Estimator, snapshot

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


@pytest.fixture(scope="session")
def models_to_check():
    """Collect every model that training finishes, in tests and in their shared fixtures."""
    models, set_fitted = [], Estimator._set_fitted

    def record(model, *arguments, **attributes):
        set_fitted(model, *arguments, **attributes)
        frame = sys._getframe()
        while frame and frame.f_code.co_name not in ("train", "partial_fit"):
            frame = frame.f_back
        if frame and type(model).__module__.startswith("fastml."):
            models.append(snapshot(model))

    Estimator._set_fitted = record
    yield models
    Estimator._set_fitted = set_fitted


@pytest.fixture(autouse=True)
def every_model_saves_and_loads(models_to_check, tmp_path_factory):
    yield
    path = tmp_path_factory.getbasetemp() / "trained.fastml"
    while models_to_check:
        try:
            with mock.patch("os.fsync"):
                models_to_check.pop().save(path)
        except ModelFileError as error:
            # The manual names two things that no file holds: such parameters, and such labels.
            assert "parameters[" in str(error) or "'classes']" in str(error)
        else:
            fastml.load(path)

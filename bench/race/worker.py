"""A process for one library, so that its threads and crashes stay its own."""

import multiprocessing
import os
import sys
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import psutil


class Unable(Exception):
    """Why a library sits out a job, in a few words for the report."""


def _prepare(environment, source):
    """Run before NumPy is imported. Settings made for other work would slow the peers."""
    for name in [name for name in os.environ if name.startswith(("OPENBLAS_", "OMP_", "MKL_"))]:
        del os.environ[name]
    os.environ.update(environment)
    sys.path[:0] = [source] if source else []
    os.dup2(2, 1)  # what a library prints is no part of the report
    warnings.simplefilter("ignore")


class Worker:
    """The process starts at the first job, and again after a failure."""

    def __init__(self, environment=(), source=None):
        self.setup, self.pool = (environment, source), None

    def run(self, seconds, function, *arguments):
        """Return the function's dict of figures, or {"failed": reason}."""
        if self.pool is None:
            context = multiprocessing.get_context("spawn")
            self.pool = ProcessPoolExecutor(1, context, _prepare, self.setup)
            self.process = psutil.Process(self.pool.submit(os.getpid).result())
        try:
            return self.pool.submit(function, *arguments).result(seconds)
        except Unable as reason:
            return {"failed": str(reason)}
        except TimeoutError:
            for process in [self.process, *self.process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            reason = "out of time"
        except Exception:
            traceback.print_exc()
            reason = "fails"
        self.close()
        return {"failed": reason}

    def close(self):
        if self.pool is not None:
            self.pool.shutdown()
        self.pool = None

"""Run a function in a fresh process, with a time limit and a memory cap."""

import os
import pickle
import sys
import tempfile
import time
from pathlib import Path

import psutil


def run_isolated(function, arguments, seconds, memory_bytes):
    """Return the function's dict of results, or {"failed": reason}."""
    # An override of the BLAS core type would slow the peers.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    with tempfile.TemporaryDirectory() as folder:
        job, log = Path(folder, "job"), Path(folder, "log")
        job.write_bytes(pickle.dumps((function, arguments)))
        with log.open("w") as output:
            command = [sys.executable, "-m", __name__, job]
            process = psutil.Popen(command, stdout=output, stderr=output, env=environment)
            failure = _watch(process, time.monotonic() + seconds, memory_bytes)
        if failure is None and process.returncode:
            lines = log.read_text().strip().splitlines()
            failure = lines[-1][:100] if lines else f"exit status {process.returncode}"
        return {"failed": failure} if failure else pickle.loads(job.read_bytes())


def _watch(process, deadline, memory_bytes):
    while process.poll() is None:
        too_large = process.memory_info().rss > memory_bytes
        if too_large or time.monotonic() > deadline:
            process.kill()
            process.wait()
            return "out of memory" if too_large else "out of time"
        time.sleep(0.1)
    return None


if __name__ == "__main__":
    path = Path(sys.argv[1])
    function, arguments = pickle.loads(path.read_bytes())
    path.write_bytes(pickle.dumps(function(*arguments)))

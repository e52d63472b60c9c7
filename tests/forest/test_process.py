"""Forests in a real process: threads, signals, forks, memory limits and instruction sets."""

import linecache
import os
import subprocess
import sys
import threading
import time

import pytest

from fastml import DecisionTreeRegressor
from fastml._dispatch import available_instruction_sets
from tests.forest import tables
from tests.paths import ROOT

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and rlimit")


def run_script(script, **environment):
    header = "import fastml, numpy as np\nfrom tests.forest import tables\n"
    command, environment = [sys.executable, "-c", header + script], os.environ | environment
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=300, cwd=ROOT, env=environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_another_thread_runs_inside_one_kernel_call():
    X, y = tables.regression(100_000)
    trainer = threading.Thread(target=DecisionTreeRegressor(n_jobs=1).train, args=(X, y))
    trainer.start()
    sightings = 0
    while trainer.is_alive():
        for frame in sys._current_frames().values():
            line = linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0)
            sightings += "grower.grow(" in line
        time.sleep(1e-4)
    assert sightings > 5  # the call is made once


@on_linux
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_training_and_changes_nothing(n_jobs):
    """In a process of its own, where no other test's libraries can swallow the signal."""
    script = f"""
import os, signal, threading
X, y = tables.regression(200_000)
model = fastml.RandomForestRegressor(2, max_depth=8, n_jobs={n_jobs}).train(X[:99], y[:99])
before = model.predict(X[:99])
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    model.set_params(n_estimators=1_000_000).train(X, y)  # would take hours
except KeyboardInterrupt:
    for thread in threading.enumerate():
        if thread.name == "fastml" and thread.is_alive():
            thread.join()
    print(np.array_equal(model.predict(X[:99]), before))
"""
    assert run_script(script) == "True\n"


@on_linux
def test_training_after_fork():
    script = """
import linecache
import os
def train():
    X, y = tables.regression(5000)
    return fastml.RandomForestRegressor(8, n_jobs=2, random_state=0).train(X, y).predict(X)
expected = train()
if (child := os.fork()) == 0:
    os._exit(0 if np.array_equal(train(), expected) else 1)
print(os.waitpid(child, 0)[1])
"""
    assert run_script(script) == "0\n"


@on_linux
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitiser reserves terabytes")
@pytest.mark.parametrize("megabytes", [2, 12, 30, 60, 150])
def test_running_out_of_memory_is_an_error(megabytes):
    script = f"""
import resource
X, y = tables.regression(100_000, 2)
model = fastml.RandomForestRegressor(1, oob_score=True).train(X[:9], y[:9])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + {megabytes} * 2**20, -1))
try:
    model.set_params(n_estimators=1000).train(X, y)
except MemoryError:
    print("refused", len(model.estimators_))
"""
    assert run_script(script) == "refused 1\n"


def test_every_instruction_set_gives_the_same_bits():
    script = """
import hashlib
frame, y = tables.messy(6000)
weights, digest = np.random.default_rng(0).random(6000), hashlib.sha256()
for model, target in [
    (fastml.RandomForestRegressor(3), y),
    (fastml.RandomForestRegressor(3, criterion="poisson"), abs(y)),
    (fastml.RandomForestClassifier(3), y.round()),
    (fastml.RandomForestClassifier(3, criterion="entropy"), y > 3),
    (fastml.DecisionTreeRegressor(), y),
]:
    for sample_weight in (None, weights):
        model.set_params(random_state=0).train(frame, target, sample_weight)
        digest.update(model.predict(frame).tobytes() + model.ensemble.trees[0].nodes.tobytes())
print(digest.hexdigest())
"""
    digests = {
        run_script(script, FASTML_INSTRUCTION_SET=name) for name in available_instruction_sets()
    }
    assert len(digests) == 1

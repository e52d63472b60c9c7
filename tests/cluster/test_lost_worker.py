import os
import signal

import numpy as np
import pytest
from distributed import WorkerPlugin

import fastml
from tests.cluster.parts import arrays
from tests.forest.tables import classification


class KillOnce(WorkerPlugin):
    """The first of the test cluster's workers to start such a task kills its own process."""

    def __init__(self, task, marker):
        self.task, self.marker = task, marker

    def transition(self, key, start, finish, **details):
        if finish == "executing" and str(key).startswith(self.task):
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


@pytest.mark.parametrize(
    ("model", "is_partitioned", "task"),
    [
        (fastml.RandomForestClassifier(8, random_state=0), False, "grow_range"),
        (fastml.RandomForestClassifier(8, random_state=0), True, "grow_tree"),
        (fastml.LogisticRegression(), True, "visit"),
    ],
)
def test_killing_a_worker_gives_the_same_model(client, tmp_path, model, is_partitioned, task):
    X, y = classification()
    data, marker = arrays(X, y, n_parts=4) if is_partitioned else (X, y), tmp_path / "killed"
    expected = fastml.dask.train(model, *data).predict_proba(X)
    client.register_plugin(KillOnce(task, marker), name="kill")
    try:
        fastml.dask.train(model, *data)
    finally:
        client.wait_for_workers(2, timeout=60)
        client.unregister_worker_plugin("kill")
    assert marker.exists()
    assert np.array_equal(model.predict_proba(X), expected)

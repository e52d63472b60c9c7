import threading

import numpy as np
from distributed import Client, LocalCluster

import fastml
from fastml._engine.trees import Threads
from tests.forest.tables import regression


def test_an_adaptive_cluster_grows_for_a_table_in_memory(monkeypatch, tmp_path):
    (X, y), grow = regression(), Threads.grow_encoded
    expected = fastml.RandomForestRegressor(random_state=0).train(X, y).predict(X)
    threads, is_shared = set(), threading.Event()

    def grow_once_shared(*arguments):
        """Stand in for a large table: last until a second worker has taken some trees."""
        threads.add(threading.current_thread())
        if len(threads) > 1:
            is_shared.set()
        assert is_shared.wait(60)
        return grow(*arguments)

    monkeypatch.setattr(Threads, "grow_encoded", grow_once_shared)
    cluster = LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    )
    with cluster, Client(cluster, set_as_default=False) as client, client.as_current():
        cluster.adapt(maximum=2, interval="50ms", wait_count=1000)
        model = fastml.dask.train(fastml.RandomForestRegressor(random_state=0), X, y)
    assert np.array_equal(model.predict(X), expected)

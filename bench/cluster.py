"""Measure what docs/dask.md states: `python -m bench.cluster accuracy` or `... memory`.

Both start worker processes on this machine's loopback interface. Neither measures time.
"""

import argparse
import os
import re
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import fastml
from bench import datasets

N_FEATURES = 28
SHARES = (1.0, 0.3, 0.1, 0.01)


@contextmanager
def local_cluster(n_workers, memory_limit):
    with (
        TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def features(seed, n_rows):
    return np.random.default_rng(seed).normal(size=(n_rows, N_FEATURES))


def labels(X):
    """Two classes, from sums and products of six features and some noise."""
    noise = np.random.default_rng(X[0].view(np.uint64)).normal(size=len(X))
    return X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + X[:, 4] * X[:, 5] + noise / 2 > 0


def generated():
    X = features(0, 250_000)
    return pd.DataFrame(X).add_prefix("x"), labels(X)


def accuracy(n_trees=50, n_partitions=16):
    """Compare one machine with partitions sorted by target, at several sizes of sample."""
    print("| Data | Training rows | One machine |", *(f"{share:.0%} |" for share in SHARES))
    with local_cluster(2, "4GB"):
        for load in (datasets.diamonds, datasets.flights, generated):
            X, y = load()
            order = np.random.default_rng(0).permutation(len(y))
            test, train = np.split(order, [len(y) // 5])
            train = train[y[train].argsort(kind="stable")]
            table, targets = X.iloc[train].reset_index(drop=True), pd.Series(y[train])
            parts = dd.from_pandas(table, n_partitions), dd.from_pandas(targets, n_partitions)
            name = "RandomForestRegressor" if y.dtype.kind == "f" else "RandomForestClassifier"
            model = getattr(fastml, name)(n_trees, random_state=0)
            scores = [model.train(table, targets).score(X.iloc[test], y[test])]
            for share in SHARES:
                fastml.dask.train(model.set_params(max_samples=share), *parts)
                scores.append(model.score(X.iloc[test], y[test]))
            print(f"| {load.__name__} | {len(train):,} |", *(f"{score:.3f} |" for score in scores))


def worker_counters(dask_worker):
    """Return a worker's process, its peak resident bytes (on Linux), and the bytes it has sent."""
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return os.getpid(), int(peak[1]) * 1024, dask_worker.transfer_outgoing_bytes_total


def memory(n_partitions=80, partition_rows=100_000, n_workers=2, limit=800_000_000):
    """Train on more data than the workers have memory."""
    shape = (partition_rows, N_FEATURES)
    X = da.concatenate(
        [
            da.from_delayed(dask.delayed(features)(seed, partition_rows), shape, float)
            for seed in range(n_partitions)
        ]
    )
    y = X.map_blocks(labels, drop_axis=1, meta=np.empty(0, bool))
    test = features(n_partitions, partition_rows)
    print(f"{len(X):,} rows, {X.nbytes / 1e6:,.0f} MB; {n_workers} workers of {limit / 1e6:.0f} MB")
    for model in (fastml.RandomForestClassifier(20, random_state=0), fastml.LogisticRegression()):
        with local_cluster(n_workers, limit) as client:
            before = {process for process, _, _ in client.run(worker_counters).values()}
            fastml.dask.train(model, X, y)
            processes, peaks, sent = zip(*client.run(worker_counters).values(), strict=True)
        print(f"{model}: accuracy {model.score(test, labels(test)):.3f}")
        print(f"  peak {max(peaks) / 1e6:.0f} MB; {len(before - set(processes))} workers lost")
        print(f"  {sum(sent) / 1e6:,.2f} MB sent between workers")
        if isinstance(model, fastml.RandomForestClassifier):
            trees = model.ensemble.trees
            n_drawn, n_nodes = trees[0].weighted_n_node_samples[0], trees[0].node_count
            print(f"  each tree drew {n_drawn:,.0f} rows; the first has {n_nodes:,} nodes")
        else:
            print(f"  {model.n_iter_[0]} iterations")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["accuracy", "memory"])
    {"accuracy": accuracy, "memory": memory}[parser.parse_args().measure]()

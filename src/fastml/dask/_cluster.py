"""The current client, as one call of `train` uses it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self
from weakref import WeakSet

import dask
from distributed import Future, get_client
from distributed.system import MEMORY_LIMIT

from fastml._errors import ParameterError


class Worker(NamedTuple):
    address: str
    n_threads: int
    memory_limit: int


class Cluster:
    """Submits tasks, and on leaving cancels those that remain, as after an error or Ctrl-C.

    Nothing is scattered. All data comes from a task, which Dask runs again if a worker is lost.
    """

    def __init__(self) -> None:
        try:
            self._client = get_client()
        except ValueError:
            raise ParameterError(
                "fastml.dask.train needs a cluster: first create a distributed.Client"
            ) from None
        self._futures: WeakSet[Future] = WeakSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._client.status == "running":
            self._client.cancel(list(self._futures))

    def workers(self) -> list[Worker]:
        """Return the workers, once there is one."""
        while not (found := self._client.scheduler_info(n_workers=-1)["workers"]):
            self.submit(int).result()  # an adaptive cluster starts a worker only for a task
        return [
            Worker(address, worker["nthreads"], worker["memory_limit"] or MEMORY_LIMIT)
            for address, worker in found.items()
        ]

    def slots(self) -> list[Worker]:
        """List each worker once for each of its threads; all take a turn before any repeats."""
        workers = self.workers()
        most = max(worker.n_threads for worker in workers)
        return [worker for turn in range(most) for worker in workers if turn < worker.n_threads]

    def submit(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        worker: Worker | None = None,
        priority: int = 0,
    ) -> Future:
        """Start a task, on `worker` for as long as that lives."""
        place = {"workers": [worker.address], "allow_other_workers": True} if worker else {}
        future = self._client.submit(function, *arguments, pure=False, priority=priority, **place)
        self._futures.add(future)
        return future

    def hold(self, value: Any) -> Future:
        """Send a large value once, for many tasks. The scheduler keeps a copy."""
        with _large_graphs():
            return self.submit(_identity, value)

    def start(self, tasks: Sequence[Any]) -> list[Future]:
        """Start delayed tasks."""
        with _large_graphs():
            futures = self._client.compute(list(tasks), optimize_graph=False)
        self._futures.update(futures)
        return futures

    def map(
        self,
        function: Callable[..., Any],
        *columns: Sequence[Any],
        priority: int = 0,
        **shared: Any,
    ) -> list[Future]:
        """Start a task for each row of arguments."""
        futures = self._client.map(function, *columns, pure=False, priority=priority, **shared)
        self._futures.update(futures)
        return futures

    def gather(self, futures: list[Future]) -> list[Any]:
        """Wait for tasks, and return their results."""
        return self._client.gather(futures)


def _identity(value: Any) -> Any:
    return value


def _large_graphs() -> Any:
    """Silence Dask's advice to scatter large values, which a lost worker would take with it."""
    return dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62})

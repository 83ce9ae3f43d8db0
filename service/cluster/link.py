"""The connection to the scheduler. Dask's client would wait for ever; this gives up and says why.

It waits as long as Dask does for a connection: `distributed.comm.timeouts.connect`.
"""

import logging
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker

from fitserve.models.core.errors import TrainingError
from fitserve.service.cluster.parcels import Packed, Parcel
from fitserve.service.cluster.tasks import RELEASE, call

CENSUS_SECONDS = 1.0

log = logging.getLogger(__name__)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except KilledWorker:
        raise TrainingError(
            "out_of_memory",
            "One task was running each time that several Dask workers died, most likely for want "
            "of memory. Try a smaller network, or give the workers more.",
        ) from None
    except (OSError, CancelledError) as error:
        log.warning("The Dask scheduler cannot be reached (%s)", error)
        raise TrainingError(
            "cluster_unavailable",
            "The Dask scheduler of FITSERVE_DASK_SCHEDULER cannot be reached; the service's log "
            "has more. Start it, and submit the run again.",
        ) from None


class Link:
    def __init__(self, client: Client, patience: float) -> None:
        self._client, self._patience = client, patience
        self._gathering = ThreadPoolExecutor(1)
        self._placed: WeakKeyDictionary[Future[Parcel], str] = WeakKeyDictionary()
        self._threads: dict[str, int] = {}  # by worker
        self._counted = 0.0
        self._await_workers()

    @property
    def slots(self) -> int:
        return sum(self._threads.values())

    @_explained()
    def submit(
        self, packed: Packed, *inputs: Future[Parcel], anywhere: bool = True
    ) -> Future[Parcel]:
        """Dask puts a task beside its inputs, and so would pile all that share one on one worker.
        A task that can run `anywhere` is steered to the least busy."""
        worker = self._least_busy() if anywhere else None
        future = self._client.submit(
            call,
            RELEASE,
            packed,
            *inputs,
            key=f"fitserve-{uuid4().hex}",
            workers=worker,
            allow_other_workers=anywhere,
        )
        if worker:
            self._placed[future] = worker
        return future

    @_explained()
    def gather(self, futures: Sequence[Future[Parcel]]) -> list[Any]:
        gathering = self._gathering.submit(self._client.gather, list(futures))
        while True:
            if time.monotonic() > self._counted + CENSUS_SECONDS and not gathering.done():
                self._await_workers()
            if wait([gathering], CENSUS_SECONDS).done:
                return [parcel.value for parcel in gathering.result()]

    def _least_busy(self) -> str:
        for future in [future for future in self._placed if future.done()]:
            del self._placed[future]
        busy, threads = Counter(self._placed.values()), self._threads
        # Ties are broken by chance, or all runs would start on the same worker.
        return min(threads, key=lambda worker: (busy[worker] / threads[worker], random.random()))

    def _await_workers(self) -> None:
        client, deadline = self._client, time.monotonic() + self._patience
        while True:
            if client.scheduler is None:  # it has closed, having failed to connect again
                raise ConnectionError
            if threads := client.sync(client.scheduler.ncores, callback_timeout=self._patience):
                self._threads, self._counted = threads, time.monotonic()
                return
            if time.monotonic() > deadline:
                raise TrainingError(
                    "cluster_unavailable",
                    f"The Dask cluster has had no workers for {self._patience:g} seconds. Start "
                    "some with `dask worker`, and submit the run again.",
                )
            time.sleep(CENSUS_SECONDS / 4)


def connect(scheduler: str) -> Link:
    """When this process ends, as it does with its run, the scheduler drops all its tasks."""
    patience = float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))
    with _explained():
        client = Client(scheduler, timeout=patience, set_as_default=False, name="fitserve")
        return Link(client, patience)

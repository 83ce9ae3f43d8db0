"""Claims queued runs, as many at once as the settings and the memory allow."""

import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import polars

from fitserve.models.core.blas import KERNELS
from fitserve.service.database import Database
from fitserve.service.outages import log_outage
from fitserve.service.runs.ledger import Claim, Ledger
from fitserve.service.runs.signals import POLL_SECONDS, Signals
from fitserve.service.settings import Settings
from fitserve.service.storage import Storage
from fitserve.service.workers.processes import kill_children
from fitserve.service.workers.supervisor import Supervisor

HAND_BACK_SECONDS = 2  # after which a shutdown leaves its runs to their leases


class Dispatcher:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        storage: Storage,
        ledger: Ledger,
        signals: Signals,
    ) -> None:
        self._settings = settings
        self._ledger = ledger
        self._signals = signals
        self._stopping = threading.Event()
        self._claiming = threading.Lock()
        self._claims: list[Claim] = []
        self._processor = _describe_processor()
        # The same for every run, whatever else is running, because it decides the order of sums.
        # polars' count of the cores respects a container's quota, which Python's does not.
        self._threads = settings.training_threads or polars.thread_pool_size()
        self._supervisor = Supervisor(
            settings, database, storage, ledger, signals, self._threads, self._stopping
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        """Train while the block lasts, then hand unfinished runs back to the queue."""
        count = self._settings.concurrent_runs
        slots = [threading.Thread(target=self._work, daemon=True) for _ in range(count)]
        for slot in slots:
            slot.start()
        try:
            yield
        finally:
            self._stopping.set()
            self._signals.work_queued.set()
            deadline = time.monotonic() + HAND_BACK_SECONDS
            for slot in slots:
                slot.join(deadline - time.monotonic())
            kill_children()

    def _work(self) -> None:
        while not self._stopping.is_set():
            try:
                self._take_turn()
            except Exception as error:
                # A run that was left claimed comes back when its lease ends.
                log_outage("Cannot keep the ledger of runs", error)
                self._stopping.wait(POLL_SECONDS)

    def _take_turn(self) -> None:
        self._signals.work_queued.clear()
        claim = self._claim()
        if claim is None:
            self._signals.work_queued.wait(POLL_SECONDS)
            return
        self._signals.announce(claim.run_id)
        try:
            self._supervisor.attempt(claim)
        finally:
            self._claims.remove(claim)

    def _claim(self) -> Claim | None:
        with self._claiming:
            if self._stopping.is_set():
                return None
            own = self._claims.copy()
            room = self._settings.limits.training_memory_bytes - sum(c.memory_bytes for c in own)
            # Alone, a run is always tried: it fails with its cause rather than waits for ever.
            claim = self._ledger.claim(
                self._processor, self._threads, [c.run_id for c in own], room if own else None
            )
            if claim:
                self._claims.append(claim)
            return claim


def _describe_processor() -> str:
    """The architecture, and the BLAS kernel that was chosen for it."""
    return " ".join([platform.machine(), *sorted(KERNELS)])

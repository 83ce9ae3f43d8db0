"""Claims queued runs, watches over their children and records what becomes of them."""

import logging
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

import polars
from sqlalchemy.exc import OperationalError

from fitserve.models.core.blas import KERNELS
from fitserve.models.core.errors import FitserveError
from fitserve.service.database import Database
from fitserve.service.datasets import catalog
from fitserve.service.runs.ledger import Claim, Ledger
from fitserve.service.runs.reports import Success
from fitserve.service.runs.schemas import Failure
from fitserve.service.runs.signals import POLL_SECONDS, Signals
from fitserve.service.settings import Settings
from fitserve.service.storage import Storage
from fitserve.service.workers.child import INTERNAL_FAILURE, Job, work_on
from fitserve.service.workers.processes import child_process

HEARTBEAT_SECONDS = 0.25  # also the longest that a cancelled run goes on computing

log = logging.getLogger(__name__)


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
        self._database = database
        self._storage = storage
        self._ledger = ledger
        self._signals = signals
        self._stopping = threading.Event()
        self._claims: list[Claim] = []
        self._processor = _describe_processor()
        # The same for every run, whatever else is running, because it decides the order of sums.
        # polars' count of the cores respects a container's quota, which Python's does not.
        self._threads = settings.training_threads or polars.thread_pool_size()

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
            for slot in slots:
                slot.join()

    def _work(self) -> None:
        while not self._stopping.is_set():
            try:
                self._take_turn()
            except Exception:
                # A run that was left claimed comes back when its lease ends.
                log.exception("Cannot keep the ledger of runs")
                self._stopping.wait(POLL_SECONDS)

    def _take_turn(self) -> None:
        self._signals.work_queued.clear()
        own = [claim.run_id for claim in self._claims.copy()]
        claim = self._ledger.claim(self._processor, self._threads, own)
        if claim is None:
            self._signals.work_queued.wait(POLL_SECONDS)
            return
        self._claims.append(claim)
        self._signals.announce(claim.run_id)
        try:
            self._attempt(claim)
        finally:
            self._claims.remove(claim)
            self._signals.announce(claim.run_id)

    def _attempt(self, claim: Claim) -> None:
        log.info("Training %s", claim.run_id)
        try:
            with (
                self._storage.scratch_folder() as scratch,
                child_process(work_on, self._job(claim, scratch)) as messages,
            ):
                self._supervise(claim, messages)
        except (EOFError, OSError) as error:
            log.warning("The process training %s was lost: %r", claim.run_id, error)
            self._ledger.retry(claim, "its process was killed or could not start")
        except FitserveError as error:
            self._ledger.fail(claim, Failure(code=error.code, message=error.message))
        except OperationalError:
            raise  # the database's fault, not the run's
        except Exception:
            log.exception("Cannot finish %s", claim.run_id)
            self._ledger.fail(claim, INTERNAL_FAILURE)

    def _job(self, claim: Claim, scratch: Path) -> Job:
        request = claim.request
        storage = replace(self._storage, scratch=scratch)
        with self._database() as session:
            dataset = catalog.find(session, request.dataset)
            test = catalog.find(session, request.test_dataset) if request.test_dataset else None
        table = catalog.open_table(storage, dataset)
        return Job(request, table, test, storage, self._settings.limits, self._threads)

    def _supervise(self, claim: Claim, messages: Connection) -> None:
        while not self._stopping.is_set():
            message = messages.recv() if messages.poll(HEARTBEAT_SECONDS) else None
            if isinstance(message, Success):
                return self._ledger.publish(claim, message)
            if isinstance(message, Failure):
                return self._ledger.fail(claim, message)
            if not self._ledger.heartbeat(claim, message):
                return None
            if message:
                self._signals.announce(claim.run_id)
        return self._ledger.hand_back(claim)


def _describe_processor() -> str:
    """The architecture, and the BLAS kernel that was chosen for it."""
    return " ".join([platform.machine(), *sorted(KERNELS)])

"""Knowing whether something that the service needs is in order, even while it hangs."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

PATIENCE_SECONDS = 3.0
STALL_SECONDS = 0.5

log = logging.getLogger(__name__)


class Watch:
    """Runs a blocking check in a thread of its own. Callers who ask together share one run, so
    neither a crowd nor a hang can use up threads or connections."""

    def __init__(self, subject: str, check: Callable[[], object]) -> None:
        self.subject = subject
        self.passed_at = time.monotonic()
        """When the latest run that passed began."""
        self._check = check
        self._interval: float | None = None
        self._wanted = threading.Event()
        self._next_run: Future[bool] = Future()
        self._running_since: float | None = None
        self._last_failed = False
        threading.Thread(target=self._work, name=subject, daemon=True).start()

    @property
    def has_failed(self) -> bool:
        return self._last_failed or self._running_seconds > PATIENCE_SECONDS

    @property
    def is_stalled(self) -> bool:
        """It has failed, or is slow enough that what is urgent should not wait for it."""
        return self._last_failed or self._running_seconds > STALL_SECONDS

    @property
    def trouble(self) -> str:
        """Why it has not passed, in words that are fit for anyone to read."""
        if self._last_failed and self._running_seconds < STALL_SECONDS:
            return f"The {self.subject} is out of order; the service's log says how."
        return f"The {self.subject} has not answered in time."

    async def passes(self) -> bool:
        """Whether a run that begins after this call passes in good time."""
        if self._running_seconds > PATIENCE_SECONDS:
            return False
        outcome = asyncio.wrap_future(self._next_run)
        self._wanted.set()
        await asyncio.wait([outcome], timeout=PATIENCE_SECONDS)
        return outcome.done() and outcome.result()

    @contextmanager
    def repeating(self, seconds: float) -> Iterator[None]:
        """Also run unasked while the block lasts."""
        self._interval = seconds
        self._wanted.set()
        try:
            yield
        finally:
            self._interval = None

    @property
    def _running_seconds(self) -> float:
        since = self._running_since
        return 0 if since is None else time.monotonic() - since

    def _work(self) -> None:
        while True:
            self._wanted.wait(self._interval)
            self._wanted.clear()
            run, self._next_run = self._next_run, Future()
            self._running_since = started = time.monotonic()
            if passed := self._try():
                self.passed_at = started
            self._last_failed, self._running_since = not passed, None
            run.set_result(passed)

    def _try(self) -> bool:
        try:
            self._check()
        except Exception as error:
            if not self._last_failed:
                # Checks handle no one's data, so their errors can be quoted.
                log.error("Cannot use the %s: %s", self.subject, getattr(error, "orig", error))
            return False
        if self._last_failed:
            log.info("The %s is back", self.subject)
        return True

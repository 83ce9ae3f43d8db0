"""Following a run from a request, which holds no thread or connection while it waits."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from fastapi.concurrency import run_in_threadpool

from fitserve.service.dependencies import DatabaseDep, LimitsDep, RevisionDep
from fitserve.service.errors import BusyError
from fitserve.service.outages import outage_of
from fitserve.service.runs import records
from fitserve.service.runs.schemas import RunView
from fitserve.service.runs.signals import SignalsDep

MOST_SECONDS = 86_400  # of one wait or stream


@dataclass(frozen=True)
class Watcher:
    database: DatabaseDep
    revision: RevisionDep
    signals: SignalsDep
    limits: LimitsDep

    @property
    def has_room(self) -> bool:
        return self.signals.watcher_count < self.limits.max_watchers

    def check_room(self) -> None:
        if not self.has_room:
            raise BusyError(
                "too_many_watchers",
                f"{self.limits.max_watchers:,} waits and event streams are open. Ask without "
                "`wait`, try later, or raise FITSERVE_MAX_WATCHERS.",
            )

    async def changes(
        self, run_id: str, seconds: float, known: RunView | None = None
    ) -> AsyncIterator[RunView]:
        """The run as it is now and after each change, until it ends or the time is up. Once the
        run is known, an outage only means that there is no news."""
        shown = None
        async with aclosing(self.signals.moments(run_id, seconds)) as moments:
            async for _ in moments:
                try:
                    known = await run_in_threadpool(self._read, run_id)
                except Exception as error:
                    if known is None or not outage_of(error):
                        raise
                if known != shown:
                    yield (shown := known)
                if known.has_ended:
                    return

    async def outcome(self, run_id: str, seconds: float, known: RunView | None = None) -> RunView:
        """The run once it has ended, or as it is when the time is up."""
        async for run in self.changes(run_id, seconds, known):
            latest = run
        return latest

    def _read(self, run_id: str) -> RunView:
        with self.database() as session:
            run = RunView.of(records.find(session, run_id))
        if run.state == "succeeded":
            # Another process may have published it, and the caller's next request is a prediction.
            self.revision.poll()
        return run


WatcherDep = Annotated[Watcher, Depends()]

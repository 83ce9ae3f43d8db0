"""Following a run from a request, which holds no thread or connection while it waits."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from fastapi.concurrency import run_in_threadpool

from fitserve.service.dependencies import DatabaseDep, RevisionDep
from fitserve.service.runs import records
from fitserve.service.runs.schemas import RunView
from fitserve.service.runs.signals import SignalsDep


@dataclass(frozen=True)
class Watcher:
    database: DatabaseDep
    revision: RevisionDep
    signals: SignalsDep

    async def changes(self, run_id: str, seconds: float) -> AsyncIterator[RunView]:
        """The run as it is now and after each change, until it ends or the time is up."""
        shown = None
        async with aclosing(self.signals.moments(run_id, seconds)) as moments:
            async for _ in moments:
                run = await run_in_threadpool(self._read, run_id)
                if run != shown:
                    yield (shown := run)
                if run.has_ended:
                    return

    async def outcome(self, run_id: str, seconds: float) -> RunView:
        """The run once it has ended, or as it is when the time is up."""
        async for run in self.changes(run_id, seconds):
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

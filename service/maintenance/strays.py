"""Clearing up after processes that were killed, on this machine or on another."""

import time

from sqlalchemy import select

from fitserve.service import folders
from fitserve.service.database import Database, clock
from fitserve.service.folders import LooseFolder
from fitserve.service.runs.tables import ACTIVE, Run
from fitserve.service.storage import Storage

# A process's lease is this many of a run's: its files can wait, and its uploads cannot resume.
LEASES_OF_GRACE = 4


class Sweeper:
    def __init__(self, database: Database, storage: Storage, lease_seconds: float) -> None:
        self._database = database
        self._storage = storage
        self._lease_seconds = LEASES_OF_GRACE * lease_seconds
        self._renewed = self._in_touch_since = time.time()

    def renew_lease(self) -> None:
        """Tell the other processes that this one still writes to its folders."""
        own = self._storage.temporary
        with self._database.begin() as session:
            lease_ends = clock(session) + self._lease_seconds
            session.merge(
                LooseFolder(path=own, state="temporary", holder=own, lease_ends=lease_ends)
            )
        if self._was_out_of_touch:
            self._in_touch_since = time.time()
        self._renewed = time.time()

    def sweep(self) -> None:
        self._storage.sweep_scratch()
        holder = LooseFolder.holder
        of_process = holder.startswith("temporary/")
        active_runs = select(Run.id).where(Run.state.in_(ACTIVE))
        unheld = holder.is_(None) | (~of_process & holder.not_in(active_runs))
        unheld |= (holder == self._storage.temporary) & (LooseFolder.state == "draft")
        # An outage or a sleep ends everyone's lease, so the others first get time to renew theirs.
        settled_in = time.time() > self._in_touch_since + self._lease_seconds / 2
        if settled_in and not self._was_out_of_touch:
            with self._database() as session:
                leased = select(LooseFolder.path).where(LooseFolder.lease_ends > clock(session))
            unheld |= of_process & holder.not_in(leased.correlate(None))
        folders.settle(self._database, self._storage, unheld)

    @property
    def _was_out_of_touch(self) -> bool:
        return time.time() > self._renewed + self._lease_seconds / 2

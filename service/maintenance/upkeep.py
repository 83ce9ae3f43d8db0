"""What every process that serves or trains does in the background."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from sqlalchemy import Engine

from fitserve.service.database import sessions_of
from fitserve.service.maintenance.strays import Sweeper
from fitserve.service.outages import log_outage
from fitserve.service.runs.signals import POLL_SECONDS, Signals
from fitserve.service.settings import Settings
from fitserve.service.storage import Storage

log = logging.getLogger(__name__)


@contextmanager
def upkeep(
    settings: Settings, engine: Engine, storage: Storage, signals: Signals
) -> Iterator[None]:
    stopping = threading.Event()
    sweeper = Sweeper(sessions_of(engine), storage, settings.lease_seconds)
    # Before any upload begins. A full disk must not stop a start, since models can still answer.
    _attempt(sweeper.renew_lease)
    pause = settings.lease_seconds / 2
    chores: list[tuple[Callable[[], None], float]] = [
        (sweeper.renew_lease, pause),
        (sweeper.sweep, pause),
    ]
    if engine.dialect.name == "postgresql":
        chores.append((partial(_listen, engine, signals, stopping), POLL_SECONDS))
    for chore in chores:
        threading.Thread(target=_repeat, args=[*chore, stopping], daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def _repeat(chore: Callable[[], None], pause: float, stopping: threading.Event) -> None:
    while not stopping.is_set():
        _attempt(chore)
        stopping.wait(pause)


def _attempt(chore: Callable[[], None]) -> None:
    try:
        chore()
    except Exception as error:
        log_outage("Upkeep must wait", error)


def _listen(engine: Engine, signals: Signals, stopping: threading.Event) -> None:
    """Pass on what the trigger on `runs` says of every process's changes."""
    import psycopg

    pooled = engine.connect().connection
    connection: Any = pooled.driver_connection
    pooled.detach()
    with closing(pooled):
        try:
            connection.autocommit = True
            connection.execute("LISTEN fitserve_runs")
            while not stopping.is_set():
                for notice in connection.notifies(timeout=POLL_SECONDS):
                    run_id, state = notice.payload.split()
                    signals.announce(run_id)
                    if state == "queued":
                        signals.work_queued.set()
        except psycopg.OperationalError:
            log.warning("The database's notifications were cut off")
            pooled.invalidate()

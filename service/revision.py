"""One counter that tells every process when what it has cached may be out of date."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from fitserve.service.database import Base, Database

POLL_SECONDS = 0.25

Stamp = tuple[int, int] | None


class Counter(Base):
    """A table of one row."""

    __tablename__ = "revision"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    value: Mapped[int]


class Revision:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._changing = threading.Lock()
        self._polled = 0
        self._own_changes = 0
        self._committing = False

    @property
    def stamp(self) -> Stamp:
        """What was read after taking a stamp is good while the stamp stays the same. It is None
        during this process's own commits, so that no one sees a change and then misses it."""
        return None if self._committing else (self._polled, self._own_changes)

    def is_still(self, stamp: Stamp) -> bool:
        return not self._committing and stamp == (self._polled, self._own_changes)

    @contextmanager
    def change(self) -> Iterator[Session]:
        """A transaction that changes cached state. The counter's row lock lines them all up."""
        with self._changing:
            try:
                with self._database.begin() as session:
                    session.execute(update(Counter).values(value=Counter.value + 1))
                    yield session
                    session.flush()  # here, so that writing weights is not part of the commit
                    self._committing = True
            finally:
                self._own_changes += self._committing
                self._committing = False

    def poll(self) -> None:
        with self._database() as session:
            self.refresh(session)

    def refresh(self, session: Session) -> None:
        """Notice other processes' changes."""
        self._polled = session.scalars(select(Counter.value)).one()

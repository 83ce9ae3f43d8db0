"""Folders of the object store that no dataset or version owns: not yet, or no longer.

The database and the store share no transaction, so such a folder has a row here from before its
first write until after its last deletion. Only folders with a row are ever deleted, which is why
an empty database harms no store. A draft also holds a marker until it is kept, so a restored
database cannot mistake a folder that was finished after the backup for an abandoned one.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from sqlalchemy import ColumnElement, String, delete, insert, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from fitserve.service.database import Base, Database
from fitserve.service.errors import UnavailableError
from fitserve.service.outages import log_outage
from fitserve.service.storage import Storage

State = Literal["temporary", "draft", "kept", "condemned"]

MARKER = "draft"

being_written: set[str] = set()  # by this process's requests


class LooseFolder(Base):
    __tablename__ = "loose_folders"

    path: Mapped[str] = mapped_column(primary_key=True)
    state: Mapped[State] = mapped_column(String)
    # Who may still write to it: a run's id, or the temporary folder of a process.
    holder: Mapped[str | None]
    lease_ends: Mapped[float | None]  # of a process, on its temporary folder


def note(session: Session, path: str, state: State, holder: str | None = None) -> None:
    session.execute(delete(LooseFolder).filter_by(path=path))
    session.execute(insert(LooseFolder).values(path=path, state=state, holder=holder))


def mark_as_draft(storage: Storage, path: str) -> None:
    storage.objects.put(f"{path}/{MARKER}", b"")


def conclude(session: Session, path: str, state: Literal["kept", "condemned"]) -> bool:
    """Decide a draft's fate. False means that it was decided before."""
    draft = update(LooseFolder).filter_by(path=path, state="draft").returning(LooseFolder.path)
    return session.scalar(draft.values(state=state, holder=None)) is not None


@contextmanager
def writing_for(owner: Base, database: Database, storage: Storage, path: str) -> Iterator[None]:
    """Write a folder in the block. Its owner's row is added once all of it is on disk."""
    being_written.add(path)
    try:
        with database.begin() as session:
            note(session, path, "draft", storage.temporary)
        try:
            mark_as_draft(storage, path)
            yield
            storage.sync(path)
        except BaseException:
            storage.delete_folder(path)  # at once, since the database may need the space
            raise
        with database.begin() as session:
            if kept := conclude(session, path, "kept"):
                session.add(owner)
            else:
                note(session, path, "condemned")
        if not kept:
            raise UnavailableError(
                "write_abandoned", "The service stalled for too long to store this. Try again."
            )
    finally:
        being_written.remove(path)
        settle(database, storage, LooseFolder.path == path)


def delete_condemned(database: Database, storage: Storage) -> None:
    settle(database, storage, LooseFolder.state == "condemned")


def settle(database: Database, storage: Storage, unheld: ColumnElement[bool]) -> None:
    """Clear up these folders, which no one writes any more. What fails stays for a later call."""
    try:
        with database() as session:
            loose = session.scalars(select(LooseFolder).where(unheld)).all()
        for folder in loose:
            if folder.path not in being_written:
                with suppress(BlockingIOError):  # a backup is copying
                    _settle(database, storage, folder, unheld)
    except Exception as error:
        log_outage("Stored files are not cleared up yet", error)


def _settle(
    database: Database, storage: Storage, folder: LooseFolder, unheld: ColumnElement[bool]
) -> None:
    path, state = folder.path, folder.state
    if state == "draft" and storage.holds(f"{path}/{MARKER}"):
        with database.begin() as session:
            if not conclude(session, path, "condemned"):
                return
        state = "condemned"
    if state == "kept":
        storage.delete(f"{path}/{MARKER}")
        storage.sync(path)
    elif state != "draft":
        with storage.outside_backups():
            storage.delete_folder(path)
    settled = delete(LooseFolder).filter_by(path=path, state=state)
    with database.begin() as session:
        # A process that was only asleep may have renewed its lease meanwhile.
        session.execute(settled.where(unheld) if state == "temporary" else settled)

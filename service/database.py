"""The connection to SQLite or PostgreSQL, and what all ORM tables share.

Use `with database.begin() as session:` and keep the block short. On both databases a read sees
what is committed at that moment, so a write must carry its own condition or take a lock first.
"""

import sqlite3
from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    URL,
    BigInteger,
    DateTime,
    Dialect,
    Engine,
    Integer,
    MetaData,
    TypeDecorator,
    create_engine,
    event,
)
from sqlalchemy.orm import DeclarativeBase, Session, sessionmaker

from fitserve.service.errors import UnavailableError
from fitserve.service.settings import Settings

Database = sessionmaker[Session]

SQLITE_LOCK_WAIT_SECONDS = 60
SQLITE_LOG_BYTES_KEPT = 2**24


class UtcDateTime(TypeDecorator[datetime]):
    """Stored without a zone, since SQLite keeps none, and read back as UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        # SQLite's INTEGER has 64 bits, and only under that name does it number rows.
        int: BigInteger().with_variant(Integer, "sqlite"),
        datetime: UtcDateTime,
        dict[str, Any]: JSON(none_as_null=True),
        list[dict[str, Any]]: JSON(none_as_null=True),
    }


def now() -> datetime:
    return datetime.now(UTC)


def connect(settings: Settings) -> Engine:
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    default = URL.create("sqlite", database=str(settings.home / "fitserve.db"))
    url = settings.database_url.get_secret_value() if settings.database_url else default
    try:
        # Parameters hold users' data, which must stay out of the log.
        engine = create_engine(url, pool_pre_ping=True, hide_parameters=True)
    except ModuleNotFoundError as error:
        raise UnavailableError(
            "driver_missing",
            f"FITSERVE_DATABASE_URL needs the package {error.name}. For `postgresql://` URLs, "
            "install fitserve with its `postgres` extra.",
        ) from error
    if engine.dialect.name == "sqlite":
        event.listen(engine, "connect", _configure_sqlite)
    return engine


def sessions_of(engine: Engine) -> Database:
    return sessionmaker(engine, expire_on_commit=False)


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute(f"PRAGMA busy_timeout = {SQLITE_LOCK_WAIT_SECONDS * 1000}")
    if connection.execute("PRAGMA page_count").fetchone() == (0,):
        # Only a new file can be told to shrink when weights are deleted.
        connection.execute("PRAGMA auto_vacuum = FULL")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute(f"PRAGMA journal_size_limit = {SQLITE_LOG_BYTES_KEPT}")
    connection.execute("PRAGMA foreign_keys = ON")

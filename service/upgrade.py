"""Brings the database's tables up to date."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Engine

from fitserve.service.errors import UnavailableError

# Processes that start together take turns, and SQLite changes its tables in one transaction.
_LOCKS = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "SELECT pg_advisory_xact_lock(7303014)"}


def upgrade(engine: Engine) -> None:
    with engine.begin() as connection:
        connection.exec_driver_sql(_LOCKS[engine.dialect.name])
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "fitserve.migrations:.")
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise UnavailableError(
                "database_too_new", f"A newer fitserve wrote this database: upgrade. ({error})"
            ) from error

"""Alembic's entry point, both at start-up and for `alembic revision --autogenerate`."""

from importlib import import_module

from alembic import context
from sqlalchemy import Connection

from fitserve.service.database import Base, connect
from fitserve.service.settings import Settings

FEATURES = ["access", "datasets", "registry", "runs"]

for module in ["folders", "revision", *(f"{feature}.tables" for feature in FEATURES)]:
    import_module(f"fitserve.service.{module}")  # adds its tables to the metadata


def migrate(connection: Connection) -> None:
    context.configure(connection, target_metadata=Base.metadata)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    migrate(given)
else:
    with connect(Settings()).begin() as opened:
        migrate(opened)

"""`fitserve keys`. These work straight on the database, so they need no key and no server."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from fitserve.service.access.roles import Role
from fitserve.service.cli.errors import errors_in_brief

if TYPE_CHECKING:
    from fitserve.service.database import Database

app = typer.Typer(
    help="Make, list and revoke keys, straight in the service's database.", no_args_is_help=True
)


@app.command()
def create(
    role: Annotated[Role, typer.Option(help="Each role includes those before it.")],
    name: Annotated[str | None, typer.Option(help="A reminder of who holds the key.")] = None,
) -> None:
    """Make a key and print its secret, this once."""
    from fitserve.service.access import keys
    from fitserve.service.access.schemas import KeyRequest
    from fitserve.service.revision import Revision

    with _database(may_be_new=True) as database:
        made = keys.create(Revision(database), KeyRequest(role=role, name=name))
    typer.echo(f"Made {made.id} with the role {role}. Its secret is shown only now.", err=True)
    for warning in made.warnings:
        typer.echo(warning.message, err=True)
    typer.echo(made.key)


@app.command("list")
def list_keys() -> None:
    """Print the id, role, time of making and name of each stored key that is in force."""
    from fitserve.service.access.keys import IN_FORCE
    from fitserve.service.access.tables import Key

    with _database() as database, database() as session:
        for key in session.scalars(IN_FORCE.order_by(Key.serial)):
            made = f"{key.created_at:%Y-%m-%dT%H:%M:%SZ}"
            typer.echo(f"{key.id}  {key.role:7}  {made}  {key.name or ''}".rstrip())


@app.command()
def revoke(key_id: Annotated[str, typer.Argument(help="As `keys list` shows it.")]) -> None:
    """Stop a key from working, in every process within a second."""
    from fitserve.service.access import keys
    from fitserve.service.revision import Revision

    with _database() as database:
        keys.revoke(Revision(database), key_id)
    typer.echo(f"Revoked {key_id}.")


@contextmanager
def _database(may_be_new: bool = False) -> Iterator["Database"]:
    from fitserve.service.database import SQLITE_FILE, connect, sessions_of
    from fitserve.service.settings import Settings
    from fitserve.service.upgrade import upgrade

    with errors_in_brief():
        settings = Settings()
        if not settings.database_url and not (settings.home / SQLITE_FILE).exists():
            # Likelier the wrong folder than a new installation, which would then stay open.
            if not may_be_new:
                raise SystemExit(f"{settings.home} holds no database. Set FITSERVE_HOME.")
            typer.echo(f"Starting a new store in {settings.home} (FITSERVE_HOME).", err=True)
        engine = connect(settings)
        upgrade(engine)
        yield sessions_of(engine)
        engine.dispose()

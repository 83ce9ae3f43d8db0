"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

app = typer.Typer(
    help="Upload a table, train a neural network on it, call it over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def serve(
    host: Annotated[
        str | None,
        typer.Option(help="Any address but loopback needs a key.", show_default="127.0.0.1"),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65_535, help="0 takes a free one.", show_default="8000")
    ] = None,
) -> None:
    """Serve the API and train in the background."""
    from fitserve.service.workers.processes import start_fork_server

    start_fork_server()

    from fitserve.service.cli import server
    from fitserve.service.settings import Settings

    options = {"host": host, "port": port}
    given = {name: value for name, value in options.items() if value is not None}
    with _errors_in_brief():
        server.serve(Settings().model_copy(update=given))


@app.command()
def migrate() -> None:
    """Bring the database up to date. `serve` does this too."""
    from fitserve.service.database import connect
    from fitserve.service.settings import Settings
    from fitserve.service.upgrade import upgrade

    with _errors_in_brief():
        upgrade(connect(Settings()))
    typer.echo("The database is up to date.")


@contextmanager
def _errors_in_brief() -> Iterator[None]:
    """A wrong setting needs a sentence, not a traceback."""
    from pydantic import ValidationError
    from sqlalchemy.exc import ArgumentError, DBAPIError

    from fitserve.models.core.errors import FitserveError

    try:
        yield
    except ValidationError as error:
        faults = (f"FITSERVE_{str(f['loc'][-1]).upper()}: {f['msg']}." for f in error.errors())
        raise SystemExit("\n".join(faults)) from None
    except DBAPIError as error:
        raise SystemExit(f"Cannot use the database: {error.orig}") from None
    except ArgumentError as error:
        raise SystemExit(f"FITSERVE_DATABASE_URL: {error}.") from None
    except (FitserveError, OSError) as error:
        raise SystemExit(str(error)) from None

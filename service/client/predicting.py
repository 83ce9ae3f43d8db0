"""`fitserve predict`"""

import json
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, unquote

import httpx

from fitserve.service.client.api import Api
from fitserve.service.client.arguments import Query, TableFile
from fitserve.service.client.failures import CommandError
from fitserve.service.client.terminal import inert, say, warn


def predict(
    api: Api, model: str, file: TableFile, query: Query, output: Path | None, as_json: bool
) -> None:
    if output and output.is_file() and file.is_at(output):
        raise CommandError("--output names the input file, whose rows would be lost.")
    path = f"/v1/models/{quote(model, safe='@')}/predict"
    accept = "application/json" if as_json else "text/csv"
    with closing(api.send_file(path, file, query, accept)) as response:
        warn(json.loads(response.headers.get("Fitserve-Warnings", "[]")))
        if output:
            with output.open("wb") as written:  # only now, so that a refusal leaves it as it was
                written.writelines(response.iter_bytes())
            name, version = response.headers["Fitserve-Model"], response.headers["Fitserve-Version"]
            say(f"Wrote the predictions of {unquote(name)}@{version} to {output}.")
        elif sys.stdout.isatty():
            sys.stdout.writelines(_for_terminal(response))
        else:
            sys.stdout.buffer.writelines(response.iter_bytes())
        sys.stdout.flush()


def _for_terminal(response: httpx.Response) -> Iterator[str]:
    """Labels and kept cells may hold escape codes. A file or a pipe gets them as they are."""
    return (f"{inert(line)}\n" for line in response.iter_lines())

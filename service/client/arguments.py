"""From a command's arguments to the parts of a request."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple

from fitserve.service.client.failures import CommandError

Query = list[tuple[str, str]]


class TableFile(NamedTuple):
    name: str
    content: BinaryIO

    def is_at(self, path: Path) -> bool:
        return os.path.samestat(os.fstat(self.content.fileno()), path.stat())


@contextmanager
def opened(path: Path) -> Iterator[TableFile]:
    """A pipe is copied first, since a request states its length."""
    is_input = str(path) == "-"
    with sys.stdin.buffer if is_input else path.open("rb") as source:
        if not is_input and source.seekable():
            yield TableFile(path.name.encode(errors="replace").decode(), source)
            return
        with TemporaryFile() as copy:
            copyfileobj(source, copy)
            copy.seek(0)
            yield TableFile("dataset", copy)


def pairs(texts: list[str] | None) -> Query:
    for text in texts or ():
        if "=" not in text:
            raise CommandError(f"Write `{text}` as NAME=VALUE.")
    return [text.partition("=")[::2] for text in texts or ()]


def run_request(fields: Mapping[str, object], settings: list[str] | None) -> dict[str, Any]:
    """`spec.epochs=50` becomes {"spec": {"epochs": 50}}."""
    given = [(path, value) for path, value in fields.items() if value is not None]
    request: dict[str, Any] = {"spec": {"type": "bpnn"}}
    for path, value in given + [(path, _value(text)) for path, text in pairs(settings)]:
        *parents, name = path.split(".")
        holder = request
        for parent in parents:
            holder = holder.setdefault(parent, {})
            if not isinstance(holder, dict):
                raise CommandError(f"`{path}` cannot be set, since `{parent}` has a value already.")
        holder[name] = value
    return request


def _value(text: str) -> object:
    """JSON, or else the text itself."""
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except ValueError:
        return text
    return value

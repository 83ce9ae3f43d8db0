"""The calls that the benchmarks make to a real server."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from tests.servers import Server, serving


@contextmanager
def fresh_server() -> Iterator[Server]:
    with TemporaryDirectory() as folder, serving(Path(folder)) as server:
        server.client.timeout = 1000
        yield server


def run(client: httpx.Client, **request: Any) -> dict[str, Any]:
    """Waits for the run, which must succeed."""
    found = client.post("/v1/runs?wait=60", json=request).json()
    while found.get("state") in ("queued", "running"):
        found = client.get(f"/v1/runs/{found['id']}?wait=60").json()
    assert found.get("state") == "succeeded", found
    return found

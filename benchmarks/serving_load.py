"""Load from wrk, on a core of its own."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx

SERVER_CORE, *_, WRK_CORE = sorted(os.sched_getaffinity(0))

_SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("body", "rb"):read("*a")
function done(summary, latency)
  local e = summary.errors
  print(string.format("[%d, %d, %d, %d]", summary.requests, summary.duration,
    latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
"""


class Result(NamedTuple):
    requests: int
    rate: float  # a second
    p99_ms: float


@dataclass(frozen=True)
class Request:
    url: str
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_json(cls, url: str, document: Any, headers: Mapping[str, str]) -> "Request":
        body = json.dumps(document, separators=(",", ":")).encode()
        return cls(url, body, {"Content-Type": "application/json", **headers})

    def send(self) -> httpx.Response:
        options = {"headers": self.headers, "trust_env": False, "timeout": 60}
        return httpx.post(self.url, content=self.body, **options).raise_for_status()

    def repeat(self, seconds: int, connections: int = 16) -> Result:
        """Fails if any request does."""
        command = ["taskset", "-c", str(WRK_CORE), "wrk", "-t1", f"-c{connections}"]
        command += [f"-d{seconds}", "--timeout", "30", "-s", "post.lua", self.url]
        command += [f"-H{name}: {value}" for name, value in self.headers.items()]
        with TemporaryDirectory() as folder:
            (Path(folder) / "body").write_bytes(self.body)
            (Path(folder) / "post.lua").write_text(_SCRIPT)
            printed = subprocess.check_output(command, cwd=folder, text=True)
        requests, microseconds, p99, errors = json.loads(printed.splitlines()[-1])
        assert requests > 0, printed
        assert errors == 0, printed
        return Result(requests, 1e6 * requests / microseconds, p99 / 1000)


@contextmanager
def on_the_servers_core() -> Iterator[None]:
    """Processes that start in this block stay on that core, and size their thread pools by it."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {SERVER_CORE})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)

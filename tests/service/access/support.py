import json
import os
import socket
from contextlib import ExitStack, contextmanager

import httpx
import psutil
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from fitserve.service.app import create_app
from fitserve.service.cli import main
from tests.calls import answer
from tests.servers import environment
from tests.stores import settings_of

ADMIN_KEY = "a-key-of-enough-length"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def make_key(client, role, **fields):
    return answer(client.post("/v1/keys", json={"role": role, **fields}), 201)


def connect(server, key=None):
    headers = bearer(key) if key else {}
    lasting = httpx.Limits(keepalive_expiry=None)  # so that it stays with one process
    return httpx.Client(
        base_url=server.url, headers=headers, timeout=120, limits=lasting, trust_env=False
    )


def raw_connection(server):
    return socket.create_connection(("127.0.0.1", server.client.base_url.port), 60)


def in_process(home, **settings):
    """Nothing listens, so any address can be named."""
    app = create_app(settings_of(home, training=False, **settings))
    return TestClient(app, base_url="http://localhost")


def command(home, *words, **settings):
    """`fitserve`, in this process: a new one would spend a second or two on imports."""
    env = dict.fromkeys(os.environ) | environment(home=home, **settings)
    return CliRunner().invoke(main.app, list(map(str, words)), env=env, catch_exceptions=False)


def entries(server):
    """The log, every whole line of which must be JSON."""
    return [json.loads(line) for line in server.log.split("\n")[:-1]]


def serving_processes(server):
    """The first process, then its living siblings."""
    pids = [e["pid"] for e in entries(server) if e["message"] == "A further process is serving"]
    return [psutil.Process(pid) for pid in [server.process.pid, *pids] if psutil.pid_exists(pid)]


@contextmanager
def suspended(processes):
    with ExitStack() as stack:
        for process in processes:
            process.suspend()
            stack.callback(process.resume)
        yield


@contextmanager
def client_of_each_process(server):
    processes = serving_processes(server)
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(server, ADMIN_KEY)) for _ in processes]
        for client, process in zip(clients, processes, strict=True):
            with suspended(other for other in processes if other != process):
                answer(client.get("/healthz"))  # opens the connection that it then keeps
        yield clients


def measured(client, name, **labels):
    """The sum of a metric's samples that have these labels."""
    response = client.get("/metrics")
    assert response.status_code == 200, response.text
    families = text_string_to_metric_families(response.text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

import json
import subprocess
from contextlib import ExitStack, contextmanager

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.calls import answer
from tests.servers import FITSERVE, environment

ADMIN_KEY = "a-key-of-enough-length"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def make_key(client, role, **fields):
    return answer(client.post("/v1/keys", json={"role": role, **fields}), 201)


def connect(server, key=None):
    headers = bearer(key) if key else {}
    return httpx.Client(base_url=server.url, headers=headers, timeout=120, trust_env=False)


def command(home, *words):
    env = environment(home=home)
    return subprocess.run([FITSERVE, *words], env=env, capture_output=True, text=True)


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

"""Looking at, and getting at, the processes and files of a running service."""

import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from fitserve.service.folders import MARKER
from tests.calls import answer
from tests.servers import FITSERVE, environment, eventually
from tests.stores import SHARED, query, stored_keys

# It takes a few seconds, has dropout and a learning rate that depends on the epoch.
LONG = {
    "spec": {"type": "bpnn", "epochs": 1900, "patience": 1900, "layers": [{"units": 16}]},
    "validation": {"fraction": 0.2},
}


class Worker:
    def __init__(self, folder, **settings):
        self._log = folder / f"worker-{time.monotonic_ns()}.log"
        with self._log.open("w") as log:
            env = environment(home=folder / "home", **settings)
            self.process = subprocess.Popen([FITSERVE, "worker"], env=env, stdout=log, stderr=log)

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()


def descendants(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def trainers(server):
    """The children of the fork server."""
    found = []
    for process in descendants(server):
        with suppress(psutil.NoSuchProcess):
            if process.ppid() != server.process.pid:
                found.append(process)
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE or not process.is_running()
    except psutil.NoSuchProcess:
        return True


def kill(*processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def write_lock(home):
    """While the block lasts no other process is inside a write to SQLite."""
    if SHARED:
        yield
        return
    with closing(sqlite3.connect(home / "fitserve.db", 60)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def strays(home):
    """The files and folders that no dataset or version accounts for."""
    owned = {f"datasets/{dataset}" for (dataset,) in query(home, "SELECT id FROM datasets")}
    owned |= {folder for (folder,) in query(home, "SELECT folder FROM model_versions")}
    try:
        # A local store's own listing leaves out empty folders, and writes that were cut short.
        paths = [path.relative_to(home / "objects") for path in (home / "objects").rglob("*")]
        paths += map(Path, stored_keys(home) if SHARED else ())
    except FileNotFoundError:
        return ["a folder that is being deleted"]
    return [*home.glob("scratch/*")] + [
        path
        for path in paths
        if len(path.parts) > 1
        and ("/".join(path.parts[:2]) not in owned or path.name == MARKER or "#" in path.name)
    ]


def await_tidiness(home):
    with suppress(AssertionError):
        eventually(lambda: not strays(home))
    assert strays(home) == []


def await_success(client, url):
    run = answer(client.get(url, params={"wait": 110}))
    assert run["state"] == "succeeded", run
    return run

"""A PostgreSQL cluster of a test's own, which it may stop and freeze."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.conftest import missing

USER = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root


class Cluster:
    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{self._port}/postgres"
        self._run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync")

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder} -F"
        self._run("pg_ctl", "start", "--log=log", "--options", options)

    def stop(self, check=True):
        self._run("pg_ctl", "stop", "--mode=fast", check=check)

    def processes(self):
        pid = (self._folder / "data" / "postmaster.pid").read_text().split()[0]
        first = psutil.Process(int(pid))
        return [first, *first.children()]

    def _run(self, program, *words, check=True):
        line = [self._programs / program, "--pgdata=data", *words]
        subprocess.run(line, cwd=self._folder, user=USER, check=check, stdout=subprocess.DEVNULL)


@contextmanager
def own_cluster():
    if not (installed := sorted(Path("/usr/lib/postgresql").glob("*/bin"))):
        missing("PostgreSQL's programs are absent from /usr/lib/postgresql")
    with TemporaryDirectory(prefix="fitserve-postgres.") as folder:
        if USER:
            shutil.chown(folder, USER)
        cluster = Cluster(installed[-1], Path(folder))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop(check=False)

"""One run on a Dask cluster of this machine's processes, and a queue of many small runs.

`python -m benchmarks.cluster [--small] [PART ...]`. `--small` only shows that the parts work.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import psutil

from benchmarks.api import run
from benchmarks.cluster_rounds import measure_rounds
from benchmarks.report import print_table
from benchmarks.scale import CHUNK_ROWS, csv_chunks
from tests.calls import answer, submit, upload
from tests.cluster.clusters import Cluster, running_cluster
from tests.servers import ROOT, Server, serving

UNITS = 1_000
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
WORKER_BYTES = 450_000_000
PEER = ["scikit-elm==0.21a0", f"dask[dataframe,distributed]=={version('dask')}"]


@contextmanager
def service(rows: int) -> Iterator[tuple[Server, Cluster]]:
    """With the dataset `rows`, and no workers yet."""
    with (
        TemporaryDirectory() as folder,
        running_cluster(Path(folder), 0, **ONE_THREAD) as cluster,
        serving(Path(folder), dask_scheduler=cluster.address) as server,
    ):
        server.client.timeout = 1000
        upload(server.client, csv_chunks(rows), "rows")
        yield server, cluster


def timed(server: Server, validation: object = None, **spec: object) -> tuple[float, float]:
    """Seconds from start to end, scoring included, and r2."""
    spec = {"type": "fnnrw", "hidden_units": UNITS} | spec
    ended = run(server.client, dataset="rows", target="y", spec=spec, validation=validation)
    metrics = ended["metrics"]
    return _seconds([ended]), (metrics["validation"] or metrics["train"])["r2"]


def _seconds(runs: list[dict[str, Any]]) -> float:
    first, last = min(r["started_at"] for r in runs), max(r["finished_at"] for r in runs)
    return (datetime.fromisoformat(last) - datetime.fromisoformat(first)).total_seconds()


def _cpu_seconds(cluster: Cluster) -> float:
    return sum(sum(psutil.Process(worker.pid).cpu_times()[:2]) for worker in cluster.workers)


def speedup(small: bool) -> None:
    rows, found = CHUNK_ROWS if small else 5_000_000, []
    with service(rows) as (server, cluster):
        for workers in (1, 2):
            cluster.add_workers(1)
            before = _cpu_seconds(cluster)
            seconds, r2 = timed(server)
            a_million = (_cpu_seconds(cluster) - before) * 1e6 / rows
            found.append([workers, seconds, (found[0][1] if found else seconds) / seconds])
            found[-1] += [a_million, r2]
    header = ["Workers", "Run, s", "Speed-up", "Workers' CPU s a million rows", "Held-out r2"]
    print_table(f"One-thread workers: {rows:,} rows, {UNITS:,} units", header, found)


def memory(small: bool) -> None:
    rows = 2 * CHUNK_ROWS if small else 21_500_000
    with service(rows) as (server, cluster):
        cluster.add_workers(2, str(WORKER_BYTES))
        seconds, r2 = timed(server, hidden_units=100)
        stored = sum(part.stat().st_size for part in server.home.rglob("*.parquet"))
        reports = (Path(f"/proc/{worker.pid}/status").read_text() for worker in cluster.workers)
        peak = max(1024 * int(report.partition("VmHWM:")[2].split()[0]) for report in reports)
    print_table(
        f"A table larger than two workers' memory: {rows:,} rows, 100 units",
        ["Table, MB", "A worker's limit, MB", "Table over both", "Peak, MB", "Run, s", "r2"],
        [[stored / 1e6, WORKER_BYTES / 1e6, stored / (2 * WORKER_BYTES), peak / 1e6, seconds, r2]],
    )


def peer(small: bool) -> None:
    rows, units = (CHUNK_ROWS, 100) if small else (1_500_000, UNITS)
    python = _peer_environment()
    with (
        TemporaryDirectory() as folder,
        running_cluster(Path(folder), 2, python=python, **ONE_THREAD) as cluster,
    ):
        table = pl.read_csv(b"".join(csv_chunks(rows)))
        for number, part in enumerate(table.iter_slices(100_000)):
            part.drop("y").write_parquet(f"{folder}/x{number:03}.parquet")
            part.select("y").write_parquet(f"{folder}/y{number:03}.parquet")
        script = Path(__file__).with_name("cluster_peer.py")
        printed = subprocess.check_output(
            [python, "-P", script, cluster.address, folder, str(units)]
        )
    found = [["scikit-elm (float64)", *json.loads(printed.splitlines()[-1])]]
    with service(rows) as (server, cluster):
        cluster.add_workers(2)
        for dtype in ("float32", "float64"):
            own = timed(server, "none", hidden_units=units, dtype=dtype)
            found.append([f"fitserve ({dtype})", *own])
    print_table(
        f"Two one-thread workers: {rows:,} rows, {units:,} units",
        ["Trainer", "Seconds", "Training r2", "Speed"],
        ([*row, found[0][1] / row[1]] for row in found),
    )


def _peer_environment() -> Path:
    home = ROOT / ".bench" / "skelm"
    if not (done := home / f"installed-{version('dask')}").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", *PEER], check=True)
        done.touch()
    return home / "bin" / "python"


def rounds(_: bool) -> None:
    with TemporaryDirectory() as folder, running_cluster(Path(folder), 2, **ONE_THREAD) as cluster:
        measure_rounds(cluster, UNITS)


def drain(small: bool) -> None:
    """Without a cluster. The runs are queued by a server that does not train."""
    count = 30 if small else 500
    with TemporaryDirectory() as folder:
        with serving(Path(folder), training=False) as server:
            dataset = upload(server.client)
            urls = [submit(server.client, dataset).headers["location"] for _ in range(count)]
        with serving(Path(folder)) as server:
            runs = [answer(server.client.get(url, params={"wait": 100})) for url in urls[::-1]]
    assert all(found["state"] == "succeeded" for found in runs)
    print_table(
        "Small runs: 400 rows, 30 units",
        ["Runs", "Seconds", "Runs a second"],
        [[count, _seconds(runs), count / _seconds(runs)]],
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speedup, memory, peer, rounds, drain)}
    parser = argparse.ArgumentParser()
    parser.add_argument("--small", action="store_true")
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    asked = parser.parse_args()
    for name in asked.parts or parts:
        started = time.monotonic()
        parts[name](asked.small)
        print(f"\n`{name}` took {time.monotonic() - started:.0f} s.")

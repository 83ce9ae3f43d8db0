"""Time and peak memory of a run as rows grow, on a real server and a generated table."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import product

import numpy as np
import polars as pl
import psutil

from benchmarks.api import fresh_server, run
from benchmarks.report import print_table
from tests.calls import upload
from tests.servers import Server

ROW_COUNTS = (1_000_000, 10_000_000)
SPECS = {"fnnrw, 1,000 units": {"type": "fnnrw", "hidden_units": 1000}, "bpnn": {"type": "bpnn"}}
CHUNK_ROWS = 250_000


def csv_chunks(rows: int) -> Iterator[bytes]:
    """20 inputs, and a target of which they explain 96% of the variance."""
    rng = np.random.default_rng(0)
    for start in range(0, rows, CHUNK_ROWS):
        x = rng.normal(size=(CHUNK_ROWS, 20)).round(3)
        signal = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + np.abs(x[:, 3]) + x[:, 4:].sum(1) / 4
        frame = pl.DataFrame(x).with_columns(y=(signal + rng.normal(0, 0.345, len(x))).round(3))
        yield frame.write_csv(include_header=start == 0).encode()


def measure(server: Server, dataset: str, spec: dict[str, object]) -> list[object]:
    """The peak is the largest resident size of any process that the server started."""
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, server.client, dataset=dataset, target="y", spec=spec)
        while wait([running], timeout=0.1).not_done:
            for child in psutil.Process(server.process.pid).children(recursive=True):
                with contextlib.suppress(OSError), open(f"/proc/{child.pid}/status") as status:  # noqa: PTH123
                    peak = max([peak, *(int(s.split()[1]) for s in status if "VmHWM" in s)])
    ended = running.result()
    return [ended["fit_seconds"], f"{peak * 1024 / 1e6:.0f}", ended["metrics"]["validation"]["r2"]]


if __name__ == "__main__":
    with fresh_server() as server:
        names = {rows: upload(server.client, csv_chunks(rows)) for rows in ROW_COUNTS}
        print_table(
            "Large tables",
            ["Spec", "Rows", "Fit, s", "Peak memory, MB", "Held-out r2"],
            (
                [label, f"{rows:,}", *measure(server, names[rows], SPECS[label])]
                for label, rows in product(SPECS, ROW_COUNTS)
            ),
        )

"""Loading generated CSV files: time beside bare polars scan-to-Parquet, and peak memory.

Run as `python -m benchmarks.reading [MEGABYTES]`; the size is that of the file for the memory test.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from obstore.store import LocalStore

from fitserve.service.datasets.reader.overrides import Overrides
from fitserve.service.datasets.reader.reading import Reader
from fitserve.service.datasets.stored import store_table
from fitserve.service.settings import Limits

TIMED_MEGABYTES = 200
REPEATS = 3

Generator = np.random.Generator
Maker = Callable[[Generator], pl.DataFrame]


def mixed(rng: Generator, rows: int = 100_000) -> pl.DataFrame:
    words = np.array(["north", "south", "east", "west", "the centre"])
    return pl.DataFrame(
        {f"measure_{n}": rng.normal(50, 20, rows).round(3) for n in range(10)}
        | {f"count_{n}": rng.integers(0, 1000, rows) for n in range(5)}
        | {f"place_{n}": rng.choice(words, rows) for n in range(4)}
        | {"day": rng.integers(15_000, 20_000, rows).astype("datetime64[D]")}
    )


def fractions(rng: Generator, rows: int = 50_000) -> pl.DataFrame:
    return pl.DataFrame(rng.normal(size=(rows, 30)).round(6))


def wide(rng: Generator, rows: int = 5000) -> pl.DataFrame:
    return pl.DataFrame(rng.integers(0, 256, (rows, 800)))


def write_csv(path: Path, make: Maker, megabytes: int) -> None:
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        while file.tell() < megabytes * 10**6:
            file.write(make(rng).write_csv(include_header=file.tell() == 0).encode())


def load(path: Path) -> None:
    """All that an upload does with its rows: reading, typing, profiling and storing."""
    with TemporaryDirectory(dir=path.parent) as folder:
        reader = Reader(path, Overrides(), Limits(), Path(folder))
        store_table(reader, LocalStore(folder), "parts")


def bare_polars(path: Path) -> None:
    pl.scan_csv(path).sink_parquet(path.with_suffix(".parquet"))


def seconds(work: Callable[[Path], None], path: Path) -> tuple[float, float]:
    """By the clock, and of CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    work(path)
    return time.perf_counter() - clock, time.process_time() - cpu


def peak_megabytes(path: Path) -> float:
    load(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 10**6 * (1 if sys.platform == "darwin" else 1024)


def main(megabytes: int = 1000) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        # A process's peak starts at its parent's, so this one comes from a fork server, first.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as fresh:
            write_csv(path, mixed, megabytes)
            peak = fresh.submit(peak_megabytes, path).result()
        print(f"mixed, {path.stat().st_size / 10**6:,.0f} MB: peak memory {peak:.0f} MB")
        for make in (mixed, fractions, wide):
            write_csv(path, make, TIMED_MEGABYTES)
            pairs = [(seconds(load, path), seconds(bare_polars, path)) for _ in range(REPEATS)]
            (ours, our_cpu), (bare, bare_cpu) = np.min(pairs, axis=0)
            print(
                f"{make.__name__}, {path.stat().st_size / 10**6:,.0f} MB: {ours:.2f} s, bare "
                f"polars {bare:.2f} s, ratio {ours / bare:.2f} (of CPU {our_cpu / bare_cpu:.2f})"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

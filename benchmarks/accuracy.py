"""Test error and CPU time at default settings, beside the peers. It resumes if stopped."""

import hashlib
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.ours import fitserve
from benchmarks.peers import PEERS
from benchmarks.report import geometric_mean, print_table
from benchmarks.scores import Score, remembered
from benchmarks.tables import BUSINESS, SCORED, STANDARD, TABLES, WIDE, Split

SPECS = {
    "bpnn": {"type": "bpnn"},
    "best": {"type": "bpnn", "preset": "best"},
    "fnnrw": {"type": "fnnrw"},
}
METHODS: dict[str, Callable[[Split, int], Score]] = {
    name: partial(fitserve, spec) for name, spec in SPECS.items()
} | PEERS
# Our own scores are kept only for the code that gave them.
SOURCE = sorted((Path(__file__).parents[1] / "models").rglob("*.py"))
CODE = hashlib.sha256(b"".join(path.read_bytes() for path in SOURCE)).hexdigest()[:8]


def seeds(method: str, table: str) -> range:
    if table in STANDARD and method in ("bpnn", "scikit-learn"):
        return range(5)
    if (method == "realmlp" and table not in SCORED) or (method, table) == ("best", "shuttle"):
        return range(0)
    if table in BUSINESS | WIDE and method == "scikit-learn":
        return range(0)
    return range(3 if table in STANDARD else 1)


def score(method: str, table: str, seed: int) -> Score:
    key = f"{method}.{CODE}" if method in SPECS else method
    return remembered(key, table, seed, lambda: METHODS[method](TABLES[table].split(), seed))


def mean(method: str, table: str, field: str, most_seeds: int = 3) -> float:
    values = [getattr(score(method, table, s), field) for s in seeds(method, table)[:most_seeds]]
    return float(np.mean(values)) if values and None not in values else np.nan


def ratio(method: str, peer: str, tables: Iterable[str], field: str = "error") -> float | str:
    ratios = [mean(method, table, field) / mean(peer, table, field) for table in tables]
    known = [value for value in ratios if not np.isnan(value)]
    return geometric_mean(known) if known else ""


def cell(method: str, table: str) -> str:
    error, seconds = mean(method, table, "error"), mean(method, table, "seconds")
    return "" if np.isnan(error) else f"{float(f'{error:.3g}'):,g} ({seconds:.1f})"


def main() -> None:
    jobs = [(m, table, seed) for m in METHODS for table in TABLES for seed in seeds(m, table)]
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(score, *zip(*jobs, strict=True)))
    rows: list[list[object]] = [[table, *(cell(m, table) for m in METHODS)] for table in TABLES]
    print_table("Test error (CPU seconds)", ["Table", *METHODS], rows)
    summaries: dict[str, Callable[[str], object]] = {
        "Error / RealMLP's, scored tables": lambda m: ratio(m, "realmlp", SCORED),
        "CPU seconds, scored tables": lambda m: sum(mean(m, t, "seconds") for t in SCORED),
        "Log loss / LightGBM's, scored tables": lambda m: ratio(m, "lightgbm", SCORED, "log_loss"),
        "Log loss / LightGBM's, business tables": lambda m: ratio(
            m, "lightgbm", BUSINESS, "log_loss"
        ),
        "Error / LightGBM's, business tables": lambda m: ratio(m, "lightgbm", BUSINESS),
    }
    rows = [[name, *map(summary, METHODS)] for name, summary in summaries.items()]
    print_table("Summary", ["", *METHODS], rows)
    rows = [[m, *(mean(m, t, "error", 5) for t in STANDARD)] for m in ("bpnn", "scikit-learn")]
    print_table("Test error, means of five seeds", ["", *STANDARD], rows)


if __name__ == "__main__":
    main()

"""What folds and further rows cost an FNNRW, and how often intervals hold the truth."""

import time
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.api import fresh_server, run
from benchmarks.report import print_table
from benchmarks.scale import csv_chunks
from benchmarks.tables import TABLES
from tests.calls import answer, upload

FOLD_CASES = [("letter", 200), ("letter", 1_600), ("bank", 1_000), ("shuttle", 2_000)]
TURNS = 3
SPLITS = 5


def folds_cost(client, table: str, units: int) -> list[object]:
    split = TABLES[table].split()
    request = {"dataset": upload(client, split.train.to_csv(index=False)), "target": split.target}
    request["spec"] = {"type": "fnnrw", "hidden_units": units, "ridge": 1}
    turns = [
        [run(client, **request, validation=v)["fit_seconds"] for v in ("none", {"folds": 5})]
        for _ in range(TURNS)
    ]
    one, five = map(median, zip(*turns, strict=True))
    return [f"{table}, {units:,} units", len(split.train) // units, one, five, five / one]


def continuing_cost(client) -> list[list[object]]:
    chunks = list(csv_chunks(1_000_000))
    header, *lines = chunks[0].splitlines(keepends=True)
    new, rows = upload(client, b"".join([header, *lines[-10_000:]])), []
    for count, content in [(20_000, [header, *lines[:20_000]]), (1_000_000, chunks)]:
        name, spec = upload(client, b"".join(content)), {"type": "fnnrw", "hidden_units": 1_000}
        first = run(client, dataset=name, target="y", spec=spec)["fit_seconds"]
        further = (
            run(client, dataset=new, target="y", continue_from=f"{name}@1") for _ in range(TURNS)
        )
        rows.append([f"{count:,}", first, median(each["fit_seconds"] for each in further)])
    return rows


def coverage(client, table: str, family: str) -> list[object]:
    split, covered, started = TABLES[table].split(), [], time.perf_counter()
    rows = pd.concat([split.train, split.test])
    for seed in range(SPLITS):
        shuffled = rows.iloc[np.random.default_rng(seed).permutation(len(rows))]
        train, test = shuffled[: len(split.train)], shuffled[len(split.train) :]
        name = upload(client, train.to_csv(index=False))
        run(client, dataset=name, target=split.target, spec={"type": family}, seed=seed)
        url, actual = f"/v1/models/{name}/predict?interval=0.9", test[split.target]
        low, high = np.transpose(
            answer(client.post(url, content=test.to_csv(index=False)))["intervals"]
        )
        covered.append(100 * np.mean((low <= actual) & (actual <= high)))
    seconds = (time.perf_counter() - started) / SPLITS
    started = time.perf_counter()
    answer(client.get(f"/v1/models/{name}/importance"))
    spread = f"{min(covered):.1f} to {max(covered):.1f}"
    return [f"{table}, {family}", np.mean(covered), spread, seconds, time.perf_counter() - started]


def main() -> None:
    with fresh_server() as server:
        client = server.client
        header = ["", "Rows a unit", "One fit, s", "Five folds, s", "Ratio"]
        print_table("FNNRW's folds", header, (folds_cost(client, *case) for case in FOLD_CASES))
        header = ["Earlier rows", "Their fit, s", "Adding 10,000, s"]
        print_table("FNNRW's continuation", header, continuing_cost(client))
        cases = [(table, family) for table in ("housing", "bike") for family in ("bpnn", "fnnrw")]
        header = ["", "Covered, %", "Over the splits", "A split, s", "Importance, s"]
        print_table("Intervals of 0.9", header, (coverage(client, *case) for case in cases))


if __name__ == "__main__":
    main()

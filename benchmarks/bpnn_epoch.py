"""A BPNN epoch on letter beside scikit-learn and PyTorch: the same shape, Adam, float32."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from benchmarks.limit import CORES, operations_a_second
from benchmarks.ours import as_table, trained
from benchmarks.report import print_table
from benchmarks.tables import TABLES, Split

EPOCHS = 5
REPEATS = 3
RATE = 0.001


@dataclass(frozen=True)
class Case:
    widths: tuple[int, ...]
    batch_size: int
    rows: int = 16_000


CASES = [Case((64, 32), 32), Case((128, 64), 200), Case((256,) * 3, 256), Case((64, 32), 1, 1_000)]


def arrays(split: Split) -> tuple[np.ndarray, np.ndarray]:
    x = split.inputs(split.train).to_numpy(np.float32)
    return (x - x.mean(0)) / x.std(0), np.unique(split.train[split.target], return_inverse=True)[1]


def with_fitserve(split: Split, case: Case, threads: int) -> float:
    """Between progress reports, so with its shuffling and its learning curve."""
    spec = {
        "type": "bpnn",
        "layers": [{"units": units, "activation": "relu"} for units in case.widths],
        "batch_size": case.batch_size,
        "epochs": EPOCHS + 1,
        "learning_rate": RATE,
        "embedding": "none",
        "scaling": "standard",
        "dropout": 0,
        "ensemble": 1,
    }
    ends: list[float] = []

    def watch(report) -> None:
        if report.epoch:
            ends.append(time.perf_counter())

    trained(spec, split, as_table(split.train), threads, watch, validation="none")
    return (ends[-1] - ends[0]) / EPOCHS


def with_scikit_learn(split: Split, case: Case, threads: int) -> float:
    network = MLPClassifier(
        case.widths, batch_size=case.batch_size, max_iter=EPOCHS, learning_rate_init=RATE
    )
    x, y = arrays(split)
    with threadpool_limits(threads), warnings.catch_warnings(action="ignore"):
        started = time.perf_counter()
        network.fit(x, y)
        return (time.perf_counter() - started) / network.n_iter_


def with_pytorch(split: Split, case: Case, threads: int) -> float:
    torch.set_num_threads(threads)
    x, y = map(torch.tensor, arrays(split))
    sizes = pairwise((x.shape[1], *case.widths, int(y.max()) + 1))
    layers = [part for pair in sizes for part in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    network = torch.nn.Sequential(*layers[:-1])
    optimizer = torch.optim.Adam(network.parameters(), RATE, fused=True)
    ends = []
    for _ in range(EPOCHS + 1):
        order = torch.randperm(len(x))
        for rows, labels in zip(*(a[order].split(case.batch_size) for a in (x, y)), strict=True):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(rows), labels).backward()
            optimizer.step()
        ends.append(time.perf_counter())
    return (ends[-1] - ends[0]) / EPOCHS


def at_the_limit(split: Split, case: Case, threads: int) -> float:
    """Three products a layer: forward, back, and for the gradient."""
    weights = sum(a * b for a, b in pairwise((16, *case.widths, 26)))
    return 6 * weights * case.rows / operations_a_second(threads)


CONTESTANTS: list[Callable[[Split, Case, int], float]] = [
    with_fitserve,
    with_scikit_learn,
    with_pytorch,
    at_the_limit,
]


def rows() -> Iterator[list[object]]:
    letter = TABLES["letter"].split()
    for case in CASES:
        split = replace(letter, train=letter.train[: case.rows])
        for threads in sorted({1, CORES}):
            times = [[c(split, case, threads) for c in CONTESTANTS] for _ in range(REPEATS)]
            own, *peers, limit = np.median(times, axis=0).tolist()
            yield [
                f"{'-'.join(map(str, case.widths))}, batch {case.batch_size}, {case.rows:,} rows",
                threads,
                1000 * own,
                *(f"{1000 * peer:.0f} ({peer / own:.1f}x)" for peer in peers),
                f"{limit / own:.0%}",
            ]


if __name__ == "__main__":
    header = ["Network", "Threads", "fitserve", "scikit-learn", "PyTorch", "Of the limit"]
    print_table("BPNN epoch, ms", header, rows())

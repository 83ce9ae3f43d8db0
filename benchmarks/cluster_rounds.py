"""What an exchange with the workers costs, with this process as the run's.

Bytes are all that crosses the loopback interface, so each hop counts: a result that goes from a
worker through the scheduler to the run counts twice. Rows are few, so that exchanges dominate.
"""

import time

import numpy as np
import psutil

from benchmarks.report import print_table
from fitserve.models.core.executor import Executor
from fitserve.models.core.progress import Progress, finish
from fitserve.models.training.options import TrainingOptions
from fitserve.models.training.planning import plan
from fitserve.models.training.train import train
from fitserve.service.cluster.executor import DaskExecutor
from fitserve.service.cluster.link import Link
from tests.cluster.clusters import Cluster
from tests.cluster.tables import INPUTS, GeneratedTable

EMPTY_TASKS = 300


def _now() -> np.ndarray:
    return np.array([psutil.net_io_counters(pernic=True)["lo"].bytes_sent, time.monotonic()])


def _round(executor: Executor, units: int, solver: str, subsets: int) -> list[object]:
    marks = []

    def mark(report: Progress) -> None:
        if report.round or (solver == "direct" and report.stage == "summing"):
            marks.append(_now())

    spec = {"type": "fnnrw", "hidden_units": units, "solver": solver, "subsets": subsets}
    features = [f"x{i}" for i in range(INPUTS)]
    options = TrainingOptions(target="amount", features=features, spec=spec, validation="none")
    table = GeneratedTable(4)
    fit = finish(train(plan(options, table), table, executor), mark).model.card.fit
    rounds = fit.rounds or 1
    sent, seconds = (marks[-1] - marks[0]) / max(rounds - 1, 1)
    return [solver, subsets, rounds, sent / 1e6, sent / 1e6 / subsets, seconds]


def measure_rounds(cluster: Cluster, units: int) -> None:
    executor = DaskExecutor(Link(cluster.observer, patience=60), threads=2)
    list(executor.map(abs, range(4)))  # the workers' imports
    started = time.process_time()
    list(executor.map(abs, range(EMPTY_TASKS), EMPTY_TASKS))
    a_task = (time.process_time() - started) / EMPTY_TASKS
    cases = [("direct", 16), ("iterative", 2), ("iterative", 16)]
    print_table(
        f"A round on two workers: {units:,} units, one output",
        ["Solver", "Subsets", "Rounds", "MB a round", "MB a subset", "Seconds a round"],
        (_round(executor, units, *case) for case in cases),
    )
    print(f"\nAn empty task takes {1000 * a_task:.2g} ms of the run's processor time.")

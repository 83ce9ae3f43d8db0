"""`type: auto` over HTTP beside FLAML, each with 60 seconds a table and every core."""

import os
import time
import warnings
from functools import partial

import httpx
import numpy as np

from benchmarks import accuracy
from benchmarks.api import fresh_server, run
from benchmarks.report import geometric_mean, print_table
from benchmarks.scores import Score, remembered
from benchmarks.tables import SCORED, Split
from tests.calls import answer, upload

SECONDS = 60


def with_fitserve(client: httpx.Client, split: Split) -> Score:
    """The time is from submitting the run to its answer."""
    name = upload(client, split.train.to_csv(index=False))
    request = {"target": split.target, "task": split.task, "spec": {"type": "auto"}}
    started = time.perf_counter()
    run(client, dataset=name, time_limit=SECONDS, **request)
    seconds = time.perf_counter() - started
    rows = split.inputs(split.test).to_csv(index=False)
    found = answer(client.post(f"/v1/models/{name}/predict", content=rows))
    return Score(split.error(np.array(found["predictions"])), seconds)


def with_flaml(split: Split) -> Score:
    """Tuning for the very error that is scored."""
    from flaml import AutoML

    texts = dict.fromkeys(split.inputs(split.train).select_dtypes(exclude="number"), object)
    train, test = (split.inputs(rows).astype(texts) for rows in (split.train, split.test))
    target = split.train[split.target].to_numpy(str if split.classify else float)
    metric = "accuracy" if split.classify else "rmse"
    tuner = AutoML(task=split.task, metric=metric, time_budget=SECONDS, n_jobs=os.cpu_count())
    with warnings.catch_warnings(action="ignore"):
        started = time.perf_counter()
        tuner.fit(train, target, verbose=0, seed=0)
        seconds = time.perf_counter() - started
        return Score(split.error(tuner.predict(test)), seconds)


def main() -> None:
    errors, rows = [], []
    with fresh_server() as server:
        for name, source in SCORED.items():
            split = source.split()
            theirs = remembered("flaml", name, 0, partial(with_flaml, split))
            ours = remembered(
                f"auto.{accuracy.CODE}", name, 0, partial(with_fitserve, server.client, split)
            )
            errors.append((ours.error, theirs.error, accuracy.mean("realmlp", name, "error")))
            rows.append([name, *errors[-1], ours.seconds, theirs.seconds])
    ratios = [geometric_mean(each[place] / each[2] for each in errors) for place in range(3)]
    rows.append(["Error / RealMLP's", *ratios, "", ""])
    print_table("Test error", ["Table", "auto", "FLAML", "RealMLP", "auto, s", "FLAML, s"], rows)


if __name__ == "__main__":
    main()

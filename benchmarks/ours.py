"""fitserve's core in this process, on one thread and timed in CPU seconds, like the peers."""

import time
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.scores import Score
from benchmarks.tables import Split
from fitserve.models.core.executor import LocalExecutor
from fitserve.models.core.memory import MemoryTable
from fitserve.models.core.progress import finish
from fitserve.models.core.table import Categories, Values
from fitserve.models.training.options import TrainingOptions
from fitserve.models.training.train import train


def as_table(rows: pd.DataFrame) -> MemoryTable:
    columns: dict[str, Values] = {}
    for name, values in rows.items():
        if pd.api.types.is_numeric_dtype(values):
            columns[name] = values.to_numpy(np.float64)
        else:
            codes, texts = pd.factorize(values)
            columns[name] = Categories(codes, list(texts))
    return MemoryTable(columns)


def fitserve(spec: dict[str, Any], split: Split, seed: int) -> Score:
    """The time includes fitserve's own checks and metrics, but not the test rows."""
    task = "classification" if split.classify else "regression"
    options = TrainingOptions(target=split.target, task=task, spec=spec, seed=seed)
    table = as_table(split.train)
    started = time.process_time()
    model = finish(train(options, table, LocalExecutor(1))).model
    seconds = time.process_time() - started
    predictions = model.predict(as_table(split.test).batch)
    error = split.error(np.array(model.answers(predictions)))
    if not split.classify:
        return Score(error, seconds)
    right = split.test[split.target].to_numpy()[:, None] == np.array(model.card.classes, object)
    return Score(error, seconds, float(-np.log(predictions.probabilities[right]).mean()))

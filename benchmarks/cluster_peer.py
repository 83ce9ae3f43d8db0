"""scikit-elm's Dask trainer, run in its own environment: SCHEDULER FOLDER UNITS.

As released it starts a cluster in a folder of its author's, and solves with an argument that
Dask has dropped. Those two steps are replaced; reading, projecting and summing are its own.
"""

import json
import sys
import time
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
from distributed import Client
from skelm.large_elm import LargeELMRegressor

BATCH_ROWS = 10_000


class Trainer(LargeELMRegressor):
    def _setup_dask_client(self) -> None:
        self.client_ = client
        layers = [layer.projection_.components_ for layer in self.hidden_layers_]
        self.W_ = client.persist([da.from_array(layer, chunks=self.bsize_) for layer in layers])

    def _solve(self, gram: da.Array, moments: da.Array) -> da.Array:
        gram, moments = da.compute(gram, moments)
        return da.from_array(np.linalg.solve(gram + self.alpha * np.eye(len(gram)), moments))

    def __del__(self) -> None:
        pass


if __name__ == "__main__":
    scheduler, folder, units = sys.argv[1:]
    inputs, targets = (sorted(map(str, Path(folder).glob(f"{kind}*.parquet"))) for kind in "xy")
    with Client(scheduler) as client:
        trainer = Trainer(alpha=1e-3, batch_size=BATCH_ROWS, n_neurons=int(units), random_state=0)
        started = time.monotonic()
        trainer.fit(inputs, targets)
        seconds = time.monotonic() - started
        actual = pd.read_parquet(targets[0]).to_numpy()
        r2 = 1 - np.mean((trainer.predict(inputs[:1]) - actual) ** 2) / actual.var()
    print(json.dumps([seconds, r2]))

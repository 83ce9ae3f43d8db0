"""The FNNRW fit beside hpelm and scikit-learn's Ridge, on all cores, with the same hidden layer.

fitserve's time covers encoding the table and drawing the layer; the peers are handed both.
"""

import contextlib
import io
import time
from collections.abc import Callable

import hpelm
import numpy as np
from scipy.special import expit
from sklearn.linear_model import Ridge

from benchmarks.limit import CORES, operations_a_second
from benchmarks.ours import as_table, trained
from benchmarks.report import print_table
from benchmarks.tables import TABLES
from fitserve.models.fnnrw.network import input_matrix

CASES = {"shuttle": 1000, "letter": 2000, "bank": 1000}
RIDGE = 0.05
# The peers have only sigmoid units, so the same layer is one without `data`'s ramps and links.
VARIANTS = {
    "same": {"init": "interval", "ridge": RIDGE},
    "auto": {"init": "interval", "ridge": "auto"},
    "data": {"init": "data", "ridge": RIDGE},
}
REPEATS = 5
SETTLE = 0.3  # seconds for the last contestant's threads to stop spinning

Predict = Callable[[np.ndarray], np.ndarray]


def with_hpelm(x: np.ndarray, t: np.ndarray, slopes: np.ndarray, biases: np.ndarray) -> Predict:
    with contextlib.redirect_stdout(io.StringIO()):
        machine = hpelm.ELM(x.shape[1], t.shape[1], norm=RIDGE)
        machine.add_neurons(len(biases), "sigm", -slopes, -biases)  # its sigmoid is 1 / (1 + e^z)
        machine.train(x, t, "c")
    return machine.predict


def with_ridge(x: np.ndarray, t: np.ndarray, slopes: np.ndarray, biases: np.ndarray) -> Predict:
    ridge = Ridge(alpha=RIDGE).fit(expit(x @ slopes + biases), t)
    return lambda rows: ridge.predict(expit(rows @ slopes + biases))


def compare(name: str, units: int) -> list[object]:
    split = TABLES[name].split()
    table, test = as_table(split.train), as_table(split.test).batch

    def ours(variant: str):
        spec = {"type": "fnnrw", "hidden_units": units} | VARIANTS[variant]
        return trained(spec, split, table, CORES, validation="none")

    model = ours("same").model
    layer, classes = model.networks[0].layer, np.array(model.card.classes)
    x, x_test = (
        input_matrix(layer.structure.layout, model.encoder.encode(rows), np.dtype("float64"))[
            :-1
        ].T.copy()
        for rows in (table.batch, test)
    )
    targets = (split.train[split.target].to_numpy()[:, None] == classes).astype(float)
    weights = 2 * layer.weights[:units].astype(float).T
    errors = {"ours": split.error(np.array(model.answers(model.predict(test))))}
    seconds: dict[object, list[float]] = {k: [] for k in (*VARIANTS, with_hpelm, with_ridge)}
    rates = []
    for _ in range(REPEATS):
        rates.append(operations_a_second(CORES))  # each turn, since a shared machine drifts
        for variant in VARIANTS:
            time.sleep(SETTLE)
            seconds[variant].append(ours(variant).fit_seconds)
        for peer in (with_hpelm, with_ridge):
            time.sleep(SETTLE)
            started = time.perf_counter()
            predict = peer(x, targets, weights[:-1], weights[-1])
            seconds[peer].append(time.perf_counter() - started)
            errors[peer.__name__] = split.error(classes[predict(x_test).argmax(axis=1)])
    own, auto, data, elm, ridge = (float(np.median(times)) for times in seconds.values())
    return [
        f"{name}, {units:,} units",
        own,
        f"{elm:.2f} ({elm / own:.1f}x)",
        f"{ridge:.2f} ({ridge / own:.1f}x)",
        f"{len(x) * units**2 / np.median(rates) / own:.0%}",
        f"{auto:.2f} ({auto / own:.2f}x; {len(x) / units:.0f} rows a unit)",
        data,
        " / ".join(f"{error:.3g}" for error in errors.values()),
    ]


if __name__ == "__main__":
    print_table(
        f"FNNRW fit, seconds, {CORES} cores",
        [
            "",
            "fitserve",
            "hpelm",
            "Ridge",
            "Of the limit",
            "`ridge: auto`",
            "`init: data`",
            "Test errors, %",
        ],
        (compare(name, units) for name, units in CASES.items()),
    )

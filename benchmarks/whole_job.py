"""Upload, default training and prediction of the test rows, beside H2O's deep learning."""

import contextlib
import io
import socket
import subprocess
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import h2o
import httpx
import numpy as np
from h2o.estimators import H2ODeepLearningEstimator

from benchmarks.api import fresh_server, run
from benchmarks.report import print_table
from benchmarks.tables import STANDARD, Split
from tests.calls import answer, upload
from tests.servers import eventually


@contextlib.contextmanager
def h2o_server(folder: Path) -> Iterator[None]:
    """Held to loopback: left alone, H2O searches the network for others."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "nodes").write_text(f"127.0.0.1:{port}\n")
    jar = Path(h2o.__file__).parent / "backend" / "bin" / "h2o.jar"
    command = ["java", "-jar", jar, "-ip", "127.0.0.1", "-web_ip", "127.0.0.1", "-port", str(port)]
    command += ["-flatfile", folder / "nodes", "-ice_root", folder]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            eventually(lambda: "Cloud of size 1" in (folder / "log").read_text())
            with (
                contextlib.redirect_stdout(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
            ):
                h2o.connect(ip="127.0.0.1", port=port, verbose=False)
            h2o.no_progress()
            yield
            h2o.connection().close()
        finally:
            process.terminate()


def with_h2o(split: Split, train: Path, test: Path) -> np.ndarray:
    rows = h2o.upload_file(str(train), header=1)
    network = H2ODeepLearningEstimator(seed=0).train(y=split.target, training_frame=rows)
    predicted = network.predict(h2o.upload_file(str(test), header=1))
    return predicted.as_data_frame()["predict"].to_numpy()


def with_fitserve(client: httpx.Client, split: Split, train: Path, test: Path) -> np.ndarray:
    name = upload(client, train.read_bytes())
    run(client, dataset=name, target=split.target, task=split.task)
    response = client.post(f"/v1/models/{name}/predict", content=test.read_bytes())
    return np.array(answer(response)["predictions"])


def rows(client: httpx.Client, folder: Path) -> Iterator[list[object]]:
    totals = np.zeros(2)
    for name, source in STANDARD.items():
        split, train, test = source.split(), folder / f"{name}.csv", folder / f"{name}-test.csv"
        split.train.to_csv(train, index=False)
        split.inputs(split.test).to_csv(test, index=False)
        times = [time.perf_counter()]
        ours = with_fitserve(client, split, train, test)
        times.append(time.perf_counter())
        with warnings.catch_warnings(action="ignore"):
            theirs = with_h2o(split, train, test)
        seconds = np.diff([*times, time.perf_counter()])
        totals += seconds
        yield [name, *seconds.tolist(), split.error(ours), split.error(theirs)]
    yield ["All", totals[0], f"{totals[1]:.0f} ({totals[1] / totals[0]:.1f}x)", "", ""]


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, h2o_server(Path(scratch)), fresh_server() as server:
        header = ["Table", "fitserve, s", "H2O, s", "fitserve's error", "H2O's error"]
        print_table("From file to predictions", header, rows(server.client, Path(scratch)))

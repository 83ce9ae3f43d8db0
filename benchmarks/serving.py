"""Serving beside MLServer, BentoML and MLflow: the same network, one core, and wrk on another.

`python -m benchmarks.serving [peers] [columns] [training] [memory] [--seconds 6]`
"""

import argparse
import json
import secrets
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from benchmarks.api import run
from benchmarks.report import print_table
from benchmarks.serving_load import Request, Result, on_the_servers_core
from benchmarks.serving_peers import PEERS, as_tensor
from benchmarks.tables import DATA
from fitserve.models.model import Model
from tests.calls import answer, upload
from tests.servers import Server, eventually, serving

ROUNDS = 6  # the median counts, and servers take turns so that a slow spell hits them all
SIZES = (1, 1000)
PLAIN = {"embedding": "none", "scaling": "standard", "layers": [{"units": 128}, {"units": 64}]}
OWN, V2, BINARY = "fitserve, own endpoint", "fitserve, V2", "fitserve, V2 binary"


class Bench:
    """A store with the trained models, and a key that may only predict."""

    def __init__(self, folder: Path, seconds: int) -> None:
        self.folder, self.seconds = folder, seconds
        self._admin_key = secrets.token_hex(16)
        with self.server(pinned=False) as server:
            client = server.client
            for name, file in {"letter": "letter.csv", "adult": "adult.data"}.items():
                upload(client, (DATA / file).read_bytes(), name)
            # The number of epochs has no bearing on the time of a prediction.
            brief = {"type": "bpnn", "epochs": 2}
            run(client, dataset="letter", target="class", spec=brief | PLAIN, model="plain")
            run(client, dataset="letter", target="class", spec=brief)
            run(client, dataset="adult", target="column_15", spec=brief)
            self.plain = Model.from_bytes(client.get("/v1/models/plain/export").content)
            self.rows = {
                name: answer(client.get(f"/v1/datasets/{name}/rows?limit=1000"))["rows"]
                for name in ("letter", "adult")
            }
            key = answer(client.post("/v1/keys", json={"name": "wrk", "role": "predict"}), 201)
        self.headers = {"Authorization": f"Bearer {key['key']}"}
        self.names = [column.name for column in self.plain.card.inputs]
        self.matrix = np.array([[r[n] for n in self.names] for r in self.rows["letter"]], "<f4")

    @contextmanager
    def server(self, pinned: bool = True) -> Iterator[Server]:
        with ExitStack() as stack:
            with on_the_servers_core() if pinned else nullcontext():
                server = stack.enter_context(serving(self.folder, admin_key=self._admin_key))
            server.client.headers["Authorization"] = f"Bearer {self._admin_key}"
            yield server

    def predict(self, server: Server, model: str, document: Any) -> Request:
        return Request.of_json(f"{server.url}/v1/models/{model}/predict", document, self.headers)

    def own(self, server: Server, size: int = 1) -> Request:
        """One row as an object, and many as lists."""
        rows = self.matrix[:size].tolist()
        if size > 1:
            return self.predict(server, "plain", {"columns": self.names, "rows": rows})
        return self.predict(server, "plain", {"rows": [dict(zip(self.names, *rows, strict=True))]})

    def medians(self, requests: dict[Any, Request], connections: int = 16) -> dict[Any, Result]:
        """In all, each request is repeated for about `seconds`."""
        rounds = min(ROUNDS, self.seconds)
        results = [
            [request.repeat(self.seconds // rounds, connections) for request in requests.values()]
            for _ in range(rounds)
        ]
        return {
            key: Result(*map(statistics.median, zip(*own, strict=True)))
            for key, *own in zip(requests, *results, strict=True)
        }


def save_network(model: Model, path: Path) -> None:
    (network,), scaler = model.networks, model.encoder.scaler
    first, *others = (network.tensors[f"layer{depth}"] for depth in range(3))
    scaled = first[:, :-1] * scaler.factor
    first = np.column_stack([scaled, first[:, -1] - scaled @ scaler.centre]).astype(np.float32)
    np.savez(path, first, *others)


def our_requests(bench: Bench, server: Server, size: int) -> tuple[dict[str, Request], list[str]]:
    """And the labels, on which all of them agree."""
    url, rows = f"{server.url}/v2/models/plain/infer", bench.matrix[:size]
    tensor = {"name": "input", "shape": rows.shape, "datatype": "FP32"}
    tensor["parameters"] = {"binary_data_size": rows.nbytes}
    head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
    sized = bench.headers | {"Inference-Header-Content-Length": str(len(head))}
    requests = {
        OWN: bench.own(server, size),
        V2: Request.of_json(url, as_tensor(rows), bench.headers),
        BINARY: Request(url, head + rows.tobytes(), sized),
    }
    labels = requests[OWN].send().json()["predictions"]
    assert len(labels) == size
    assert requests[V2].send().json()["outputs"][0]["data"] == labels
    as_bytes = b"".join(b"\1\0\0\0" + letter.encode() for letter in labels)
    assert requests[BINARY].send().content.endswith(as_bytes)
    return requests, labels


def peers(bench: Bench) -> None:
    save_network(bench.plain, network := bench.folder / "network.npz")
    for peer in PEERS:
        peer.installed()
    requests: dict[tuple[str, int], Request] = {}
    with ExitStack() as stack:
        server = stack.enter_context(bench.server())
        with on_the_servers_core():
            urls = [stack.enter_context(peer.serving(network)) for peer in PEERS]
        for size in SIZES:
            ours, labels = our_requests(bench, server, size)
            for peer, url in zip(PEERS, urls, strict=True):
                request = Request.of_json(url, peer.request(bench.matrix[:size]), {})
                theirs = [bench.plain.card.classes[c] for c in peer.classes(request.send().json())]
                # Rounding may tip a row whose two best classes are all but level.
                assert sum(a != b for a, b in zip(theirs, labels, strict=True)) <= size // 1000
                requests[f"{peer.name} {peer.version}", size] = request
            requests |= {(name, size): request for name, request in ours.items()}
        rates = {key: result.rate for key, result in bench.medians(requests).items()}
    names = list(dict.fromkeys(name for name, _ in rates))
    best = {size: max(rates[name, size] for name in names[: len(PEERS)]) for size in SIZES}
    targets = {OWN: "4x, 2x", V2: "4x, 2x", BINARY: "none, 4x"}
    rows = [
        [name, *(f"{rates[name, n]:,.0f} ({rates[name, n] / best[n]:.2f}x)" for n in SIZES)]
        for name in names
    ]
    print_table(
        "Requests a second, and their ratio to the fastest peer's",
        ["Server", "1 row", "1,000 rows", "Target"],
        ([*row, targets.get(row[0], "")] for row in rows),
    )


def columns(bench: Bench) -> None:
    """The default BPNN on sixteen numbers, and on adult's categories and gaps."""
    gapped = next(row for row in bench.rows["adult"] if None in row.values())
    with bench.server() as server:
        rows = {"letter": bench.rows["letter"][0], "adult": gapped}
        requests = {name: bench.predict(server, name, {"rows": [r]}) for name, r in rows.items()}
        table = []
        for request in requests.values():
            assert not request.send().json()["warnings"]
        for connections in (1, 16):
            letter, adult = (1e6 / r.rate for r in bench.medians(requests, connections).values())
            table.append([connections, letter, adult, adult / letter])
    header = ["Connections", "letter, us", "adult, us", "Ratio (target 1.5)"]
    print_table("Time a one-row request, default BPNN", header, table)


def training(bench: Bench) -> None:
    """Not pinned, since the trainers that it starts must be free to fill every core."""
    endless = {"type": "bpnn", "epochs": 100_000, "patience": 0}
    with bench.server(pinned=False) as server:
        client, request = server.client, bench.own(server)
        request.send()

        def p99s() -> list[float]:
            return [bench.medians({0: request}, connections)[0].p99_ms for connections in (1, 16)]

        idle, run_request = p99s(), {"dataset": "letter", "target": "class", "spec": endless}
        urls = [client.post("/v1/runs", json=run_request).headers["location"] for _ in range(2)]
        eventually(lambda: all(answer(client.get(f"{url}/history"))["items"] for url in urls))
        psutil.cpu_percent()
        time.sleep(1)
        filled, busy = psutil.cpu_percent(), p99s()
        for url in urls:
            assert answer(client.get(url))["state"] == "running"
            client.post(f"{url}/cancel").raise_for_status()
    print_table(
        f"p99 of one row, while two runs fill {filled:.0f}% of the machine",
        ["Connections", "Idle, ms", "Training, ms", "Ratio (target 2)"],
        ([n, a, b, b / a] for n, a, b in zip((1, 16), idle, busy, strict=True)),
    )


def memory(bench: Bench) -> None:
    """A million requests at the default `seconds`, to each protocol in turn."""
    with bench.server() as server:
        process, total = psutil.Process(server.process.pid), 1_000_000 * bench.seconds**2 // 36
        requests, rows, count = our_requests(bench, server, 1)[0].values(), [], 0
        for mark in (total // 20, total // 4, total // 2, total):
            while count < mark:
                count += sum(request.repeat(1).requests for request in requests)
            rows.append([f"{count:,}", f"{process.memory_info().rss / 2**20:.1f}"])
    print_table("Memory of the server", ["Requests", "Resident MiB"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, columns, training, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seconds", type=int, default=6, help="of load for each figure")
    arguments = parser.parse_args()
    chosen = [parts[name] for name in arguments.parts]
    with TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.seconds)
        for part in chosen:
            part(bench)

"""MLServer, BentoML and MLflow, each in an environment of its own and set up for speed: one
process, uvloop and httptools, and no keys, metrics, logs or compression."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import psutil

from tests.servers import ROOT, eventually

HERE = Path(__file__).parent
LOOPBACK = "127.0.0.1"
NO_TELEMETRY = dict.fromkeys(
    ["BENTOML_DO_NOT_TRACK", "MLFLOW_DISABLE_TELEMETRY", "DO_NOT_TRACK"], "true"
)

Command = list[str | Path]


def as_tensor(rows: np.ndarray) -> dict[str, Any]:
    tensor = {"name": "input", "shape": rows.shape, "datatype": "FP32"}
    return {"inputs": [tensor | {"data": rows.ravel().tolist()}]}


def _free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def _mlserver(programs: Path, folder: Path, port: int, environment: dict[str, str]) -> Command:
    settings = {"host": LOOPBACK, "http_port": port, "grpc_port": _free_port()}
    settings |= {"metrics_port": _free_port(), "metrics_endpoint": None}
    settings |= {"debug": False, "parallel_workers": 0, "gzip_enabled": False}
    model = {"name": "letter", "implementation": "mlserver_runtime.Letter"}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model))
    return [programs / "mlserver", "start", folder]


def _bentoml(programs: Path, folder: Path, port: int, environment: dict[str, str]) -> Command:
    command = [programs / "bentoml", "serve", "bentoml_service:Letter", "--working-dir", HERE]
    return [*command, "--host", LOOPBACK, "--port", str(port)]


def _mlflow(programs: Path, folder: Path, port: int, environment: dict[str, str]) -> Command:
    save = [programs / "python", HERE / "mlflow_model.py", folder / "model"]
    subprocess.run(save, env=environment, cwd=folder, check=True, capture_output=True)
    command = [programs / "mlflow", "models", "serve", "--model-uri", folder / "model"]
    return [*command, "--env-manager", "local", "--host", LOOPBACK, "--port", str(port)]


@dataclass(frozen=True)
class Peer:
    name: str
    version: str
    command: Callable[[Path, Path, int, dict[str, str]], Command]
    path: str
    request: Callable[[np.ndarray], dict[str, Any]]
    classes: Callable[[Any], list[int]]  # from its answer

    def installed(self) -> Path:
        """The folder of its programs."""
        package = self.name.lower()
        home = ROOT / ".bench" / package
        if not (done := home / f"installed-{self.version}").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
            packages = [f"{package}=={self.version}", "httptools", "orjson", "uvloop"]
            subprocess.run([home / "bin" / "pip", "install", "--quiet", *packages], check=True)
            done.touch()
        return home / "bin"

    @contextmanager
    def serving(self, network: Path) -> Iterator[str]:
        """The URL that predicts."""
        programs, port = self.installed(), _free_port()
        url = f"http://{LOOPBACK}:{port}{self.path}"
        with TemporaryDirectory() as scratch, (Path(scratch) / "log").open("w") as log:
            environment = os.environ | NO_TELEMETRY | {"UVICORN_ACCESS_LOG": "false"}
            environment |= {"PATH": f"{programs}:{os.environ['PATH']}", "PYTHONPATH": str(HERE)}
            environment |= {"NETWORK_FILE": str(network), "BENTOML_HOME": scratch}
            process = subprocess.Popen(
                self.command(programs, Path(scratch), port, environment),
                env=environment,
                cwd=scratch,
                stdout=log,
                stderr=log,
            )

            def answers() -> bool:
                assert process.poll() is None, Path(log.name).read_text()
                with suppress(httpx.TransportError):
                    request = self.request(np.zeros((1, 16)))
                    return client.post(url, json=request).is_success
                return False

            try:
                with httpx.Client(trust_env=False) as client:
                    eventually(answers, 180)
                yield url
            finally:
                # One by one, since BentoML's workers leave the process group.
                with suppress(psutil.NoSuchProcess):
                    for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
                        with suppress(psutil.NoSuchProcess):
                            member.kill()
                process.wait()


PEERS = [
    Peer(
        "MLServer",
        "1.7.1",
        _mlserver,
        "/v2/models/letter/infer",
        as_tensor,
        lambda answer: answer["outputs"][0]["data"],
    ),
    Peer("BentoML", "1.4.40", _bentoml, "/predict", lambda rows: {"rows": rows.tolist()}, list),
    Peer(
        "MLflow",
        "3.19.0",
        _mlflow,
        "/invocations",
        lambda rows: {"inputs": rows.tolist()},
        lambda answer: answer["predictions"],
    ),
]

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.calls import train, upload
from tests.conftest import missing
from tests.servers import ROOT
from tests.service.serving.parcels import parcels


@pytest.fixture(scope="session")
def models(client):
    """The names of models of the parcels. `numbers` takes only numbers."""
    name, mixed = upload(client, parcels()), {"features": ["code", "mass", "day"]}
    small = {"type": "bpnn", "layers": [{"units": 16, "activation": "silu"}], "epochs": 30}
    requests = {
        "price": mixed | {"target": "price"},
        "label": mixed | {"target": "label"},
        "dear": mixed | {"target": "dear"},
        "both": mixed | {"target": ["price", "weight"]},
        "numbers": {"features": ["mass", "price"], "target": "label", "spec": small},
    }
    return {
        model: train(client, name, model=f"{name}-{model}", **request)["model"]
        for model, request in requests.items()
    }


@pytest.fixture(scope="session")
def call(client, models):
    """Posts to `predict` of one of the models."""
    return lambda model, **request: client.post(f"/v1/models/{models[model]}/predict", **request)


@pytest.fixture
def run_client(server, tmp_path):
    """Runs a script of clients/ in the environment of other people's clients, for its JSON."""
    python = ROOT / ".venv-clients" / "bin" / "python"
    if not python.exists():
        missing("the protocols' clients are absent: `make test` installs them")

    def run(script, given):
        command = [python, Path(__file__).with_name("clients") / script, server.url]
        direct = os.environ | {"no_proxy": "*", "NO_PROXY": "*"}
        done = subprocess.run(
            command,
            input=json.dumps(given),
            cwd=tmp_path,
            env=direct,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run

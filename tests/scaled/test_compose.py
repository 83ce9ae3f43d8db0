"""compose.yaml as Compose reads it, against the programs that it starts. No engine runs it."""

import json
import os
import re
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
import typer

from fitserve.service.cli.main import app
from fitserve.service.settings import Limits, Settings
from tests.servers import ROOT
from tests.stores import missing

SECRETS = {
    name: f"the-{name.lower()}-of-this-test"
    for name in ["FITSERVE_ADMIN_KEY", "POSTGRES_PASSWORD", "S3_SECRET"]
}


def program(name):
    return shutil.which(name) or missing(f"{name} is not on the PATH: .ci/run installs it")


def compose_config(variables):
    line = [program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(line, cwd=ROOT, env=variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    read = compose_config(SECRETS)
    assert (read.returncode, read.stderr) == (0, "")
    return json.loads(read.stdout)["services"]


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    read = compose_config(SECRETS | {name: ""})
    assert read.returncode
    assert name in read.stderr


def test_only_the_api_is_published_and_only_on_loopback(services):
    published = {(name, p["host_ip"]) for name, s in services.items() for p in s.get("ports", [])}
    assert published == {("api-1", "127.0.0.1"), ("api-2", "127.0.0.1")}
    assert {name for name, s in services.items() if "outside" in s["networks"]} == {
        "api-1",
        "api-2",
    }


@pytest.mark.parametrize("name", ["api-1", "api-2", "worker"])
def test_fitserve_takes_its_command_and_settings(services, name, monkeypatch):
    verb, *words = services[name]["command"]
    options = typer.main.get_command(app).commands[verb].make_context(verb, words).params
    assert verb == "worker" or options["training"] is False

    known = {f"FITSERVE_{field.upper()}" for field in Settings.model_fields | Limits.model_fields}
    for variable, value in services[name]["environment"].items():
        if variable.startswith("FITSERVE_"):
            assert variable in known
            monkeypatch.setenv(variable, value)
    settings = Settings()
    assert settings.source_url is None
    assert settings.storage_url.scheme == "s3"
    assert urlsplit(settings.database_url.get_secret_value()).hostname == "postgres"
    assert settings.dask_scheduler in services["dask-worker"]["command"]


def test_dask_takes_its_commands_and_is_in_the_image(services):
    from distributed.cli import dask_scheduler, dask_worker

    def parsed(module, name):
        verb, *words = services[name]["command"]
        assert [*services[name]["entrypoint"], verb] == name.split("-")
        return module.main.make_context(verb, words).params

    scheduler, worker = parsed(dask_scheduler, "dask-scheduler"), parsed(dask_worker, "dask-worker")
    assert worker["scheduler"] == f"tcp://{scheduler['host']}:{scheduler['port']}"
    assert scheduler["host"] in services
    assert ".[cluster,onnx,postgres]" in (ROOT / "Dockerfile").read_text()


def test_all_who_read_rows_have_the_stores_address_and_keys(services):
    usage = subprocess.run([program("weed"), "server", "-h"], capture_output=True, text=True)
    flags = dict(word.partition("=")[::2] for word in services["s3"]["command"][1:])
    assert set(flags) <= set(re.findall(r"^  (-\S+)", usage.stderr, re.MULTILINE))
    wanted = services["s3"]["environment"] | {"AWS_ENDPOINT_URL": f"http://s3:{flags['-s3.port']}"}
    for name in ["api-1", "api-2", "worker", "dask-worker"]:
        assert wanted.items() <= services[name]["environment"].items()

import os
from pathlib import Path

import pytest

from tests.servers import ROOT, serving
from tests.stores import drop_databases, missing, new_database, use_only_the_tests_s3

use_only_the_tests_s3()


def pytest_configure(config):
    about = "local_stores: is about SQLite or a local folder, so `make test-shared` leaves it out"
    config.addinivalue_line("markers", about)
    if hasattr(config, "workerinput"):
        os.nice(13)  # or one worker's tests would starve another's training, which is at 19


def pytest_runtest_setup(item):
    if item.get_closest_marker("cluster") and "cluster" not in item.config.option.markexpr:
        missing("it starts a whole cluster: `make test-cluster` runs it")


def pytest_sessionfinish():
    drop_databases()


@pytest.fixture(scope="session")
def data_folder():
    """The folder of real tables, which are not part of the repository."""
    folder = Path(os.environ.get("FITSERVE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        missing("the real tables are absent: set FITSERVE_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings, shared by many tests: each should use its own names."""
    with serving(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    return f"sqlite:///{tmp_path}/test.db" if request.param == "sqlite" else new_database()

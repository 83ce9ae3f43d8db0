import os
import secrets
from pathlib import Path

import pytest
from sqlalchemy import create_engine, make_url

from tests.servers import ROOT, serving


def missing(reason):
    """Skip on a developer's machine; in CI nothing may be missing."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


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
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/test.db"
        return
    if not (cluster_url := os.environ.get("FITSERVE_TEST_POSTGRES")):
        missing("PostgreSQL is absent: set FITSERVE_TEST_POSTGRES to the URL of a superuser")
    name = f"test_{secrets.token_hex(8)}"
    cluster = create_engine(cluster_url, isolation_level="AUTOCOMMIT")
    with cluster.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield make_url(cluster_url).set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    cluster.dispose()

import os
from pathlib import Path

import pytest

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

import pytest

from tests.calls import train, upload
from tests.faults.support import descendants, is_gone
from tests.servers import eventually, serving
from tests.service.access.support import ADMIN_KEY, bearer, entries


@pytest.fixture(scope="package")
def locked(tmp_path_factory):
    """Two processes that need a key, with the dataset and model `flats`. Its client is admin."""
    settings = {"admin_key": ADMIN_KEY, "processes": 2, "concurrent_runs": 1}
    with serving(tmp_path_factory.mktemp("locked"), **settings) as server:
        server.client.headers.update(bearer(ADMIN_KEY))
        train(server.client, upload(server.client, name="flats"))
        eventually(lambda: "further process is serving" in server.log)
        yield server
        family = descendants(server)
    # Stopping it is the test of SIGTERM with several processes.
    assert server.process.returncode == 0
    eventually(lambda: all(map(is_gone, family)))
    assert {entry["level"] for entry in entries(server)} <= {"info", "warning"}

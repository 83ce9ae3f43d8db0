import pytest

from tests.calls import train, upload
from tests.servers import serving
from tests.service.access.support import ADMIN_KEY, bearer


@pytest.fixture(scope="session")
def keyed(tmp_path_factory):
    """A shared server that needs a key, with the regression `ready`. Its client is admin."""
    with serving(tmp_path_factory.mktemp("keyed"), admin_key=ADMIN_KEY) as server:
        server.client.headers.update(bearer(ADMIN_KEY))
        train(server.client, upload(server.client), model="ready")
        yield server

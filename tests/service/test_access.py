import re
import socket

import pytest
from fastapi.testclient import TestClient

from fitserve.service.access.guard import is_public
from fitserve.service.app import create_app
from fitserve.service.settings import Settings
from tests.calls import answer, refusal
from tests.servers import serving

KEY = "a-key-of-enough-length"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("locked"), admin_key=KEY) as server:
        yield server


def test_every_call_but_the_probes_needs_the_key(locked):
    document = answer(locked.client.get("/openapi.json"))
    assert [path for path in document["paths"] if is_public(path)] == ["/healthz", "/readyz"]
    assert document["components"]["securitySchemes"]["key"]["scheme"] == "bearer"
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            response = locked.client.request(method, re.sub(r"{\w+}", "x", path))
            if is_public(path):
                assert (response.status_code, operation["security"]) == (200, [])
            else:
                refusal(response, 401, "key_required")
                assert operation["security"] == [{"key": []}]


def test_only_the_right_key_opens(locked):
    refusal(locked.client.get("/v1/runs", headers=bearer(KEY[:-1])), 401, "key_invalid")
    refusal(
        locked.client.get("/v1/runs", headers={"Authorization": b"Bearer \xff"}), 401, "key_invalid"
    )
    answer(locked.client.get("/v1/runs", headers=bearer(KEY) | {"Host": "models.example"}))
    assert KEY not in locked.log


def test_upload_without_a_key_is_refused_before_its_body_is_sent(locked):
    with socket.create_connection(("127.0.0.1", locked.client.base_url.port), 30) as connection:
        connection.sendall(
            b"POST /v1/datasets?name=big HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Length: 1000000\r\nExpect: 100-continue\r\n\r\n"
        )
        assert connection.recv(12) == b"HTTP/1.1 401"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "models.example"])
def test_off_loopback_a_key_is_made_shown_once_and_stored_hashed(tmp_path, capsys, host):
    def client_for(**settings):  # in this process: nothing listens on the address
        return TestClient(create_app(Settings(home=tmp_path, host=host, **settings)))

    refusal(client_for().get("/v1/runs"), 401, "key_required")
    [key] = re.findall(r"Bearer (\S+)", capsys.readouterr().out)
    answer(client_for().get("/v1/runs", headers=bearer(key)))
    assert "Bearer" not in capsys.readouterr().out
    assert not any(key.encode() in file.read_bytes() for file in tmp_path.glob("fitserve.db*"))


def test_default_address_is_loopback(server):
    assert server.client.base_url.host == "127.0.0.1"


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8000", "127.0.0.1:80", "[::1]:8000"])
def test_without_a_key_our_own_pages_are_answered(client, host):
    answer(client.get("/v1/runs", headers={"Host": host, "Origin": f"http://{host.lower()}"}))


@pytest.mark.parametrize(
    "host", ["site.example", "localhost.site.example", "127.0.0.1.site.example:80", "[::1", ""]
)
def test_without_a_key_other_host_names_are_refused(client, host):
    refusal(client.get("/v1/runs", headers={"Host": host}), 403, "host_not_allowed")


@pytest.mark.parametrize("origin", ["https://site.example", "null", "http://127.0.0.1:1"])
def test_without_a_key_other_sites_pages_are_refused(client, origin):
    response = client.post("/v1/datasets?name=x", content="a\n1\n", headers={"Origin": origin})
    refusal(response, 403, "origin_not_allowed")

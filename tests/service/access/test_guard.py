import re

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from fitserve.service.access.rules import UNLISTED, rule_for
from fitserve.service.app import create_app
from tests.calls import FLAT, answer, refusal
from tests.service.access.support import ADMIN_KEY, bearer, connect, make_key, raw_connection
from tests.stores import settings_of

ROLES = [None, "predict", "train", "admin"]


def least_role(method, path):
    """The policy, said once more and in another way than in the rules."""
    if path.startswith("/v1/keys"):
        return "admin"
    if path.startswith("/v1/"):
        describes = method == "GET" and re.fullmatch("/v1/models(/x(/versions)?)?", path)
        return "predict" if describes or path.endswith(("/predict", "/invocations")) else "train"
    is_inference = path.startswith("/v2") and not path.startswith("/v2/health/")
    return "predict" if is_inference or path == "/metrics" else None


def calls_of(app):
    """Every route, also those that the OpenAPI document leaves out."""
    for route in iter_route_contexts(app.routes):
        path = re.sub(r"{.+?}", "x", route.path)
        if route.methods:
            yield from ((method, path) for method in route.methods)
        else:  # a mounted folder
            yield "GET", f"{path}/x"


def without_rule(app):
    return [call for call in calls_of(app) if rule_for(*call) is UNLISTED]


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return create_app(settings_of(tmp_path_factory.mktemp("app"), admin_key=ADMIN_KEY))


@pytest.fixture(scope="module")
def keys(locked):
    return {None: None} | {role: make_key(locked.client, role)["key"] for role in ROLES[1:]}


def test_every_route_has_a_rule(app):
    assert {("POST", "/v1/keys"), ("GET", "/docs/assets/x")} <= set(calls_of(app))
    assert without_rule(app) == []


def test_route_without_a_rule_is_noticed_and_closed(tmp_path):
    app = create_app(settings_of(tmp_path))
    app.get("/v1/forgotten")(lambda: "rows")
    client = TestClient(app, base_url="http://localhost")
    key = make_key(client, "train")["key"]
    assert without_rule(app) == [("GET", "/v1/forgotten")]
    refusal(client.get("/v1/forgotten"), 401, "key_required")
    refusal(client.get("/v1/forgotten", headers=bearer(key)), 403, "role_too_low")


@pytest.mark.parametrize("role", ROLES)
def test_each_role_reaches_exactly_its_routes(app, locked, keys, role):
    with connect(locked, keys[role]) as client:
        for method, path in calls_of(app):
            status = client.request(method, path).status_code
            if ROLES.index(role) >= ROLES.index(least_role(method, path)):
                assert status not in (401, 403, 500), (method, path)
            else:
                assert status == (403 if role else 401), (method, path)


def test_document_says_which_calls_need_a_key(app):
    for path, operations in app.openapi()["paths"].items():
        for method, operation in operations.items():
            needs_key = least_role(method.upper(), path) is not None
            assert operation["security"] == ([{"key": []}] if needs_key else []), path


@pytest.mark.parametrize(
    "path",
    [
        "/v1/datasets/",
        "/v1/datasets%0A",
        "/v1/datasets/flats%2Frows",
        "/v1/models/..%2Fdatasets",
        "/v2/..%2Fv1%2Fdatasets",
        "/dashboard/..%2Fv1%2Fdatasets",
        "/v1/models/flats%2Fexport",
    ],
)
def test_other_spellings_of_a_path_reach_no_further(locked, keys, path):
    assert locked.client.get(path, headers=bearer(keys["predict"])).status_code in (403, 404)


def test_predict_key_cannot_read_stored_rows_through_a_prediction(locked, keys):
    def predict(role, body):
        url = "/v1/models/flats/predict?keep=area"
        return locked.client.post(url, json=body, headers=bearer(keys[role]))

    answer(predict("predict", {"rows": [FLAT]}))
    answer(predict("train", {"dataset": "flats"}))
    for dataset in ["flats", "absent"]:  # nor learn which datasets exist
        refusal(predict("predict", {"dataset": dataset}), 403, "role_too_low")


def test_open_inference_clients_are_refused_in_their_own_format(locked):
    response = locked.client.post("/v2/models/flats/infer", headers=bearer("wrong"))
    assert "revoked" in answer(response, 401)["error"]


def test_only_the_right_key_opens(locked):
    for wrong in [f"Bearer {ADMIN_KEY[:-1]}", b"Bearer \xff", "Bearer"]:
        refusal(locked.client.get("/v1/runs", headers={"Authorization": wrong}), 401, "key_invalid")
    answer(locked.client.get("/v1/runs", headers={"Host": "models.example"}))


@pytest.mark.parametrize(("role", "status"), [(None, 401), ("predict", 403)])
def test_upload_is_refused_before_its_body_is_sent(locked, keys, role, status):
    authorization = f"Authorization: Bearer {keys[role]}\r\n" if role else ""
    with raw_connection(locked) as connection:
        connection.sendall(
            f"POST /v1/datasets?name=big HTTP/1.1\r\nHost: localhost\r\n{authorization}"
            "Content-Length: 1000000\r\nExpect: 100-continue\r\n\r\n".encode()
        )
        assert connection.recv(12).decode() == f"HTTP/1.1 {status}"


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


@pytest.mark.parametrize("site", ["cross-site", "same-site"])
def test_without_a_key_other_sites_pages_cannot_embed_a_call(client, site):
    refusal(client.get("/v1/runs", headers={"Sec-Fetch-Site": site}), 403, "origin_not_allowed")
    assert client.get("/", headers={"Sec-Fetch-Site": site}).status_code == 200  # a link to us
    answer(client.get("/v1/runs", headers={"Sec-Fetch-Site": "same-origin"}))


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Real-IP"])
def test_a_proxy_needs_a_key(client, locked, header):
    assert "proxy" in refusal(
        client.get("/v1/runs", headers={header: "x"}), 403, "host_not_allowed"
    )
    answer(locked.client.get("/v1/runs", headers={header: "x"}))


def test_without_a_key_other_sites_pages_cannot_make_one(client):
    response = client.post("/v1/keys", json={}, headers={"Origin": "https://site.example"})
    refusal(response, 403, "origin_not_allowed")


def test_what_is_not_http_gets_a_problem(locked):
    with raw_connection(locked) as connection:
        connection.sendall(b"hello\r\n\r\n")
        assert b'"code":"invalid_http"' in connection.makefile("rb").read()


CHUNKED = b"POST /v1/runs HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize("start", [b"GET /healthz HTTP/1.1\r\n", CHUNKED + b"0\r\n"])
def test_endless_headers_and_trailers_are_cut_off(locked, start):
    with raw_connection(locked) as connection, pytest.raises(ConnectionError):
        connection.sendall(start + b"X-Long: " + b"x" * 2**25)

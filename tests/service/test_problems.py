import pytest
from fastapi.testclient import TestClient

from fitserve.service.app import create_app
from fitserve.service.settings import Limits
from tests.calls import refusal
from tests.stores import settings_of

JSON = {"Content-Type": "application/json"}


def test_unknown_path_and_method(client):
    assert "/v1/nothing" in refusal(client.get("/v1/nothing"), 404, "not_found")
    response = client.put("/healthz")
    refusal(response, 405, "method_not_allowed")
    assert "GET" in response.headers["allow"]


@pytest.mark.parametrize("headers", [{}, {"Content-Type": "application/x-www-form-urlencoded"}])
def test_json_under_another_content_type_names_the_header(client, headers):
    response = client.post("/v1/runs", content='{"dataset": "a", "target": "b"}', headers=headers)
    assert "Content-Type: application/json" in refusal(response, 415, "json_expected")


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b"", "`body`"),
        (b"[]", "`body`"),
        (b'{"dataset": "a",}', "not valid JSON"),
        (b"\xff\xfe", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"dataset": "a", "target": "\\ud800"}', "not valid JSON"),
        (b'{"dataset": "a", "target": "b", "time_limit": NaN}', "not valid JSON"),
        (b'{"dataset": "a", "target": "b", "time_limit": 1e999}', "not valid JSON"),
        (b'{"dataset": "a", "target": "b", "seed": 1' + b"0" * 30 + b"}", "`seed`"),
        (b'{"dataset": "a", "target": "b", "spec": {}}', "`spec`: needs the field 'type'"),
        (b'{"dataset": "a"}', "`target`: Field required"),
        (b'{"dataset": "a", "target": 3}', "`target`: should be a valid string; or should"),
        (b'{"dataset": "a", "target": "b", "sead": 1}', "`sead`: not a known field"),
        (b'{"dataset": "a\\u0000", "target": "b"}', "`dataset`: a name has"),
        (b'{"dataset": "a", "target": "b", "model": "../x"}', "`model`: a name has"),
        (b'{"dataset": "a", "target": "b", "validation": {"folds": 1}}', "`validation.folds`"),
        (
            b'{"dataset": "a", "target": "b", "spec": {"type": "bpnn", "epochs": 0}}',
            "`spec.epochs`",
        ),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_bad_body_names_the_cause(client, body, named):
    response = client.post("/v1/runs", content=body, headers=JSON)
    assert named in refusal(response, 422, "invalid_request")


@pytest.mark.parametrize(
    "url",
    [
        "/v1/runs/a%00b",
        "/v1/runs/a%00b/events",
        "/v1/runs/a?wait=nan",
        "/v1/runs/a?wait=1e99",
        "/v1/runs?model=%00",
        "/v1/runs?state=done",
        "/v1/runs?limit=0",
        "/v1/runs?cursor=" + "9" * 30,
        "/v1/models/a%00b/versions",
    ],
)
def test_bad_parameter_is_refused(client, url):
    refusal(client.get(url), 422, "invalid_request")


@pytest.mark.parametrize("chunked", [False, True])
def test_body_over_the_limit_names_the_setting(tmp_path, chunked):
    app = create_app(settings_of(tmp_path, limits=Limits(max_request_bytes=10)))
    body = b'{"dataset": "flats"}'
    response = TestClient(app, base_url="http://localhost").post(
        "/v1/runs", content=iter([body]) if chunked else body, headers=JSON
    )
    assert "FITSERVE_MAX_REQUEST_BYTES" in refusal(response, 413, "body_too_large")


def test_faults_of_our_own_give_nothing_away(tmp_path):
    app = create_app(settings_of(tmp_path))
    app.add_route("/fault", lambda _: {}["secret"])
    with app.state.engine.begin() as connection:
        connection.exec_driver_sql("DROP TABLE revision")
    client = TestClient(app, base_url="http://localhost", raise_server_exceptions=False)
    assert "secret" not in refusal(client.get("/fault"), 500, "internal_error")
    assert "revision" not in refusal(client.get("/readyz"), 503, "database_unavailable")

import json
import logging
import re

import pytest
from fastapi.testclient import TestClient

from fitserve.service.app import create_app
from fitserve.service.telemetry import metrics
from fitserve.service.telemetry.logs import JsonFormatter
from tests.calls import FLAT, answer, predict, refusal, submit, train
from tests.servers import eventually
from tests.service.access.support import (
    ADMIN_KEY,
    bearer,
    client_of_each_process,
    entries,
    make_key,
    measured,
)
from tests.stores import settings_of


def logged(server, **fields):
    return eventually(lambda: [e for e in entries(server) if fields.items() <= e.items()])


def test_request_is_logged_with_its_id_key_and_run(locked):
    made = make_key(locked.client, "train")
    headers = bearer(made["key"]) | {"X-Request-Id": "trace-7"}
    response = submit(locked.client, "flats", wait=100, headers=headers, model="traced")
    run_id = answer(response)["id"]
    assert response.headers["x-request-id"] == "trace-7"
    [entry] = logged(locked, request_id="trace-7")
    assert (entry["route"], entry["status"]) == ("/v1/runs", 200)
    assert (entry["key_id"], entry["run_id"]) == (made["id"], run_id)
    assert logged(locked, run_id=run_id, message="The attempt succeeded")


@pytest.mark.parametrize("given", [b"", b"two words", b'"}', b"x" * 129, b"\xff"])
def test_odd_request_id_is_replaced(locked, given):
    answers = [locked.client.get("/healthz", headers={"X-Request-Id": given}) for _ in range(2)]
    first, second = (response.headers["x-request-id"] for response in answers)
    assert re.fullmatch("[0-9a-f]{12}-[0-9a-f]+", first)
    assert first != second


def test_log_holds_no_keys_rows_or_successful_predictions(locked):
    client, key = locked.client, make_key(locked.client, "predict")["key"]
    url = "/v1/models/flats/predict"
    answer(client.post(url, json={"rows": [FLAT]}, headers={"X-Request-Id": "quiet"}))
    assert client.post(url, json={"rows": [FLAT | {"area": "private"}]}).status_code == 422
    assert client.post("/v1/datasets?name=x&missing=private", content=b"").status_code == 422
    assert key not in refusal(client.delete(f"/v1/keys/{key}"), 404, "key_not_found")
    client.get(f"/{key}?key={key}", headers=bearer(f"{key}x") | {"X-Request-Id": "last"})
    assert logged(locked, request_id="last", status=401)
    assert not re.search(f"private|quiet|{key}|{ADMIN_KEY}", locked.log)


def test_crash_is_counted_and_logged_without_its_message(tmp_path):
    app, value = create_app(settings_of(tmp_path)), "private"
    app.get("/crash")(lambda: float(value))
    client = TestClient(app, base_url="http://localhost", raise_server_exceptions=False)
    before = measured(client, "fitserve_requests_total", status="500")
    response = client.get("/crash")
    assert value not in refusal(response, 500, "internal_error")
    assert response.headers["x-request-id"]
    assert measured(client, "fitserve_requests_total", status="500") == before + 1

    with pytest.raises(ValueError, match=value) as raised:
        TestClient(app, base_url="http://localhost").get("/crash")
    group = ExceptionGroup(value, [raised.value])
    line = JsonFormatter().format(logging.makeLogRecord({"exc_info": (None, group, None)}))
    assert value not in line
    _, cause = json.loads(line)["errors"]
    assert cause["type"] == "ValueError"
    assert "test_telemetry.py" in cause["stack"][-1]


def test_every_process_reports_the_totals_of_all(locked):
    route = {"method": "POST", "route": "/v1/models/{model}/predict"}

    def totals(client):
        return [
            measured(client, "fitserve_requests_total", status="200", **route),
            measured(client, "fitserve_request_seconds_count", **route),
            measured(client, "fitserve_predictions_total", model="flats", version="1"),
            measured(client, "fitserve_runs", state="succeeded"),
            measured(client, "fitserve_run_attempt_seconds_count", outcome="succeeded"),
        ]

    before = totals(locked.client)
    train(locked.client, "flats", model="counted")
    with client_of_each_process(locked) as clients:
        for client in clients:
            predict(client, "flats@1")
            answer(client.post("/v1/models/flats@1/predict", json={"rows": [FLAT] * 4}))
        expected = [a + b for a, b in zip(before, [4, 4, 10, 1, 1], strict=True)]
        eventually(lambda: [totals(client) for client in clients] == [expected] * 2, seconds=20)


def test_callers_cannot_add_labels(locked):
    for method, path in [
        ("GET", "/odd"),
        ("REPORT", "/v1/runs"),
        ("POST", "/v1/models/odd/predict"),
    ]:
        assert locked.client.request(method, path).is_client_error
    assert not re.search("odd|REPORT", locked.client.get("/metrics").text)


def test_versions_past_the_bound_share_one_label(monkeypatch):
    monkeypatch.setattr(metrics, "MOST_VERSIONS_LABELLED", 2)
    monkeypatch.setattr(metrics, "_rows_by_version", {})
    for version in [1, 2, 3, 4, 1]:
        metrics.count_predictions("many", version, 10)
    [family] = [family for family in metrics.counted() if family.name == "fitserve_predictions"]
    rows = {tuple(s.labels.values()): s.value for s in family.samples if s.name.endswith("total")}
    assert (rows["many", "1"], rows["many", "2"], rows["(other)", "(other)"]) == (20, 10, 20)
    assert ("many", "3") not in rows

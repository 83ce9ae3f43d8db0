import json

import pytest

from tests.calls import ENDLESS, answer, predict, refusal, start_endless, submit, train, upload
from tests.servers import FLATS


@pytest.fixture
def flats(client):
    return upload(client)


def runs_of(client, model, **filters):
    return answer(client.get("/v1/runs", params={"model": model, **filters}))["items"]


def test_run_reports_what_it_did(client, flats):
    run = train(client, flats)
    assert (run["model"], run["version"], run["attempts"]) == (flats, 1, 1)
    assert run["metrics"]["validation"]["rmse"] < run["metrics"]["baseline"]["rmse"] / 2
    assert run["rows_used"] == 400
    assert run["progress"]["fraction"] == 1
    assert run["processor"]
    assert run["threads"] >= 1
    assert run["created_at"].endswith("Z")
    assert answer(client.get(f"/v1/runs/{run['id']}")) == run


@pytest.mark.parametrize("spec", [{"type": "fnnrw"}, {"type": "bpnn", "epochs": 5}], ids=str)
def test_posting_a_runs_request_repeats_it_whatever_else_goes_on(client, flats, spec):
    first = train(client, flats, spec=spec)
    upload(client, b"".join(FLATS.read_bytes().splitlines(keepends=True)[:100]), name=flats)
    neighbour = start_endless(client, upload(client))
    second = answer(client.post("/v1/runs?wait=100", json=first["request"]))
    client.post(f"{neighbour}/cancel")

    for field in ["request", "metrics", "threads"]:
        assert second[field] == first[field]
    assert predict(client, f"{flats}@1")["predictions"] == predict(client, flats)["predictions"]


def test_held_out_predictions_are_beside_the_right_rows(client, flats):
    sample = answer(client.get(f"/v1/runs/{train(client, flats)['id']}/predictions"))["items"]
    rents = [float(line.split(",")[-1]) for line in FLATS.read_text().splitlines()[1:]]
    assert sample
    assert all(entry["actual"] == rents[entry["row"]] for entry in sample)


def test_test_dataset_is_scored(client, flats):
    test = upload(client, b"".join(FLATS.read_bytes().splitlines(keepends=True)[:51]))
    assert train(client, flats, test_dataset=test)["metrics"]["test"]["row_count"] == 50


def test_several_targets(client, flats):
    train(client, flats, target=["rent", "area"])
    assert set(predict(client, flats)["predictions"][0]) == {"rent", "area"}


def test_warnings_come_with_the_acceptance_and_are_not_repeated(client, flats):
    accepted = submit(client, flats, target="rooms").json()
    ended = answer(client.get(f"/v1/runs/{accepted['id']}?wait=100"))
    assert accepted["warnings"]
    assert all(ended["warnings"].count(warning) == 1 for warning in accepted["warnings"])


def test_events_follow_a_run_to_its_end(client, flats):
    url = start_endless(client, flats)
    with client.stream("GET", f"{url}/events") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        runs = (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))
        estimates = (run["progress"] for run in runs if run["progress"]["seconds_left"])
        assert next(estimates)["epoch"] < next(estimates)["epoch"]
        client.post(f"{url}/cancel")
        assert list(runs)[-1]["state"] == "cancelled"


def test_history_has_every_epoch_of_a_short_run(client, flats):
    spec = {"type": "bpnn", "epochs": 30}
    run = train(client, flats, spec=spec, validation="none")
    history = answer(client.get(f"/v1/runs/{run['id']}/history"))["items"]
    assert [point["epoch"] for point in history] == list(range(1, 31))
    assert history[-1]["train_loss"] < history[0]["train_loss"]


def test_active_run_can_be_waited_for_cancelled_and_then_deleted(client, flats):
    accepted = submit(client, flats, wait=0.05, **ENDLESS)
    url = accepted.headers["location"]
    assert answer(accepted, 202)["state"] in ("queued", "running")
    refusal(client.delete(url), 409, "run_active")
    refusal(client.get(f"{url}/predictions"), 409, "run_not_succeeded")

    for _ in range(2):
        assert answer(client.post(f"{url}/cancel"))["state"] == "cancelled"
    answer(client.delete(url), 204)
    for part in ["", "/history", "/events", "/predictions"]:
        refusal(client.get(url + part), 404, "run_not_found")
    refusal(client.get(f"/v1/models/{flats}"), 404, "model_not_found")


def test_model_outlives_its_run_and_its_dataset(client, flats):
    url = f"/v1/runs/{train(client, flats)['id']}"
    refusal(client.post(f"{url}/cancel"), 409, "run_ended")
    answer(client.delete(f"/v1/datasets/{flats}?all=true"), 204)
    answer(client.delete(url), 204)
    assert predict(client, flats)["version"] == 1


def test_failed_run_says_why_and_publishes_nothing(client, flats):
    spec = {"type": "bpnn", "preset": "textbook", "learning_rate": 10, "epochs": 200}
    spec |= {"layers": [{"units": 8, "activation": "identity"}] * 2}
    run = answer(submit(client, flats, wait=100, spec=spec, validation="none"))
    assert (run["state"], run["version"]) == ("failed", None)
    assert "learning_rate" in run["error"]["message"]
    refusal(client.get(f"/v1/models/{flats}"), 404, "model_not_found")


def test_idempotency_key_gives_the_same_run(client, flats):
    key = {"Idempotency-Key": flats}
    first = train(client, flats, headers=key)
    upload(client, name=flats)
    assert train(client, flats, headers=key) == first
    refusal(submit(client, flats, headers=key, seed=1), 409, "idempotency_key_reused")
    assert len(runs_of(client, flats)) == 1


def test_list_is_paged_newest_first_and_filtered(client, flats):
    ids = [train(client, flats)["id"] for _ in range(3)]
    page = answer(client.get("/v1/runs", params={"model": flats, "limit": 2}))
    assert [run["id"] for run in page["items"]] == [ids[2], ids[1]]
    train(client, flats)
    assert [run["id"] for run in runs_of(client, flats, cursor=page["next"])] == [ids[0]]
    assert runs_of(client, flats, state="failed") == []


@pytest.mark.parametrize(
    ("fields", "status", "named"),
    [
        ({"target": "Rent"}, 422, "Did you mean 'rent'"),
        ({"target": "re\0nt"}, 422, "`target`"),
        ({"features": ["area", "floor"]}, 422, "'floor'"),
        ({"target": "district", "task": "regression"}, 422, "'district'"),
        ({"spec": {"type": "forest"}}, 422, "forest"),
        ({"spec": {"type": "fnnrw", "hidden_units": -1}}, 422, "hidden_units"),
        ({"spec": {"type": "bpnn", "layers": [{"units": 8000}] * 4}}, 422, "MB"),
        ({"test_dataset": "absent"}, 404, "absent"),
    ],
    ids=str,
)
def test_hopeless_run_is_refused_and_leaves_nothing(client, flats, fields, status, named):
    assert named in answer(submit(client, flats, **fields), status)["detail"]
    assert runs_of(client, flats) == []
    refusal(client.get(f"/v1/models/{flats}"), 404, "model_not_found")
    answer(client.delete(f"/v1/datasets/{flats}?all=true"), 204)


def test_test_dataset_that_cannot_be_scored_is_refused(client, flats):
    renamed = upload(client, FLATS.read_bytes().replace(b"area", b"size"))
    assert "area" in answer(submit(client, flats, test_dataset=renamed), 422)["detail"]
    dotted = FLATS.read_bytes().replace(b"th,", b"th.,").replace(b"centre,", b"centre.,")
    response = submit(client, flats, target="district", test_dataset=upload(client, dotted))
    assert "label_map" in answer(response, 422)["detail"]
    assert runs_of(client, flats) == []

"""Two replicas and two workers, each with a home of its own, on PostgreSQL and S3."""

from contextlib import ExitStack

import pytest

from tests.calls import answer, predict, refusal, start_endless, submit, train, upload
from tests.faults.support import LONG, Worker, await_success, descendants, kill, trainers
from tests.servers import eventually, serving
from tests.service.access.support import ADMIN_KEY, bearer, make_key
from tests.stores import new_stores

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def stores():
    return new_stores()


@pytest.fixture(scope="module")
def replicas(tmp_path_factory, stores):
    with ExitStack() as stack:
        settings = stores | {"training": False, "admin_key": ADMIN_KEY}
        folders = [tmp_path_factory.mktemp("replica") for _ in range(2)]
        servers = [stack.enter_context(serving(folder, **settings)) for folder in folders]
        for server in servers:
            server.client.headers.update(bearer(ADMIN_KEY))
        yield [server.client for server in servers]
        for server in servers:
            assert [path.name for path in server.home.iterdir()] == ["scratch"]


@pytest.fixture(scope="module")
def workers(tmp_path_factory, stores):
    settings = stores | {"concurrent_runs": 1, "lease_seconds": 5, "checkpoint_seconds": 0.1}
    with ExitStack() as stack:
        pair = [Worker(tmp_path_factory.mktemp("worker"), **settings) for _ in range(2)]
        for worker in pair:
            stack.callback(worker.stop)
        eventually(lambda: all("waiting for runs" in worker.log for worker in pair))
        yield pair


def test_any_replica_answers_for_any_dataset_run_or_model(replicas, workers):
    one, other = replicas
    name = upload(one)
    url = submit(other, name).headers["location"]
    with one.stream("GET", f"{url}/events") as events:
        run = await_success(other, url)
        assert '"succeeded"' in events.read().decode()

    of_dataset = [f"/v1/datasets/{name}{end}" for end in ["", "/rows", "/distributions"]]
    of_run = [f"{url}{end}" for end in ["?wait=10", "/history", "/predictions"]]
    of_model = [f"/v1/models/{name}{end}" for end in ["", "/versions", "/importance", "/export"]]
    for path in of_dataset + of_run + of_model:
        assert one.get(path).raise_for_status().content == other.get(path).content, path
    assert predict(one, name) == predict(other, name)
    for verb in ["predict", "evaluate"]:
        asked = [c.post(f"/v1/models/{name}/{verb}", json={"dataset": name}) for c in replicas]
        assert answer(asked[0]) == answer(asked[1])

    answer(other.post(f"/v1/datasets/{name}/reread?name=again"), 201)
    continued = one.post(
        "/v1/runs?wait=100", json={"dataset": "again", "target": "rent", "continue_from": name}
    )
    assert answer(continued)["version"] == run["version"] + 1
    answer(other.delete(f"/v1/datasets/{name}?all=true"), 204)
    refusal(one.get(f"/v1/datasets/{name}/rows"), 404, "dataset_not_found")


def test_alias_move_and_deletion_are_followed(replicas, workers):
    one, other = replicas
    name = upload(one)
    for seed in (1, 2):
        train(other, name, seed=seed)
    for version in (1, 2, 1):
        answer(one.put(f"/v1/models/{name}/aliases/production", json={"version": version}))
        eventually(lambda version=version: predict(other, name)["version"] == version)
    answer(one.delete(f"/v1/models/{name}/aliases/production"), 204)
    answer(one.delete(f"/v1/models/{name}?all=true"), 204)
    eventually(lambda: other.post(f"/v1/models/{name}/predict", json={}).status_code == 404)


def test_new_and_revoked_key_are_followed(replicas):
    one, other = replicas
    made = make_key(one, "train")

    def status():
        return other.get("/v1/runs", headers=bearer(made["key"])).status_code

    eventually(lambda: status() == 200)
    answer(one.delete(f"/v1/keys/{made['id']}"), 204)
    eventually(lambda: status() == 401)


def test_cancel_reaches_the_worker_from_another_replica(replicas, workers):
    one, other = replicas
    url = start_endless(one, upload(one))
    answer(other.post(f"{url}/cancel"))
    assert answer(one.get(f"{url}?wait=100"))["state"] == "cancelled"
    eventually(lambda: not any(map(trainers, workers)))


def test_killed_workers_run_finishes_on_the_other_from_its_checkpoint(replicas, workers):
    one, other = replicas
    name = upload(one)
    undisturbed = train(one, name, **LONG)
    url = submit(one, name, **LONG).headers["location"]

    def epoch(attempts):
        run = answer(other.get(url))
        return (run["attempts"] == attempts and (run["progress"] or {}).get("epoch")) or 0

    eventually(lambda: epoch(1) > 100, 120)
    run_id = url.rpartition("/")[2]
    survivor, victim = sorted(workers, key=lambda worker: run_id in worker.log)
    kill(victim.process, *descendants(victim))
    assert eventually(lambda: epoch(2)) > 50, "it started over"

    resumed = await_success(other, url)
    assert (resumed["attempts"], resumed["version"]) == (2, 2)
    assert run_id in survivor.log
    assert resumed["metrics"] == undisturbed["metrics"]
    assert predict(one, f"{name}@2")["predictions"] == predict(other, f"{name}@1")["predictions"]

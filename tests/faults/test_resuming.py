"""Checkpoints, and runs that go on from them."""

import signal
from dataclasses import replace

import pytest

from fitserve.service.storage import Storage
from fitserve.service.workers.checkpoints import StoredCheckpoints
from fitserve.service.workers.reporter import Reporter
from tests.calls import answer, submit, train, upload
from tests.faults.support import (
    LONG,
    Worker,
    await_success,
    await_tidiness,
    descendants,
    is_gone,
    kill,
    trainers,
    write_lock,
)
from tests.servers import eventually, serving
from tests.stores import query, settings_of


@pytest.fixture
def storage(tmp_path):
    return replace(Storage.open(settings_of(tmp_path)), temporary="runs/a")


def attempt(storage, token, seconds=60):
    return StoredCheckpoints(storage, token, seconds, Reporter(lambda update: None, None))


def test_frozen_attempt_cannot_spoil_a_later_ones_checkpoint(storage):
    frozen = attempt(storage, 9)
    frozen.save("trial", b"first")
    frozen.save("trial/1", b"inner")
    later = attempt(storage, 10)
    assert (later.load("trial"), later.load("other")) == (b"first", None)
    later.save("trial", b"second")
    frozen.save("trial", b"stale")
    last = attempt(storage, 11)
    assert (last.load("trial"), last.load("trial/1")) == (b"second", b"inner")


@pytest.mark.parametrize("kept", [0, 3, -1])
def test_checkpoint_cut_short_by_a_power_cut_is_ignored(storage, kept):
    attempt(storage, 1).save("state", b"weights")
    [key] = [found["path"] for found in storage.objects.list().collect()]
    storage.objects.put(key, storage.objects.get(key).bytes().to_bytes()[:kept])
    assert attempt(storage, 2).load("state") is None


def test_checkpoint_is_due_by_the_setting(storage):
    assert not attempt(storage, 1, seconds=3600).due()
    assert attempt(storage, 1, seconds=0).due()


def weights_of(client, run):
    return client.get(f"/v1/models/{run['model']}@{run['version']}/export").content


def history_of(client, run):
    return answer(client.get(f"/v1/runs/{run['id']}/history"))["items"]


@pytest.mark.thorough
def test_run_killed_again_and_again_resumes_and_ends_with_the_same_weights(tmp_path):
    with serving(tmp_path, checkpoint_seconds=0.05) as server:
        client, flats = server.client, upload(server.client)
        undisturbed = submit(client, flats, **LONG).headers["location"]
        undisturbed = await_success(client, undisturbed)
        url = submit(client, flats, **LONG).headers["location"]

        def epoch_of(attempts):
            run = answer(client.get(url))
            assert run["finished_at"] is None, f"it ended before it could be killed: {run}"
            epoch = run["attempts"] == attempts and (run["progress"] or {}).get("epoch")
            return epoch or 0

        def has_checkpointed():
            return query(server.home, "SELECT min(fruitless_attempts) FROM runs WHERE serial = 2")

        eventually(lambda: epoch_of(1) > 100)
        for attempts in (1, 2, 3):  # one more than a run without progress survives
            eventually(lambda n=attempts: epoch_of(n) and has_checkpointed() == [(0,)])
            kill(*trainers(server))
            assert eventually(lambda n=attempts: epoch_of(n + 1)) > 50, "it started over"
        resumed = await_success(client, url)

        assert resumed["attempts"] == 4
        assert weights_of(client, resumed) == weights_of(client, undisturbed)
        assert history_of(client, resumed) == history_of(client, undisturbed)
        await_tidiness(server.home)


@pytest.mark.thorough
def test_frozen_worker_that_wakes_up_cannot_publish(tmp_path):
    settings = {"lease_seconds": 1, "checkpoint_seconds": 0.05}
    with serving(tmp_path, training=False, **settings) as server:
        client = server.client
        frozen, other = Worker(tmp_path, **settings), None
        try:
            url = submit(client, upload(client, name="flats"), **LONG).headers["location"]
            eventually(lambda: answer(client.get(f"{url}/history"))["items"])
            with write_lock(server.home):  # frozen inside a write, it would hold SQLite's lock
                frozen.process.send_signal(signal.SIGSTOP)
            family = trainers(frozen)  # which trains on, and writes checkpoints and files
            other = Worker(tmp_path, **settings)
            published = await_success(client, url)
            assert published["attempts"] == 2

            frozen.process.send_signal(signal.SIGCONT)
            eventually(lambda: "The attempt interrupted" in frozen.log)
            eventually(lambda: all(map(is_gone, family)))
            assert answer(client.get(url)) == published
            assert train(client, "flats")["version"] == 2
            await_tidiness(server.home)
        finally:
            for worker in filter(None, [frozen, other]):
                kill(*descendants(worker), worker.process)
                worker.stop()

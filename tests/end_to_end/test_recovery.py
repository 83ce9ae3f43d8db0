"""Servers that stop, die and share their stores."""

import signal

import psutil
import pytest

from tests.calls import answer, predict, start_endless, submit, train, upload
from tests.faults.support import descendants, is_gone, trainers
from tests.servers import FLATS, eventually, serving


def what_is_known(client, run):
    paths = ["datasets", f"runs/{run['id']}", f"models/{run['model']}"]
    return [answer(client.get(f"/v1/{path}")) for path in paths], predict(client, run["model"])


@pytest.mark.thorough
def test_killed_server_loses_nothing_and_its_runs_go_on(tmp_path, database_url):
    settings = {"database_url": database_url, "lease_seconds": 1, "concurrent_runs": 1}
    with serving(tmp_path, **settings) as server:
        client = server.client
        flats = upload(client)
        finished = train(client, flats)
        answer(client.put(f"/v1/models/{flats}/aliases/production", json={"version": 1}))
        known = what_is_known(client, finished)

        running = start_endless(client, flats)
        queued = submit(client, flats).headers["location"]
        family = descendants(server)
        server.process.kill()
        eventually(lambda: all(map(is_gone, family)))

    with serving(tmp_path, **settings) as server:
        client = server.client
        eventually(lambda: answer(client.get(running))["attempts"] == 2 and trainers(server))
        answer(client.post(f"{running}/cancel"))
        assert answer(client.get(f"{queued}?wait=100"))["version"] == 2
        assert answer(client.get(f"/v1/models/{flats}@latest"))["version"] == 2
        assert what_is_known(client, finished) == known
        eventually(lambda: not list(server.home.glob("scratch/*")))


def test_sigterm_finishes_requests_ends_streams_and_hands_runs_back(tmp_path):
    with serving(tmp_path) as server:
        url = start_endless(server.client, upload(server.client))
        family = descendants(server)

        def interrupted_upload():
            yield FLATS.read_bytes()[:1000]
            eventually(lambda: len(list(server.home.glob("scratch/*"))) == 2)  # beside the run's
            for process in [server.process, *family]:  # as systemd does
                process.send_signal(signal.SIGTERM)
            eventually(lambda: "Shutting down" in server.log)
            yield FLATS.read_bytes()[1000:]

        with server.client.stream("GET", f"{url}/events") as events:
            late = answer(server.client.post("/v1/datasets", content=interrupted_upload()), 201)
            events.read()
        assert server.process.wait(60) == 0
        assert "Traceback" not in server.log
        eventually(lambda: all(map(is_gone, family)))
    with serving(tmp_path, lease_seconds=3600) as server:
        eventually(lambda: trainers(server))
        assert answer(server.client.get(url))["attempts"] == 1
        assert answer(server.client.get(f"/v1/datasets/{late['id']}")) == late


def test_child_is_polite_is_replaced_when_killed_and_dies_on_cancel(tmp_path):
    (tmp_path / "random.py").write_text("raise SystemExit('a stray file was imported')")
    with serving(tmp_path) as server:
        url = start_endless(server.client, upload(server.client))
        [first] = trainers(server)
        assert first.nice() > psutil.Process(server.process.pid).nice()

        first.kill()
        [second] = eventually(lambda: [child for child in trainers(server) if child != first])
        assert answer(server.client.post(f"{url}/cancel"))["attempts"] == 2
        eventually(lambda: is_gone(second))


@pytest.mark.thorough
def test_second_server_follows_the_firsts_changes(tmp_path):
    with serving(tmp_path) as first, serving(tmp_path) as second:
        flats = upload(first.client)
        for number in (1, 2):
            url = submit(first.client, flats).headers["location"]
            assert answer(second.client.get(f"{url}?wait=100"))["version"] == number
            assert predict(second.client, flats)["version"] == number
        answer(first.client.put(f"/v1/models/{flats}/aliases/production", json={"version": 1}))
        eventually(lambda: predict(second.client, flats)["version"] == 1)

"""Servers that stop, die and share their stores."""

import signal

import psutil

from tests.calls import ENDLESS, answer, predict, start_endless, submit, train, upload
from tests.servers import eventually, serving


def descendants(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def trainers(server):
    """The children of the fork server."""
    return [process for process in descendants(server) if _parent(process) != server.process.pid]


def _parent(process):
    try:
        return process.ppid()
    except psutil.NoSuchProcess:
        return None


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def everything(client):
    return [answer(client.get(f"/v1/{kind}")) for kind in ["datasets", "runs", "models"]]


def test_restart_loses_nothing(tmp_path, database_url):
    with serving(tmp_path, database_url=database_url) as server:
        flats = upload(server.client)
        train(server.client, flats)
        answer(server.client.put(f"/v1/models/{flats}/aliases/production", json={"version": 1}))
        before = everything(server.client), predict(server.client, flats)
        server.process.kill()
    with serving(tmp_path, database_url=database_url) as server:
        assert (everything(server.client), predict(server.client, flats)) == before
        assert train(server.client, flats)["version"] == 2


def test_runs_of_a_killed_server_end_once_after_a_restart(tmp_path, database_url):
    settings = {"database_url": database_url, "lease_seconds": 2, "concurrent_runs": 1}
    with serving(tmp_path, **settings) as server:
        flats = upload(server.client)
        running = submit(server.client, flats, time_limit=2, **ENDLESS).headers["location"]
        queued = submit(server.client, flats).headers["location"]
        eventually(lambda: answer(server.client.get(f"{running}/history"))["items"])
        family = descendants(server)
        server.process.kill()
        eventually(lambda: all(map(is_gone, family)))
    with serving(tmp_path, **settings) as server:
        runs = [answer(server.client.get(f"{url}?wait=100")) for url in (running, queued)]
        assert [(run["state"], run["attempts"]) for run in runs] == [
            ("succeeded", 2),
            ("succeeded", 1),
        ]
        assert len(answer(server.client.get(f"/v1/models/{flats}/versions"))["items"]) == 2
        eventually(lambda: not list(server.home.glob("scratch/*")))


def test_sigterm_ends_streams_and_hands_runs_back(tmp_path):
    with serving(tmp_path) as server:
        url = start_endless(server.client, upload(server.client))
        family = descendants(server)
        with server.client.stream("GET", f"{url}/events") as events:
            for process in [server.process, *family]:  # as systemd does
                process.send_signal(signal.SIGTERM)
            events.read()
        assert server.process.wait(60) == 0
        assert "Traceback" not in server.log
        eventually(lambda: all(map(is_gone, family)))
    with serving(tmp_path, lease_seconds=3600) as server:
        eventually(lambda: trainers(server))
        assert answer(server.client.get(url))["attempts"] == 1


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


def test_second_server_follows_the_firsts_changes(tmp_path, database_url):
    with (
        serving(tmp_path, database_url=database_url) as first,
        serving(tmp_path, database_url=database_url) as second,
    ):
        flats = upload(first.client)
        for number in (1, 2):
            url = submit(first.client, flats).headers["location"]
            assert answer(second.client.get(f"{url}?wait=100"))["version"] == number
            assert predict(second.client, flats)["version"] == number
        answer(first.client.put(f"/v1/models/{flats}/aliases/production", json={"version": 1}))
        eventually(lambda: predict(second.client, flats)["version"] == 1)

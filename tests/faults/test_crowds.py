"""Many callers at once: the bounds that they meet, and the races that they run."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.calls import answer, predict, refusal, start_endless, submit, train, upload
from tests.faults.support import await_success, await_tidiness
from tests.servers import FLATS, eventually, serving
from tests.stores import query, stored_keys

TINY = b"area,rent\n" + b"".join(b"%d,%d.5\n" % (n, 3 * n) for n in range(30))


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    bounds = {"max_queued_runs": 2, "max_watchers": 2, "max_open_uploads": 2}
    folder = tmp_path_factory.mktemp("narrow")
    with serving(folder, concurrent_runs=1, max_silence_seconds=2, **bounds) as server:
        upload(server.client, name="flats")
        yield server


def at_once(function, count):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, range(count)))


def busy(response, code):
    assert int(response.headers["retry-after"]) > 0
    return refusal(response, 429, code)


def test_queue_takes_no_more_than_its_length(narrow):
    client = narrow.client
    running = start_endless(client, "flats")
    keys = [{"Idempotency-Key": f"queue-{n}"} for n in range(8)]
    responses = at_once(lambda n: submit(client, "flats", headers=keys[n]), 8)
    accepted = [n for n, response in enumerate(responses) if response.status_code == 202]
    assert len(accepted) == 2
    assert "FITSERVE_MAX_QUEUED_RUNS" in busy(submit(client, "flats"), "queue_full")
    answer(submit(client, "flats", headers=keys[accepted[0]]), 202)  # a repeat adds nothing
    answer(client.post(f"{running}/cancel"))
    for n in accepted:
        await_success(client, responses[n].headers["location"])
    train(client, "flats")


def test_waits_and_streams_are_bounded_and_given_back(narrow):
    client = narrow.client
    url = start_endless(client, "flats")
    with ExitStack() as streams:
        for _ in range(2):
            lines = streams.enter_context(client.stream("GET", f"{url}/events")).iter_lines()
            streams.callback(lines.close)
            next(lines)
        busy(client.get(f"{url}/events"), "too_many_watchers")
        busy(client.get(f"{url}?wait=1"), "too_many_watchers")
        answer(client.get(url))
        queued = answer(submit(client, "flats", wait=3600), 202)  # accepted, without the wait
    eventually(lambda: client.get(f"{url}?wait=0.01").status_code == 200)
    for run_url in [f"/v1/runs/{queued['id']}", url]:
        answer(client.post(f"{run_url}/cancel"))


def test_uploads_are_bounded_and_silent_ones_lose_their_place(narrow):
    address = narrow.client.base_url.host, narrow.client.base_url.port
    head = b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\na,b"
    with ExitStack() as stack:
        callers = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(3)]
        for caller in callers:
            caller.sendall(head)
        statuses = sorted(caller.recv(12) for caller in callers)
    assert statuses == [b"HTTP/1.1 408", b"HTTP/1.1 408", b"HTTP/1.1 429"]
    upload(narrow.client)


@pytest.mark.thorough
def test_hundred_clients_write_at_once_and_deleting_frees_the_space(tmp_path):
    with serving(tmp_path, training=False, processes=2) as server:
        client = server.client

        def write(n):
            name = upload(client, TINY)
            url = submit(client, name).headers["location"]
            refusal(client.delete(f"/v1/datasets/{name}?all=true"), 409, "dataset_in_use")
            answer(client.post(f"{url}/cancel"))
            answer(client.delete(f"/v1/datasets/{name}?all=true"), 204)

        at_once(write, 100)
        states = query(server.home, "SELECT state, count(*) FROM runs GROUP BY state")
        assert states == [("cancelled", 100)]
        assert query(server.home, "SELECT id FROM datasets") == []
        await_tidiness(server.home)


def test_dataset_deleted_while_it_is_used_is_either_kept_or_cleanly_gone(client):
    for _ in range(5):
        name = upload(client)
        calls = [
            lambda name=name: submit(client, name, wait=100),
            lambda name=name: client.post(f"/v1/datasets/{name}/reread?name=other-{name}"),
            lambda name=name: client.get(f"/v1/datasets/{name}/rows"),
            lambda name=name: client.delete(f"/v1/datasets/{name}?all=true"),
        ]
        run, reread, rows, deletion = at_once(lambda n, calls=calls: calls[n](), 4)
        assert reread.status_code in (201, 404)
        assert rows.status_code in (200, 404)
        if run.status_code == 404:
            answer(deletion, 204)
        else:
            assert answer(run)["state"] == "succeeded"
            assert deletion.status_code in (204, 409)


def test_two_runs_for_one_name_get_a_number_each_and_deleting_takes_their_files(server):
    client, name = server.client, upload(server.client, FLATS.read_bytes())
    runs = at_once(lambda seed: train(client, name, seed=seed), 2)
    assert sorted(run["version"] for run in runs) == [1, 2]
    assert predict(client, f"{name}@1")["predictions"] != predict(client, name)["predictions"]

    owned = f"SELECT folder FROM model_versions WHERE run_id IN {tuple(r['id'] for r in runs)}"
    folders = [folder for (folder,) in query(server.home, owned)]
    assert all(stored_keys(server.home, folder) for folder in folders)
    answer(client.delete(f"/v1/models/{name}@1"), 204)
    assert sum(bool(stored_keys(server.home, folder)) for folder in folders) == 1
    answer(client.delete(f"/v1/models/{name}?all=true"), 204)
    assert not any(stored_keys(server.home, folder) for folder in folders)

import asyncio
import math
import subprocess
from contextlib import suppress

import psutil

from fitserve.service.cli.relay import Relay, RelayedSignals
from fitserve.service.runs import signals
from tests.calls import ENDLESS, answer, predict, start_endless, submit, upload
from tests.servers import FITSERVE, environment, eventually, serving
from tests.service.access.support import (
    client_of_each_process,
    entries,
    measured,
    serving_processes,
)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_limit_on_concurrent_runs_holds_for_all_processes(locked):
    with client_of_each_process(locked) as clients:
        running = start_endless(clients[1], "flats")
        waiting = [submit(client, "flats", **ENDLESS).headers["location"] for client in clients]
        assert answer(clients[1].get(waiting[0], params={"wait": 1.5}))["state"] == "queued"
        for client in clients:
            assert measured(client, "fitserve_queue_depth") == 2
            assert measured(client, "fitserve_runs", state="running") == 1
        for url in [*waiting, running]:
            answer(clients[0].post(f"{url}/cancel"))


def test_wake_ups_cross_processes_without_polling(monkeypatch):
    monkeypatch.setattr(signals, "POLL_SECONDS", math.inf)

    async def exchange():
        trainer, sibling = map(RelayedSignals, Relay.between(2))
        sibling.work_queued.set()
        assert await asyncio.to_thread(trainer.work_queued.wait, 30)
        moments = sibling.moments("run_1", 3600)
        await anext(moments)
        trainer.announce("run_1")
        await asyncio.wait_for(anext(moments), 30)

    asyncio.run(exchange())


def test_dead_sibling_is_replaced_and_none_outlives_a_killed_parent(tmp_path, monkeypatch):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    with serving(tmp_path, processes=2, training=False) as server:
        [sibling] = eventually(lambda: serving_processes(server)[1:])
        sibling.kill()
        eventually(lambda: set(serving_processes(server)[1:]) - {sibling})
        assert list(temporary.glob("fitserve-metrics-*"))
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        eventually(lambda: all(map(is_gone, family)))
        assert not list(temporary.glob("fitserve-metrics-*"))


def test_worker_trains_for_servers_that_do_not_and_sigterm_ends_them_all(tmp_path):
    with serving(tmp_path, processes=2, training=False) as server:
        client = server.client
        queued = submit(client, upload(client), wait=1, model="remote")
        assert answer(queued, 202)["state"] == "queued"
        with subprocess.Popen([FITSERVE, "worker"], env=environment(home=server.home)) as worker:
            try:
                run = answer(client.get(queued.headers["location"], params={"wait": 100}))
                assert predict(client, "remote")["version"] == run["version"] == 1
                endless = start_endless(client, run["request"]["dataset"])
            finally:
                worker.terminate()
        assert worker.returncode == 0
        assert answer(client.get(endless))["state"] == "queued"

        eventually(lambda: serving_processes(server)[1:])
        family = psutil.Process(server.process.pid).children(recursive=True)
        with client.stream("GET", f"{endless}/events") as stream:
            server.process.terminate()
            assert b"queued" in stream.read()
        assert server.process.wait(60) == 0
        eventually(lambda: all(map(is_gone, family)))
        assert {entry["level"] for entry in entries(server)} == {"info"}

import asyncio
import math
import subprocess
from contextlib import ExitStack

import pytest

from fitserve.service.cli.relay import Relay, RelayedSignals
from fitserve.service.runs import signals
from tests.calls import ENDLESS, answer, predict, start_endless, submit, upload
from tests.faults.support import descendants, is_gone
from tests.servers import FITSERVE, environment, eventually, serving
from tests.service.access.support import (
    client_of_each_process,
    measured,
    serving_processes,
)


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


@pytest.fixture(scope="module")
def untraining(tmp_path_factory):
    """Two processes that do not train. The last test here kills them."""
    folder = tmp_path_factory.mktemp("untraining")
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("TMPDIR", str(folder))
        server = stack.enter_context(serving(folder, processes=2, training=False))
        patch.undo()
        yield server


def test_worker_trains_for_servers_that_do_not_and_hands_back_on_sigterm(untraining):
    client = untraining.client
    queued = submit(client, upload(client), wait=1, model="remote")
    assert answer(queued, 202)["state"] == "queued"
    with subprocess.Popen([FITSERVE, "worker"], env=environment(home=untraining.home)) as worker:
        try:
            run = answer(client.get(queued.headers["location"], params={"wait": 100}))
            assert predict(client, "remote")["version"] == run["version"] == 1
            endless = start_endless(client, run["request"]["dataset"])
        finally:
            worker.terminate()
    assert worker.returncode == 0
    run = answer(client.get(endless))
    assert (run["state"], run["attempts"]) == ("queued", 0)


def test_dead_sibling_is_replaced_and_none_outlives_a_killed_parent(untraining):
    server, temporary = untraining, untraining.home.parent
    [sibling] = eventually(lambda: serving_processes(server)[1:])
    sibling.kill()
    eventually(lambda: set(serving_processes(server)[1:]) - {sibling})
    assert list(temporary.rglob("fitserve-metrics-*"))
    family = descendants(server)
    server.process.kill()
    eventually(lambda: all(map(is_gone, family)))
    assert not list(temporary.rglob("fitserve-metrics-*"))

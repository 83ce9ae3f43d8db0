"""Which version answers while the registry changes, and the cache of loaded ones."""

import asyncio
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from fitserve.service.app import create_app
from fitserve.service.serving.cache import ModelCache
from tests.calls import FLAT, answer, predict, train, upload
from tests.servers import eventually, serving
from tests.stores import settings_of

TENSOR = {"name": "x", "datatype": "BYTES", "shape": [1, 5], "data": [*FLAT.values()]}


def by_own_endpoint(client, name):
    found = predict(client, name)
    return found["version"], found["predictions"][0]


def by_v2(client, name):
    found = answer(client.post(f"/v2/models/{name}/infer", json={"inputs": [TENSOR]}))
    return int(found["model_version"]), found["outputs"][0]["data"][0]


def test_publishing_and_moving_aliases_under_load_fails_nothing_and_mixes_nothing(tmp_path):
    with (
        serving(tmp_path) as first,
        serving(tmp_path, training=False, model_cache_bytes=1) as second,
    ):
        client, name = first.client, upload(first.client)
        train(client, name, seed=1)
        callers = [(s.client, ask) for s in (first, second) for ask in (by_own_endpoint, by_v2)] * 2
        seen, stop = [[] for _ in callers], threading.Event()

        def keep_asking(caller, answers):
            while not stop.wait(0.005):
                answers.append(caller[1](caller[0], name))

        def await_everyone(version):
            def have_followed():
                assert not any(load.done() and load.result() for load in loads)  # or raises
                return all(answers and answers[-1][0] == version for answers in seen)

            eventually(have_followed)

        with ThreadPoolExecutor(len(callers)) as pool:
            loads = [pool.submit(keep_asking, *own) for own in zip(callers, seen, strict=True)]
            try:
                await_everyone(1)
                for version in (2, 3):
                    train(client, name, seed=version)
                    await_everyone(version)
                for version in (1, 3, 2):
                    url = f"/v1/models/{name}/aliases/production"
                    answer(client.put(url, json={"version": version}))
                    assert predict(client, name)["version"] == version
                    await_everyone(version)
            finally:
                stop.set()
        for load in loads:
            load.result()
        truth = dict(by_own_endpoint(client, f"{name}@{version}") for version in (1, 2, 3))
    assert len({round(rent, 1) for rent in truth.values()}) == 3
    for answers in seen:
        assert [rent for _, rent in answers] == pytest.approx(
            [truth[v] for v, _ in answers], abs=0.02
        )


class Watched:
    """The real resolver, counting its loads and holding them back while the gate is shut."""

    def __init__(self, resolver):
        self.resolve, self._weights = resolver.resolve, resolver.weights
        self.loads, self.gate = Counter(), threading.Event()
        self.gate.set()

    def weights(self, key):
        self.loads[key.name] += 1
        assert self.gate.wait(60)
        return self._weights(key)


@pytest.fixture
def resolver(server, models):
    state = create_app(settings_of(server.home)).state
    yield Watched(state.resolver)
    state.engine.dispose()


def test_the_least_recently_used_model_leaves_when_the_bytes_pass_the_budget(
    client, models, resolver
):
    a, b, c = names = [models[model] for model in ("price", "label", "dear")]
    total = sum(len(client.get(f"/v1/models/{name}/export").content) for name in names)

    async def loads(budget):
        cache = ModelCache(resolver, budget)
        resolver.loads.clear()
        for name in (a, b, a, c, a, b):
            await cache.served(name)
        return resolver.loads

    assert asyncio.run(loads(total)) == {a: 1, b: 1, c: 1}
    assert asyncio.run(loads(total - 1)) == {a: 1, b: 2, c: 1}


def test_a_cold_load_holds_up_only_those_who_wait_for_it(models, resolver):
    async def scenario():
        cache = ModelCache(resolver, 2**30)
        warm = await cache.served(models["price"])
        resolver.gate.clear()
        quitter, *waiting = [asyncio.create_task(cache.served(models["label"])) for _ in range(60)]
        while not resolver.loads[models["label"]]:
            await asyncio.sleep(0.01)
        assert await cache.served(f"{models['price']}@latest") is warm
        assert not any(task.done() for task in waiting)
        quitter.cancel()
        resolver.gate.set()
        assert len(set(await asyncio.gather(*waiting))) == 1

    asyncio.run(scenario())
    assert resolver.loads[models["label"]] == 1

"""Small requests that arrive together share a prediction, and nothing else."""

import asyncio
import threading

import pytest
from numpy.testing import assert_allclose

from fitserve.models.core.errors import InvalidInputError
from fitserve.service.registry.resolver import VersionKey
from fitserve.service.serving.prediction import Served
from fitserve.service.serving.scheduling import LONG_SCORINGS, Question, Scoring, answer, in_thread
from fitserve.service.serving.schemas import Choices
from fitserve.service.settings import Limits


class Counting(Served):
    predictions = 0

    def predict(self, batch, choices):
        self.predictions += 1
        return super().predict(batch, choices)


@pytest.fixture
def load(client, models):
    def load(model):
        data = client.get(f"/v1/models/{models[model]}/export").content
        return Counting(VersionKey(model, 1), data)

    return load


def ask(*requests):
    """All in one turn of the event loop. Each is a model, cells and choices."""

    async def one(served, cells, choices):
        question = Question(cells, choices, lambda found: found)
        return await answer(served, lambda _: question, b"", Limits())

    async def together():
        return await asyncio.gather(*(one(*r) for r in requests), return_exceptions=True)

    return asyncio.run(together())


def test_each_gets_the_answer_and_the_warnings_that_it_would_alone(load):
    label, dear, odds = load("label"), load("dear"), Choices(probabilities=True)
    rows = [["1.10", 1, None], ["mine", 2, None, "B-7", None, "2024-01-01"], [], ["yours", 3, ""]]
    requests = [(served, cells, odds) for cells in rows for served in (label, dear)]
    requests += [(dear, rows[0], Choices(probabilities=True, threshold=t)) for t in (0, 1)]
    shared = ask(*requests)
    assert label.predictions == 1
    for request, found in zip(requests, shared, strict=True):
        (alone,) = ask(request)
        assert (found.values.tolist(), found.unseen) == (alone.values.tolist(), alone.unseen)
        assert_allclose(found.probabilities, alone.probabilities, atol=1e-4)
    assert shared[2].unseen == {"code": ["mine"]}


def test_a_bad_value_fails_only_its_own_request(load):
    served = load("numbers")
    good, bad = ask((served, [1, 90], Choices()), (served, [1, "x"], Choices()))
    assert served.model.answers(good) == ["high"]
    assert isinstance(bad, InvalidInputError)
    assert bad.message.startswith("rows[0] has 'x'")


def test_long_scorings_take_turns_and_hold_up_no_short_one():
    release = threading.Event()

    async def scenario():
        long = Scoring(lambda: release.wait(60), is_long=True)
        crowd = [asyncio.create_task(in_thread(None, long, Limits())) for _ in range(50)]
        assert await in_thread(None, Scoring(lambda: "done", is_long=False), Limits()) == "done"
        assert LONG_SCORINGS.borrowed_tokens == 4
        release.set()
        assert all(await asyncio.gather(*crowd))

    asyncio.run(scenario())

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.calls import answer, predict, refusal, submit, train, upload


@pytest.fixture
def model(client):
    """The name of a model with two versions, and of its dataset."""
    name = upload(client)
    for seed in range(2):
        train(client, name, seed=seed)
    return name


def version_of(client, reference):
    shown = answer(client.get(f"/v1/models/{reference}"))["version"]
    assert predict(client, reference)["version"] == shown
    return shown


def point(client, model, alias, **body):
    return client.put(f"/v1/models/{model}/aliases/{alias}", json=body)


def test_version_describes_itself_and_its_example_is_a_valid_request(client):
    run = train(client, upload(client), target="district")
    version = answer(client.get(f"/v1/models/{run['model']}"))
    assert (version["run"], version["metrics"]) == (run["id"], run["metrics"])
    assert version["classes"] == ["centre", "north", "south"]
    assert [column["name"] for column in version["inputs"]] == list(version["example"])
    answer(client.post(f"/v1/models/{run['model']}/predict", json={"rows": [version["example"]]}))


def test_bare_name_is_the_latest_until_production_exists(client, model):
    assert version_of(client, model) == 2
    assert answer(point(client, model, "production", version=1))["aliases"] == ["production"]
    train(client, model)
    selectors = ["", "@production", "@2", "@latest"]
    assert [version_of(client, model + selector) for selector in selectors] == [1, 1, 2, 3]
    listed = answer(client.get("/v1/models?limit=1000"))["items"]
    assert [entry["version"] for entry in listed if entry["name"] == model] == [1]

    answer(client.delete(f"/v1/models/{model}/aliases/production"), 204)
    assert version_of(client, model) == 3


def test_every_change_is_seen_at_once_while_others_predict(client, model):
    def change():
        for number in range(3, 8):
            assert train(client, model)["version"] == version_of(client, model) == number
            answer(point(client, model, "staging", version=number - 1))
            assert version_of(client, f"{model}@staging") == number - 1

    with ThreadPoolExecutor() as pool:
        changing = pool.submit(change)
        while not changing.done():
            predict(client, model)
    changing.result()


def test_alias_moves_only_from_the_expected_version(client, model):
    refusal(point(client, model, "live", version=1, expected_version=2), 409, "alias_moved")
    answer(point(client, model, "live", version=1, expected_version=0))
    refusal(point(client, model, "live", version=2, expected_version=0), 409, "alias_moved")
    answer(point(client, model, "live", version=2, expected_version=1))
    refusal(point(client, model, "live", version=3), 404, "version_not_found")
    for reserved in ["latest", "7"]:
        refusal(point(client, model, reserved, version=1), 422, "invalid_request")
    assert version_of(client, f"{model}@live") == 2


def test_numbers_are_never_reused(client, model):
    assert version_of(client, f"{model}@2") == 2
    answer(client.delete(f"/v1/models/{model}@2"), 204)
    refusal(
        client.post(f"/v1/models/{model}@2/predict", json={"rows": []}), 404, "version_not_found"
    )
    train(client, model)
    versions = answer(client.get(f"/v1/models/{model}/versions"))["items"]
    assert [entry["version"] for entry in versions] == [3, 1]

    answer(client.delete(f"/v1/models/{model}?all=true"), 204)
    refusal(client.get(f"/v1/models/{model}/versions"), 404, "model_not_found")
    assert train(client, model, target="area")["version"] == 4


def test_deleting_needs_an_exact_wish(client, model):
    answer(point(client, model, "live", version=1))
    for vague in ["", "@latest", "@live?all=true"]:
        refusal(client.delete(f"/v1/models/{model}{vague}"), 422, "ambiguous_delete")
    assert "'live'" in refusal(client.delete(f"/v1/models/{model}@1"), 409, "version_in_use")

    answer(client.delete(f"/v1/models/{model}?all=true"), 204)
    train(client, model)
    refusal(client.get(f"/v1/models/{model}@live"), 404, "version_not_found")


def test_name_keeps_its_target_and_task(client):
    name = upload(client)
    train(client, name, target="rooms", task="regression")
    assert train(client, name, target="rooms")["request"]["task"] == "regression"
    refusal(submit(client, name, target="rooms", task="classification"), 409, "model_conflict")
    assert "'rooms'" in refusal(submit(client, name, target="rent"), 409, "model_conflict")


def test_odd_references_are_refused(client, model):
    for malformed in ["a%00", "a@", "@1", "a@1@2", "a@%00"]:
        refusal(client.get(f"/v1/models/{malformed}"), 422, "invalid_reference")
    for absent in ["0", "01", "9" * 30, "²"]:
        refusal(client.get(f"/v1/models/{model}@{absent}"), 404, "version_not_found")


def test_names_need_not_be_english(client):
    train(client, upload(client, name="家賃-2024.v1"))
    assert version_of(client, "家賃-2024.v1@1") == 1

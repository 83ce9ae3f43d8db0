"""Real tables as they are, with nothing in the request but the data, the target and the type."""

import pytest

from tests.calls import answer, upload

FAMILIES = ["bpnn", "fnnrw"]


def train_with_defaults(client, dataset, target, family):
    request = {"dataset": dataset, "target": target, "spec": {"type": family}}
    run = answer(client.post("/v1/runs?wait=900", json=request, timeout=1000))
    assert run["state"] == "succeeded", run["error"]
    return run


def predictions_for(client, model, file):
    return answer(client.post(f"/v1/models/{model}/predict", content=file))["predictions"]


@pytest.mark.parametrize(("family", "least"), [("bpnn", 0.97), ("fnnrw", 0.95)])
def test_letters_that_the_service_never_saw(client, data_folder, family, least):
    header, *rows = (data_folder / "letter.csv").read_text().splitlines()
    letters = upload(client, "\n".join([header, *rows[:16_000]]))
    train_with_defaults(client, letters, "class", family)

    unlabelled, actual = zip(*(row.rsplit(",", 1) for row in [header, *rows[16_000:]]), strict=True)
    predicted = predictions_for(client, letters, "\n".join(unlabelled))
    assert sum(p == a for p, a in zip(predicted, actual[1:], strict=True)) / 4_000 >= least


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("file", "target", "metric", "least"),
    [("bank-full.csv", "y", "roc_auc", 0.88), ("housing.csv", "median_house_value", "r2", 0.7)],
)
def test_untidy_table_trains_and_predicts(client, data_folder, family, file, target, metric, least):
    content = (data_folder / file).read_bytes()
    run = train_with_defaults(client, upload(client, content), target, family)
    assert run["metrics"]["validation"][metric] >= least
    assert len(predictions_for(client, run["model"], content)) == run["rows_used"]

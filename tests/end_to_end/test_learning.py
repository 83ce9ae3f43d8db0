"""What training makes of particular tables, over HTTP."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import numpy as np
import pytest

from tests.calls import answer, refusal, submit, train, upload
from tests.models.support import XOR_SPEC


def codes(run):
    return {warning["code"]: warning["message"] for warning in run["warnings"]}


@pytest.mark.thorough
def test_the_xor_demonstration_works_for_nearly_every_seed(client):
    xor = upload(client, "a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n")
    request = {"target": "y", "task": "regression", "validation": "none"}

    def summed_error(seed):
        run = train(client, xor, **request, spec=XOR_SPEC | {"epochs": 1000}, seed=seed)
        return 4 * run["metrics"]["train"]["rmse"] ** 2 / 2

    with ThreadPoolExecutor(2) as pool:
        assert sum(error < 1e-3 for error in pool.map(summed_error, range(100))) >= 95


def test_a_diverged_run_fails_and_publishes_nothing(client):
    flats = upload(client)
    spec = {"type": "bpnn", "optimizer": "sgd", "learning_rate": 100}
    run = answer(submit(client, flats, wait=100, spec=spec))
    assert (run["state"], run["error"]["code"]) == ("failed", "diverged")
    assert client.get(f"/v1/models/{flats}").status_code == 404


def test_the_history_has_the_residual_of_each_round(client):
    spec = {"type": "fnnrw", "hidden_units": 30, "solver": "iterative", "subsets": 4}
    run = train(client, upload(client), spec=spec)
    points = answer(client.get(f"/v1/runs/{run['id']}/history"))["items"]
    assert run["fit"]["converged"]
    assert [point["round"] for point in points] == list(range(1, run["fit"]["rounds"] + 1))
    assert points[-1]["residual"] < 1e-7 < points[0]["residual"]


@pytest.mark.parametrize("family", ["bpnn", "fnnrw"])
def test_dates_bring_their_weekday_and_season(client, family):
    days = [
        date(2019, 1, 1) + timedelta(n) for n in np.random.default_rng(0).permutation(1200).tolist()
    ]
    lines = [f"{day},{50 * (day.weekday() > 4) + 30 * (5 < day.month < 9)}" for day in days]
    sales = upload(client, "\n".join(["day,sold", *lines]))
    run = train(client, sales, target="sold", task="regression", spec={"type": family})
    assert run["metrics"]["validation"]["r2"] > 0.9
    rows = {"rows": [{"day": "2022-07-16"}, {"day": "2022-11-16"}]}  # a Saturday, a Wednesday
    predictions = answer(client.post(f"/v1/models/{sales}/predict", json=rows))["predictions"]
    assert predictions == pytest.approx([80, 0], abs=15)


def test_bike_hires_give_their_total_away_and_trend(client, data_folder):
    found = codes(
        train(client, upload(client, (data_folder / "hour.csv").read_bytes()), target="cnt")
    )
    assert "from 'casual', 'registered'." in found["target_leak"]
    assert "'instant'" in found["identifier_column"]
    assert "target_trends_with_order" in found


def test_housing_earns_no_warning(client, data_folder):
    housing = upload(client, (data_folder / "housing.csv").read_bytes())
    assert codes(train(client, housing, target="median_house_value")) == {}


def test_titanic_loses_its_identifiers_and_names(client, data_folder):
    run = train(
        client, upload(client, (data_folder / "titanic.csv").read_bytes()), target="Survived"
    )
    assert run["request"]["features"] == [
        "Pclass",
        "Sex",
        "Age",
        "SibSp",
        "Parch",
        "Fare",
        "Embarked",
    ]


def test_adult_test_needs_the_label_map_that_the_refusal_suggests(client, data_folder):
    adult, test = (
        upload(client, (data_folder / f"adult.{e}").read_bytes()) for e in ("data", "test")
    )
    request = {"target": "column_15", "test_dataset": test}
    detail = refusal(submit(client, adult, **request), 422, "unknown_labels")
    assert '"label_map": {"<=50K.": "<=50K", ">50K.": ">50K"}' in detail
    run = train(client, adult, **request, label_map={"<=50K.": "<=50K", ">50K.": ">50K"})
    assert run["metrics"]["test"]["row_count"] == 16_281
    assert run["metrics"]["test"]["accuracy"] > 0.8


def test_the_example_row_is_a_valid_request_even_for_open_ended_dates(client):
    lines = [
        f"{'2020-01-02' if n % 3 == 0 else '9999-12-31 23:59:59.999999'},{n}.5" for n in range(30)
    ]
    contracts = upload(client, "\n".join(["ends,rent", *lines]))
    train(client, contracts)
    example = answer(client.get(f"/v1/models/{contracts}"))["example"]
    answer(client.post(f"/v1/models/{contracts}/predict", json={"rows": [example]}))

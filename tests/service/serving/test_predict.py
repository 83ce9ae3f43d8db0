import gzip
import io
import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from tests.calls import FLAT, answer, predict, refusal, train, upload
from tests.servers import serving
from tests.service.datasets.files import parquet, workbook

# The code decides the price, and would be lost if 1.10 were read as a number.
PRICES = {"1.10": 10, "1.1": 50, "B-7": 90}
LABELS = {"1.10": "=low", "1.1": "-5", "B-7": "high"}
ROWS = [
    {"id": 1, "code": "1.10", "mass": 1.234, "day": "2024-04-03"},
    {"id": 2, "code": "1.1", "mass": None, "day": "2024-06-05"},
]
FRAME = pl.DataFrame(ROWS)
AS_TRAINED = "code;mass;day\n1.10;1,234;03/04/2024\n1.1;;05/06/2024\n"


def parcels():
    rng, lines = random.Random(0), ["code;mass;day;price;weight;label;dear"]
    for _ in range(400):
        code, mass, month = rng.choice(list(PRICES)), rng.uniform(0, 5), rng.randrange(1, 13)
        price, day = PRICES[code] + mass + month / 4, f"{rng.randrange(1, 29)}/{month}/2024"
        numbers = [f"{number:.2f}".replace(".", ",") for number in (mass, price, 2 * mass)]
        lines.append(
            ";".join([code, numbers[0], day, *numbers[1:], LABELS[code], str(code != "1.10")])
        )
    return "\n".join(lines)


@pytest.fixture(scope="module")
def call(client):
    """Posts to the model of the given target."""
    name, features = upload(client, parcels()), ["code", "mass", "day"]
    targets = {"price": "price", "label": "label", "dear": "dear", "both": ["price", "weight"]}
    for model, target in targets.items():
        train(client, name, model=f"{name}-{model}", target=target, features=features)
    return lambda model, **request: client.post(f"/v1/models/{name}-{model}/predict", **request)


REQUESTS = {
    "lists": {"json": {"columns": FRAME.columns[::-1], "rows": [r[::-1] for r in FRAME.rows()]}},
    "strings": {"json": {"rows": [ROWS[0] | {"mass": "1,234", "day": "3/4/2024"}, ROWS[1]]}},
    "json with no content type": {"content": json.dumps({"rows": ROWS})},
    "json with NaN": {"content": json.dumps({"rows": [ROWS[0], ROWS[1] | {"mass": np.nan}]})},
    "csv as in training": {"content": AS_TRAINED},
    "csv in a form": {"files": {"file": ("rows.csv", "Parcels\n\n" + AS_TRAINED.upper())}},
    "csv with points": {"content": FRAME.write_csv(float_precision=4)},
    "csv from another program": {"content": FRAME.write_csv(), "params": "decimal=."},
    "gzip": {"content": gzip.compress(AS_TRAINED.encode("utf-16"))},
    "json lines": {"content": FRAME.write_ndjson()},
    "json array": {"json": ROWS},
    "parquet": {"content": parquet(FRAME.with_columns(pl.col("day").str.to_date()))},
    "xlsx": {"content": workbook(rows=[FRAME.columns, *FRAME.rows()])},
}


@pytest.fixture(scope="module")
def prices(call):
    found = answer(call("price", json={"rows": ROWS}))
    assert (found["version"], found["warnings"]) == (1, [])
    assert found["predictions"] == pytest.approx([12, 54], abs=8)
    return pytest.approx(found["predictions"], abs=3e-3)


@pytest.mark.parametrize("form", REQUESTS)
def test_a_row_has_one_answer_in_every_form(call, prices, form):
    assert answer(call("price", **REQUESTS[form]))["predictions"] == prices


def test_a_stored_dataset_is_read_by_the_models_columns(server, call, prices):
    dataset = answer(server.client.post("/v1/datasets?decimal=.", content=FRAME.write_csv()), 201)
    assert dataset["columns"][1]["type"] == "number"
    found = answer(call("price", json={"dataset": dataset["id"]}, params={"keep": "ID"}))
    assert (found["predictions"], found["kept"]) == (prices, {"ID": [1, 2]})
    assert not list(server.home.rglob(f"{dataset['id']}/reading*/*"))


def test_a_datasets_own_rows_are_a_valid_request(client, call):
    name = upload(client, parcels())
    rows = answer(client.get(f"/v1/datasets/{name}/rows?limit=400"))
    stored = answer(call("price", json={"dataset": name}))["predictions"]
    assert answer(call("price", json=rows))["predictions"] == pytest.approx(stored, abs=3e-3)


def test_a_long_file_keeps_its_order(call, prices):
    header, _, body = AS_TRAINED.partition("\n")
    found = answer(call("price", content=f"{header}\n{body * 60_000}"))["predictions"]
    assert len(found) == 120_000
    assert found[-2:] == prices


def test_labels_keep_their_type_and_probabilities_follow_the_classes(call):
    found = answer(call("dear", json={"rows": ROWS}, params={"probabilities": True}))
    assert json.dumps([found["classes"], found["predictions"]]) == "[[false, true], [false, true]]"
    assert np.argmax(found["probabilities"], axis=1).tolist() == [0, 1]
    always = answer(call("dear", json={"rows": ROWS}, params={"threshold": 0}))
    assert always["predictions"] == [False, False]  # the rarer class is the positive one


def test_several_targets_give_an_object_a_row(call):
    assert list(answer(call("both", json={"rows": ROWS}))["predictions"][0]) == ["price", "weight"]
    table = call("both", json={"rows": ROWS}, headers={"Accept": "text/csv"}).text
    assert table.startswith("prediction_price,prediction_weight\n")


def test_csv_answers_hold_no_formulas_and_parquet_answers_are_exact(call):
    rows = [ROWS[0] | {"@note": "=1+1"}, ROWS[1] | {"@note": "007"}]
    request = {"json": {"rows": rows}, "params": {"keep": ["id", "@note"]}}
    response = call("label", headers={"Accept": "application/json;q=0.5, text/csv"}, **request)
    assert response.text == "id,'@note,prediction\n1,'=1+1,'=low\n2,007,-5\n"
    assert response.headers["Fitserve-Version"] == "1"
    request["params"]["probabilities"] = True
    response = call("label", headers={"Accept": "application/vnd.apache.parquet"}, **request)
    frame = pl.read_parquet(io.BytesIO(response.content))
    assert frame.row(0)[:3] == (1, "=1+1", "=low")
    assert frame.columns[3:] == ["probability_-5", "probability_=low", "probability_high"]


def test_kept_cells_of_a_file_are_unchanged(call):
    found = answer(
        call("price", content=FRAME.write_csv(float_precision=4), params={"keep": ["id", "code"]})
    )
    assert found["kept"] == {"id": [1, 2], "code": ["1.10", "1.1"]}


@pytest.mark.parametrize("accept", ["application/json", "text/csv"])
def test_an_unseen_category_is_answered_with_a_warning(call, accept):
    response = call("price", content=AS_TRAINED.replace("1.10", "北"), headers={"Accept": accept})
    header = response.headers.get("Fitserve-Warnings")
    (warning,) = json.loads(header) if header else answer(response)["warnings"]
    assert (warning["code"], "北" in warning["message"]) == ("unseen_category", True)


def test_no_rows_get_no_predictions(call):
    assert answer(call("label", json={"rows": []}))["predictions"] == []


@pytest.mark.parametrize(
    ("request_", "code", "named"),
    [
        ({"json": {"rows": [{"code": "1.1", "day": None}]}}, "missing_column", "'mass'"),
        ({"content": "code,day\n1.1,\n"}, "missing_column", "'mass'"),
        ({"json": {"rows": [ROWS[0] | {"mass": True}]}}, "invalid_value", "rows[0]"),
        ({"content": AS_TRAINED + "1.1;heavy;\n"}, "invalid_value", "Line 4 has 'heavy'"),
        ({"content": AS_TRAINED + "1.1;1e39;\n"}, "invalid_value", "Line 4"),
        ({"content": AS_TRAINED + "1.1;1;12/31/2024\n"}, "invalid_value", "%d/%m/%Y"),
        ({"json": {"rows": ROWS, "row": 1}}, "invalid_request", "`row`"),
        ({"json": {"rows": ROWS, "dataset": "x"}}, "invalid_request", "either"),
        ({"json": {"rows": 5}}, "invalid_request", "list"),
        ({"content": '{"rows": [{"a": }]}'}, "invalid_json", "line 1"),
        ({"content": "{'rows': []}"}, "invalid_json", "The JSON"),
        ({"json": {"row": ROWS[0]}}, "missing_column", "The JSON"),
        ({"content": FRAME.write_csv()}, "ambiguous_decimal", "`decimal`"),
        ({"content": ""}, "no_rows", "empty"),
        ({"json": {"rows": ROWS}, "params": "probability=1"}, "invalid_request", "probability"),
        ({"json": {"rows": ROWS}, "params": "probabilities=1"}, "probabilities_need_classes", ""),
        ({"json": {"rows": ROWS}, "params": "decimal=."}, "override_needs_file", "decimal"),
        ({"json": {"rows": ROWS}, "params": "keep=nope"}, "missing_column", "'nope'"),
        ({"json": {"rows": [ROWS[0] | {"id": [1]}]}, "params": "keep=id"}, "invalid_value", "'id'"),
    ],
)
def test_refusals_name_the_cause(call, request_, code, named):
    assert named in refusal(call("price", **request_), 422, code)


def test_a_model_of_a_file_without_a_header_takes_such_files(client):
    name = upload(
        client, "".join(f"{n % 7},{'ab'[n % 2]},{n % 7 + n % 2 * 0.5}\n" for n in range(90))
    )
    train(client, name, target="column_3")
    url, row = f"/v1/models/{name}/predict", {"column_1": 3, "column_2": "b"}
    expected = answer(client.post(url, json={"rows": [row]}))
    assert answer(client.post(url, content="3,b")) == expected
    assert answer(client.post(url, content="3,b,3.5,,")) == expected
    assert "4 columns" in refusal(client.post(url, content="9,3,b,3.5"), 422, "wrong_column_count")


def test_a_file_without_a_header_may_leave_out_a_target_that_came_first(client):
    name = upload(client, "".join(f"{n % 7 * 1.5},{n % 7},{n % 3},x\n" for n in range(90)))
    train(client, name, target="column_1")
    url = f"/v1/models/{name}/predict"
    expected = answer(client.post(url, content="4.5,3,1,x"))
    assert answer(client.post(url, content="3,1,x")) == expected
    assert answer(client.post(url, json={"dataset": upload(client, "3,1,x\n")})) == expected


def test_a_long_whole_number_is_kept_exactly_beside_a_fraction(call):
    rows = [ROWS[0] | {"id": 2**53 + 1}, ROWS[1] | {"id": 0.5}]
    found = call("price", json={"rows": rows}, params="keep=id", headers={"Accept": "text/csv"})
    assert f"\n{2**53 + 1}," in found.text


def test_models_that_take_turns_in_a_tiny_cache_keep_their_own_answers(tmp_path):
    with serving(tmp_path, model_cache_bytes=1, max_predict_bytes=10_000) as server:
        client, name = server.client, upload(server.client)
        for seed in (1, 2):
            train(client, name, seed=seed)
        references = [f"{name}@1", f"{name}@2"]
        alone = [predict(client, reference) for reference in references]
        assert alone[0]["predictions"] != alone[1]["predictions"]
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(lambda r: predict(client, r), references * 20)) == alone * 20
        large = client.post(f"/v1/models/{name}/predict", json={"rows": [FLAT] * 200})
        refusal(large, 413, "body_too_large")

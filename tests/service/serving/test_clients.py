"""Other people's clients, against a real server. Each must get the answers of `predict`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.calls import FLAT, QUICK, answer, predict
from tests.servers import FLATS
from tests.service.serving.parcels import ROWS

MATRIX = [[row % 5, row] for row in range(100)]  # exact in every datatype


@pytest.fixture(scope="module")
def own(call):
    found = {m: answer(call(m, json={"rows": ROWS})) for m in ("price", "label", "dear", "both")}
    numbers = {"columns": ["mass", "price"], "rows": MATRIX}
    return found | {"numbers": answer(call("numbers", json=numbers, params="probabilities=1"))}


def test_tritonclient(run_client, models, own, call):
    found = run_client("with_triton.py", {"models": models, "rows": ROWS, "matrix": MATRIX})
    assert (found["health"], found["ready"]) == ([True, True], [True, True, False])
    assert found["server"]["extensions"] == ["binary_tensor_data"]
    metadata = found["metadata"]
    assert [list(tensor.values()) for tensor in metadata["inputs"] + metadata["outputs"]] == [
        ["code", "BYTES", [-1]],
        ["mass", "FP64", [-1]],
        ["day", "BYTES", [-1]],
        ["prediction", "BYTES", [-1]],
        ["probabilities", "FP64", [-1, 3]],
    ]
    assert_allclose(found["price"], [own["price"]["predictions"]] * 2, atol=3e-3)
    assert found["label"] == own["label"]["predictions"]
    assert repr(found["dear"]) == "[False, True]"
    assert_allclose(found["both"], [[*r.values()] for r in own["both"]["predictions"]], atol=3e-3)
    assert_allclose(found["numbers"], [own["numbers"]["probabilities"]] * 8, atol=1e-4)
    head = found["head"]
    assert (head["model_name"], head["model_version"], head["id"]) == (models["numbers"], "1", "7")
    assert found["absent column"][0] == "422"
    assert found["absent column"][1].startswith("`inputs` lacks the column 'day'")
    assert found["absent model"][1].startswith("There is no model 'nobody'")
    intervals = answer(call("price", json={"rows": ROWS}, params="interval=0.8"))["intervals"]
    assert_allclose(found["intervals"], intervals, atol=3e-3)


def test_kserve(run_client, models, own):
    found = run_client("with_kserve.py", {"models": models, "rows": ROWS, "matrix": MATRIX})
    assert (found["health"], found["ready"]) == ([True, True], [True, False])
    prices = pytest.approx(own["price"]["predictions"], abs=3e-3)
    assert found["price"] == {"version": "1", "prediction": prices}
    numbers = found["numbers"]
    assert numbers["prediction"] == own["numbers"]["predictions"]
    assert_allclose(numbers["probabilities"], np.ravel(own["numbers"]["probabilities"]), atol=1e-4)
    assert found["absent column"].startswith("`inputs` lacks the column 'day'")


def test_a_generated_client_has_every_call_and_does_the_main_job(run_client, client):
    given = {"file": str(FLATS), "name": "generated", "run": QUICK | {"target": "rent"}}
    found = run_client("with_generated.py", given | {"rows": [FLAT]})
    paths = answer(client.get("/openapi.json"))["paths"].values()
    assert sorted(found["calls"]) == sorted(o["operationId"] for p in paths for o in p.values())
    assert found["answer"] == predict(client, "generated")

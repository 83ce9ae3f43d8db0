"""The API calls that many tests begin with."""

import secrets

from tests.servers import FLATS, eventually

FLAT = {"district": "centre", "area": 62, "rooms": 2, "year_built": 1995, "balcony": "yes"}
QUICK = {"spec": {"type": "fnnrw", "hidden_units": 30}, "validation": {"fraction": 0.2}}
ENDLESS = {
    "spec": {"type": "bpnn", "preset": "textbook", "epochs": 1_000_000, "batch_size": 8},
    "validation": "none",
}


def answer(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refusal(response, status, code):
    """The detail of a problem that has this status and code."""
    problem = answer(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert (problem["status"], problem["code"]) == (status, code), problem
    return problem["detail"]


def upload(client, content=None, name=None):
    """Upload a table, by default the flats, under a name of its own. Returns the name."""
    name = name or f"table-{secrets.token_hex(4)}"
    content = content or FLATS.read_bytes()
    answer(client.post("/v1/datasets", params={"name": name}, content=content), 201)
    return name


def submit(client, dataset, wait=0, headers=None, **fields):
    request = {"dataset": dataset, "target": "rent"} | QUICK | fields
    return client.post("/v1/runs", params={"wait": wait}, json=request, headers=headers)


def train(client, dataset, **fields):
    run = answer(submit(client, dataset, wait=100, **fields))
    assert run["state"] == "succeeded", run["error"]
    return run


def start_endless(client, dataset):
    """Returns the URL of a run that is training and will not end by itself."""
    url = submit(client, dataset, **ENDLESS).headers["location"]
    eventually(lambda: answer(client.get(f"{url}/history"))["items"])
    return url


def predict(client, model):
    return answer(client.post(f"/v1/models/{model}/predict", json={"rows": [FLAT]}))

import json

from prometheus_client.parser import text_string_to_metric_families

from tests.calls import answer

ADMIN_KEY = "a-key-of-enough-length"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def make_key(client, role, **fields):
    return answer(client.post("/v1/keys", json={"role": role, **fields}), 201)


def entries(server):
    """The log, every whole line of which must be JSON."""
    return [json.loads(line) for line in server.log.split("\n")[:-1]]


def measured(client, name, **labels):
    """The sum of a metric's samples that have these labels."""
    response = client.get("/metrics")
    assert response.status_code == 200, response.text
    families = text_string_to_metric_families(response.text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

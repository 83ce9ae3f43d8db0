"""What a person sees at /docs."""

import re

import pytest

from tests.calls import answer, train, upload
from tests.servers import FLATS, serving
from tests.service.access.support import ADMIN_KEY, bearer, make_key


@pytest.fixture(scope="module")
def document(client):
    return answer(client.get("/openapi.json"))


def operations(document):
    for path, by_method in document["paths"].items():
        for method, operation in by_method.items():
            yield method, path, operation


def objects_in(value):
    if isinstance(value, dict):
        value = {key: inner for key, inner in value.items() if key != "itemSchema"}  # SSE's frame
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from objects_in(inner)


def examples_of(described):
    return [example["value"] for example in described.get("examples", {}).values()]


def bodies_of(operation):
    """What Swagger UI sends for each example, as arguments for httpx."""
    content = operation.get("requestBody", {}).get("content", {})
    if "application/json" in content:
        assert examples_of(content["application/json"]), "Swagger UI would make one up"
    for media_type, described in content.items():
        if media_type == "multipart/form-data":
            yield {"files": {"file": (FLATS.name, FLATS.read_bytes())}}
        for value in examples_of(described):
            kind = "json" if media_type == "application/json" else "content"
            yield {kind: value, "headers": {"Content-Type": media_type}}
    if not content:
        yield {}


def prefilled(operation, place):
    """The values that Swagger UI fills in for the parameters in the path or the query."""
    return {
        parameter["name"]: value
        for parameter in operation.get("parameters", [])
        for value in examples_of(parameter)[:1] or [parameter["schema"].get("default")]
        if parameter["in"] == place and value is not None
    }


def test_every_call_parameter_and_field_is_described(document):
    bare = [
        f"{method} {path}" for method, path, o in operations(document) if "description" not in o
    ]
    schemas = document["components"]["schemas"]
    described = {
        f"#/components/schemas/{name}" for name in schemas if "description" in schemas[name]
    }
    for part in objects_in(document):
        parameters = part.get("parameters", []) if "operationId" in part else []
        fields = part.get("properties", {}) | {p["name"]: p for p in parameters}
        bare += [
            f"{part.get('title') or part.get('operationId')}.{name}"
            for name, field in fields.items()
            if not field.get("description") and field.get("$ref") not in described
        ]
    assert bare == []


def test_every_reference_resolves(document):
    known = {f"#/components/schemas/{name}" for name in document["components"]["schemas"]}
    assert {part["$ref"] for part in objects_in(document) if "$ref" in part} <= known


def test_every_example_works_as_it_stands(tmp_path, document):
    # In the document's order, with what deletes last and the dataset last of all.
    steps = sorted(
        operations(document),
        key=lambda o: (o[0] == "delete", "datasets" in o[1] and o[0] == "delete"),
    )
    with serving(tmp_path, admin_key=ADMIN_KEY) as server:
        client = server.client
        client.headers.update(bearer(ADMIN_KEY))
        key_id = make_key(client, "predict")["id"]
        run_id = train(client, upload(client), model="spare")["id"]
        for method, path, operation in steps:
            url = path.format(run_id=run_id, key_id=key_id, **prefilled(operation, "path"))
            for body in bodies_of(operation):
                if path.endswith("/import"):
                    exported = client.get("/v1/models/flats/export").content
                    body = {"files": {"file": ("flats.safetensors", exported)}}
                response = client.request(method, url, params=prefilled(operation, "query"), **body)
                if path.endswith("/cancel"):
                    assert response.status_code == 409  # the run has ended
                    continue
                assert str(response.status_code) in operation["responses"], (url, response.text)
                if "location" in response.headers:
                    run = answer(client.get(response.headers["location"], params={"wait": 100}))
                    assert run["state"] == "succeeded", run["error"]


def test_docs_page_needs_no_other_site(client):
    page = client.get("/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert assets
    assert "://" not in page
    assert all(client.get(asset).status_code == 200 for asset in assets)


def reachable(document, value, seen):
    """The objects in `value` and in all the schemas that it refers to."""
    for part in objects_in(value):
        yield part
        name = part.get("$ref", "").rpartition("/")[2]
        if name and name not in seen:
            seen.add(name)
            yield from reachable(document, document["components"]["schemas"][name], seen)


def is_unbounded(schema):
    has_both_ends = {"minimum", "exclusiveMinimum"} & set(schema) and (
        {"maximum", "exclusiveMaximum"} & set(schema)
    )
    return schema.get("type") in ("number", "integer") and not has_both_ends


def test_every_number_in_a_request_for_a_run_is_bounded(document):
    parts = list(reachable(document, document["paths"]["/v1/runs"]["post"]["requestBody"], set()))
    fields = {
        (part["title"], name): field
        for part in parts
        for name, field in part.get("properties", {}).items()
    }
    assert {("Layer", "units"), ("FnnrwSpec", "ridge")} <= set(fields)
    unbounded = {name for (_, name), f in fields.items() if any(map(is_unbounded, objects_in(f)))}
    assert unbounded == {"label_map", "positive_class"}  # labels, which may be any number


def test_every_number_in_a_query_is_bounded(document):
    assert not [
        (path, parameter["name"])
        for _, path, operation in operations(document)
        for parameter in operation.get("parameters", [])
        if any(map(is_unbounded, objects_in(parameter["schema"])))
    ]

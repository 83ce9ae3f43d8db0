"""The parts of the OpenAPI document that no route declares: keys and errors."""

import json
from functools import cache
from typing import Any

from fastapi import FastAPI

from fitserve.service.access.rules import rule_for
from fitserve.service.problems import MEDIA_TYPE, Problem

DESCRIPTION = """\
Upload a table, train a neural network on it, call it over HTTP.

The examples work as they stand once you have uploaded `examples/flats.csv` under **Datasets** and
trained on it under **Runs**.
"""

# Declaring a default also stops FastAPI from describing a 422 in a shape that is never sent.
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "default": {
        "description": "The request failed.",
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
}
_KEY_SCHEME = {
    "type": "http",
    "scheme": "bearer",
    "description": "Needed unless the service listens on loopback and has never had a key.",
}


def complete_document(app: FastAPI) -> None:
    generate = app.openapi

    @cache
    def completed() -> dict[str, Any]:
        document = generate()
        document["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        document["components"]["securitySchemes"] = {"key": _KEY_SCHEME}
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                role = rule_for(method.upper(), path).role
                operation["security"] = [{"key": []}] if role else []
                if role and "description" in operation:
                    operation["description"] += f"\n\nLeast role: `{role}`."
                for body in operation.get("requestBody", {}).get("content", {}).values():
                    document["components"]["schemas"] |= body.get("schema", {}).pop("$defs", {})
        for schema in document["components"]["schemas"].values():
            for field in schema.get("properties", {}).values():
                _suit_to_generators(field)
        return document

    app.openapi = completed  # type: ignore[method-assign]  # FastAPI's documented way


def _suit_to_generators(field: dict[str, Any]) -> None:
    """Generators of clients drop a schema with an object for a default, and their clients fail
    on the other branches of a union with a `const`."""
    if isinstance(field.get("default"), dict):
        default = json.dumps(field.pop("default"))
        field["description"] = f"{field.get('description', '')} By default `{default}`.".strip()
    for branch in field.get("anyOf", ()):
        if "const" in branch:
            branch["enum"] = [branch.pop("const")]

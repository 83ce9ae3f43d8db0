"""The parts of the OpenAPI document that no route declares: keys and errors."""

from typing import Any

from fastapi import FastAPI

from fitserve.service.access.guard import is_public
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
    "description": "Needed unless the service listens on loopback and has no key set.",
}


def complete_document(app: FastAPI) -> None:
    generate = app.openapi

    def completed() -> dict[str, Any]:
        document = generate()
        document["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        document["components"]["securitySchemes"] = {"key": _KEY_SCHEME}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if is_public(path) else [{"key": []}]
                for body in operation.get("requestBody", {}).get("content", {}).values():
                    document["components"]["schemas"] |= body.get("schema", {}).pop("$defs", {})
        return document

    app.openapi = completed  # type: ignore[method-assign]  # FastAPI's documented way

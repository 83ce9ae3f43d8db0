"""The predict call's parameters and bodies for OpenAPI, since its route reads them itself."""

from typing import Any

from fitserve.service.datasets.uploads import FILE_BODIES
from fitserve.service.serving.answers import CSV, JSON, PARQUET
from fitserve.service.serving.schemas import PredictAnswer, PredictOptions, PredictRequest

_FLAT = {"district": "north", "area": 54.5, "rooms": 2, "year_built": 1990, "balcony": "yes"}
_EXAMPLES = {
    "objects": {"rows": [_FLAT]},
    "lists": {"columns": list(_FLAT), "rows": [list(_FLAT.values())]},
    "a stored dataset": {"dataset": "flats"},
}
_CSV_EXAMPLE = f"{','.join(_FLAT)}\n{','.join(map(str, _FLAT.values()))}\n"
_OPTIONS = PredictOptions.model_json_schema()["properties"]
_OWN_OPTIONS_FIRST = dict.fromkeys([*PredictOptions.__annotations__, *_OPTIONS])

REQUEST: dict[str, Any] = {
    "parameters": [
        {
            "name": name,
            "in": "query",
            "description": _OPTIONS[name]["description"],
            "schema": {key: value for key, value in _OPTIONS[name].items() if value is not None},
        }
        for name in _OWN_OPTIONS_FIRST
    ],
    "requestBody": {
        "required": True,
        "content": {
            JSON: {
                "schema": PredictRequest.model_json_schema(),
                "examples": {name: {"value": value} for name, value in _EXAMPLES.items()},
            },
            CSV: {"schema": {"type": "string"}, "examples": {"one row": {"value": _CSV_EXAMPLE}}},
            **FILE_BODIES,
        },
    },
}

RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {
        "model": PredictAnswer,
        "description": "The predictions. CSV and Parquet answers name the model, its version and "
        "the warnings in the headers `Fitserve-Model`, `Fitserve-Version` and `Fitserve-Warnings`.",
        "content": {
            CSV: {"schema": {"type": "string"}},
            PARQUET: {"schema": {"type": "string", "format": "binary"}},
        },
    }
}

"""Understanding a predict request. FastAPI's own parsing would cost more than a prediction."""

import re
from typing import Any, TypeVar, get_origin

import orjson
from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from fitserve.models.core.errors import InvalidInputError, listed
from fitserve.models.model import Model
from fitserve.service.datasets.reader.overrides import Overrides
from fitserve.service.serving.schemas import PredictOptions, PredictRequest

Validated = TypeVar("Validated", bound=BaseModel)

_NO_OPTIONS = PredictOptions()
_LISTS = {n for n, f in PredictOptions.model_fields.items() if get_origin(f.annotation) is list}
_OBJECT = re.compile(rb"\s*\{")
_UNQUOTED_KEY = re.compile(rb"\s*\{\s*'?\w+'?\s*:")


def read_options(request: Request, model: Model) -> PredictOptions:
    if not request.scope["query_string"]:
        return _NO_OPTIONS
    query = request.query_params
    given = {name: query.getlist(name) if name in _LISTS else query[name] for name in query}
    options = _validated(PredictOptions, given, "query")
    if options.probabilities and model.card.classes is None:
        raise InvalidInputError(
            "probabilities_need_classes",
            "This model predicts numbers, so it has no `probabilities`. Leave that out.",
        )
    return options


def read_json_request(body: bytes, model: Model, options: PredictOptions) -> PredictRequest | None:
    """None if the body is a file instead. Clients' content types are too often wrong to go by."""
    if not _OBJECT.match(body):
        return None
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        if _UNQUOTED_KEY.match(body):
            raise InvalidInputError("invalid_json", f"The JSON is not valid: {error}.") from None
        return None  # JSON Lines, or else the file reader will say what is wrong
    fields = document.keys() & {"rows", "dataset"}
    is_list = isinstance(document.get("rows"), list)
    if not is_list and fields <= {column.name for column in model.card.inputs}:
        return None
    if overrides := sorted(options.model_fields_set & Overrides.model_fields.keys()):
        raise InvalidInputError(
            "override_needs_file", f"{listed(overrides)} can be set only when a file is sent."
        )
    return _validated(PredictRequest, document, "body")


def _validated(kind: type[Validated], given: dict[str, Any], source: str) -> Validated:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        faults = [{**fault, "loc": (source, *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults, body=given) from None

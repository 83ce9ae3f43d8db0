"""Where errors meet HTTP: every failure is answered as RFC 9457 problem details."""

import json
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from obstore.exceptions import BaseError as StoreError
from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fitserve.models.core.errors import FitserveError, listed
from fitserve.models.core.frozen import Frozen
from fitserve.service import errors
from fitserve.service.outages import log_outage, outage_of

MEDIA_TYPE = "application/problem+json"
MOST_FAULTS_SHOWN = 8

_STATUS_BY_ERROR: dict[type[FitserveError], int] = {
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.StalledError: 408,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.UnsupportedMediaError: 415,
    errors.BusyError: 429,
    errors.NoSpaceError: 507,
    errors.UnavailableError: 503,
}
_HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "5"},
}


class Problem(Frozen):
    """Why a request failed."""

    title: str
    """The name of the HTTP status."""
    status: int
    """The HTTP status."""
    code: str
    """A stable name for the kind of failure."""
    detail: str
    """The cause, and the remedy."""


def problem_response(error: FitserveError) -> Response:
    kinds = (status for kind, status in _STATUS_BY_ERROR.items() if isinstance(error, kind))
    status = next(kinds, 422)
    return _respond(status, error.code, error.message, _HEADERS_BY_STATUS.get(status))


def answer_errors_as_problems(app: FastAPI) -> None:
    @app.exception_handler(FitserveError)
    async def refused(_: Request, error: FitserveError) -> Response:
        return problem_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return _respond(422, "invalid_request", _describe(error))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).name.lower()
        call = listed([f"{request.method} {request.scope['path']}"])
        detail = f"{call}: {error.detail.rstrip('.')}. The calls are described at /docs."
        return _respond(error.status_code, code, detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def abandoned(_: Request, __: ClientDisconnect) -> Response:
        return _respond(400, "incomplete_body", "The connection closed before the body ended.")

    @app.exception_handler(SQLAlchemyError)
    @app.exception_handler(StoreError)
    @app.exception_handler(OSError)
    async def cut_off(_: Request, error: Exception) -> Response:
        if not (outage := outage_of(error)):
            raise error
        log_outage("A request is refused", error)
        return problem_response(outage)

    @app.exception_handler(MemoryError)
    async def exhausted(_: Request, __: MemoryError) -> Response:
        detail = "The service has too little memory for this request. Send less, or try later."
        return problem_response(errors.UnavailableError("out_of_memory", detail))

    @app.exception_handler(Exception)
    async def crashed(_: Request, __: Exception) -> Response:
        return _respond(500, "internal_error", "The service failed. Its log has the cause.")


def _respond(
    status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    title = HTTPStatus(status).phrase
    problem = Problem.model_construct(title=title, status=status, code=code, detail=detail)
    # Unvalidated and escaped to ASCII: a detail may quote text that is not valid Unicode.
    return Response(json.dumps(dict(problem)), status, headers, MEDIA_TYPE)


def _describe(error: RequestValidationError) -> str:
    complaints: dict[tuple[str, ...], list[str]] = {}
    for fault in error.errors()[:MOST_FAULTS_SHOWN]:
        complaints.setdefault(_place(fault, error.body), []).append(_complaint(fault))
    # A value that fits one branch of a union but for a detail also fails all the other branches.
    parents = {place[:depth] for place in complaints for depth in range(len(place))}
    return " ".join(
        f"`{'.'.join(place) or 'body'}`: {'; or '.join(alternatives)}."
        for place, alternatives in complaints.items()
        if place not in parents
    )


def _place(fault: Mapping[str, Any], value: Any) -> tuple[str, ...]:
    """The path to a fault as the caller wrote it, without pydantic's names for union branches."""
    source, *steps = fault["loc"]
    if source != "body":
        return tuple(map(str, steps))
    written = []
    for step in steps:
        if isinstance(value, list | dict):
            with suppress(LookupError, TypeError):
                value = value[step]
                written.append(step)
    absent = steps[-1:] if fault["type"] == "missing" else []
    return tuple(str(step)[:80] for step in written + absent)


def _complaint(fault: Mapping[str, Any]) -> str:
    match fault["type"]:
        case "json_invalid":
            return f"not valid JSON ({fault['ctx']['error']}, at character {fault['loc'][-1]})"
        case "extra_forbidden":
            return "not a known field"
        case "union_tag_not_found":
            return f"needs the field {fault['ctx']['discriminator']}"
    message: str = fault["msg"]
    return message.removeprefix("Value error, ").removeprefix("Input ")[:400].rstrip(".")

"""Where errors meet HTTP: every failure is answered as RFC 9457 problem details."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fitserve.models.core.errors import FitserveError, listed
from fitserve.models.core.frozen import Frozen
from fitserve.service import errors

MEDIA_TYPE = "application/problem+json"
MOST_FAULTS_SHOWN = 8

log = logging.getLogger(__name__)

_STATUS_BY_ERROR: dict[type[FitserveError], int] = {
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.UnsupportedMediaError: 415,
    errors.UnavailableError: 503,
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
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return _respond(status, error.code, error.message, headers)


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

    @app.exception_handler(OperationalError)
    async def cut_off(_: Request, error: OperationalError) -> Response:
        log.error("Cannot use the database: %s", error.orig)
        detail = "The database is out of order; the service's log says how. Try again later."
        return _respond(503, "database_unavailable", detail)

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

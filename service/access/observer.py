"""Gives each request its id and its rule, then counts and logs how it was answered."""

import itertools
import logging
import re
import secrets
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fitserve.service.access.guard import CALLER, RULE
from fitserve.service.access.rules import Rule, rule_for
from fitserve.service.telemetry.logs import request_id
from fitserve.service.telemetry.metrics import count_request

_ID_HEADER = b"x-request-id"
_SANE_ID = re.compile(rb"[\w.:=+/-]{1,128}")
_RUN_PATH = re.compile(r"/v1/runs/(run_[0-9a-f]{20})")

log = logging.getLogger("fitserve.requests")


class Observer:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._id_prefix = secrets.token_hex(6).encode()
        self._numbers = itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        rule = scope[RULE] = rule_for(scope["method"], scope["path"])
        identifier = self._id_for(scope)
        # Never reset: a request has a task of its own, in which uvicorn later logs any crash.
        request_id.set(identifier.decode())
        head: Message = {"status": 500, "headers": []}

        async def send_with_id(message: Message) -> None:
            nonlocal head
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (_ID_HEADER, identifier)]
                head = message
            await send(message)

        try:
            return await self._app(scope, receive, send_with_id)
        finally:
            seconds = time.perf_counter() - started
            count_request(rule.method, rule.route, head["status"], seconds)
            if head["status"] >= 400 or rule.role not in (None, "predict"):
                _log_answer(scope, rule, head, seconds)

    def _id_for(self, scope: Scope) -> bytes:
        for name, value in scope["headers"]:
            if name == _ID_HEADER and _SANE_ID.fullmatch(value):
                return bytes(value)
        return b"%b-%x" % (self._id_prefix, next(self._numbers))


def _log_answer(scope: Scope, rule: Rule, head: Message, seconds: float) -> None:
    """The query is never logged, nor the path of a refused request: either may hold anything."""
    status = head["status"]
    location = dict(head["headers"]).get(b"location", b"").decode("latin-1")
    run = _RUN_PATH.match(location or scope["path"])
    fields = {
        "method": scope["method"],
        "route": rule.route,
        "path": scope["path"] if status < 300 else None,
        "status": status,
        "seconds": round(seconds, 4),
        "key_id": scope[CALLER].key_id if CALLER in scope else None,
        "run_id": run and run[1],
    }
    level = logging.ERROR if status >= 500 else logging.INFO
    log.log(level, "%s %s %d", scope["method"], rule.route, status, extra={"fields": fields})

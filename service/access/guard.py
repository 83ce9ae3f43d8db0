"""Refuses a request from its headers alone, so that no byte of a refused upload is read."""

import re
import time
from collections.abc import Callable
from functools import lru_cache

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fitserve.models.core.errors import FitserveError
from fitserve.service.access.keyring import Caller, Keyring, is_loopback
from fitserve.service.access.keys import digest
from fitserve.service.access.roles import RANKS, Role
from fitserve.service.access.rules import UNLISTED, Rule
from fitserve.service.errors import ForbiddenError, UnauthorizedError, UnavailableError
from fitserve.service.telemetry.watch import Watch

# Where the ASGI scope holds the request's Rule and, once its key is known, its Caller.
RULE = "fitserve.rule"
CALLER = "fitserve.caller"

TRUSTED_SECONDS = 1.0  # how long the keyring counts as true after the database confirmed it

Headers = dict[bytes, bytes]

_ANYONE_LOCAL = Caller("admin")
_UNLISTED_CALL = "There is no such call at /docs. Any other path or method"
_HOST_AND_PORT = re.compile(r"(?:\[(?P<ipv6>[^]]+)\]|(?P<name>[^:]+))(?::[0-9]+)?")


def require(scope: Scope, role: Role, action: str) -> None:
    """Refuse a caller below `role`. Routes call this when the body decides what is needed."""
    caller: Caller = scope[CALLER]
    if RANKS[caller.role] < RANKS[role]:
        raise ForbiddenError(
            "role_too_low", f"{action} needs a key with the role `{role}`, not `{caller.role}`."
        )
    if caller.in_outage and role != "predict":
        raise _cannot_check_keys()


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        keyring: Keyring,
        database: Watch,
        grace: float,
        refusal: Callable[[str, FitserveError], Response],
    ) -> None:
        """`refusal` answers an error in the manner of a path's protocol."""
        self._app = app
        self._refusal = refusal
        self._keyring = keyring
        self._database = database
        self._grace_seconds = grace

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and (rule := scope[RULE]).role:
            headers = dict(scope["headers"])
            try:
                scope[CALLER] = await self._identify(headers, rule)
                require(scope, rule.role, _UNLISTED_CALL if rule is UNLISTED else "This call")
            except (UnauthorizedError, ForbiddenError, UnavailableError) as error:
                return await self._refusal(scope["path"], error)(scope, receive, send)
            if rule.route.endswith("/events"):
                send = self._until_revoked(headers, send)
        return await self._app(scope, receive, send)

    async def _identify(self, headers: Headers, rule: Rule) -> Caller:
        keyring, database = self._keyring, self._database
        if not keyring.is_current and not database.has_failed:
            await database.passes()
        if keyring.is_open:
            _check_not_from_web_page(headers)
            return _ANYONE_LOCAL
        # Digests are compared, so the time this takes says nothing about the key.
        presented = _digest_in(headers)
        if presented is None:
            raise UnauthorizedError("key_required", "Send the header `Authorization: Bearer KEY`.")
        if caller := keyring.callers_by_digest.get(presented):
            silence = time.monotonic() - database.passed_at
            if silence <= TRUSTED_SECONDS and keyring.is_current:
                return caller
            if rule.role == "predict" and silence <= self._grace_seconds and database.is_stalled:
                return caller._replace(in_outage=True)
        # The keyring is in doubt, or another process may have made the key a moment ago.
        if not await database.passes():
            raise _cannot_check_keys()
        if caller := keyring.callers_by_digest.get(presented):
            return caller
        raise UnauthorizedError("key_invalid", "This key is unknown, or it has been revoked.")

    def _until_revoked(self, headers: Headers, send: Send) -> Send:
        """A stream outlasts the check of its key, so each of its parts is checked again."""
        keyring, presented, has_ended = self._keyring, _digest_in(headers), False

        async def send_or_end(message: Message) -> None:
            nonlocal has_ended
            if has_ended:
                return
            is_allowed = keyring.is_open or presented in keyring.callers_by_digest
            if message.get("more_body") and not is_allowed:
                has_ended, message = True, {"type": "http.response.body"}
            await send(message)

        return send_or_end


def _digest_in(headers: Headers) -> str | None:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    return digest(key.strip()) if scheme.lower() == b"bearer" else None


def _cannot_check_keys() -> UnavailableError:
    return UnavailableError(
        "database_unavailable",
        "The database is out of order, so keys cannot be checked. Those already known may only "
        "predict, for FITSERVE_KEY_GRACE_SECONDS. Try again later.",
    )


def _check_not_from_web_page(headers: Headers) -> None:
    """Any site that the user visits can send requests to loopback, under its own name (DNS
    rebinding) or under ours. The browser then gives it away in Host or in Origin."""
    host = headers.get(b"host", b"").lower()
    if not _names_loopback(host):
        raise ForbiddenError(
            "host_not_allowed",
            "Without a key the service answers only as localhost. To reach it under another "
            "name, make a key with `fitserve keys create` or set FITSERVE_ADMIN_KEY.",
        )
    if headers.get(b"origin") not in (None, b"http://" + host):
        raise ForbiddenError(
            "origin_not_allowed", "Without a key the service does not answer other sites' pages."
        )


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    parts = _HOST_AND_PORT.fullmatch(host.decode("latin-1"))
    return parts is not None and is_loopback(parts["ipv6"] or parts["name"])

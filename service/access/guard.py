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
_PROXY_HEADERS = {b"forwarded", b"x-forwarded-for", b"x-real-ip"}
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
            presented = _digest_in(headers)
            try:
                scope[CALLER] = await self._identify(headers, presented, rule)
                require(scope, rule.role, _UNLISTED_CALL if rule is UNLISTED else "This call")
            except (UnauthorizedError, ForbiddenError, UnavailableError) as error:
                return await self._refusal(scope["path"], error)(scope, receive, send)
            # A request can outlast the check of its key: by a slow body, a wait or a stream.
            if rule.method != "GET":
                receive = self._receiving_until_revoked(presented, receive)
            elif rule.route.startswith("/v1/runs/"):
                send = self._sending_until_revoked(presented, scope, receive, send)
        return await self._app(scope, receive, send)

    async def _identify(self, headers: Headers, presented: str | None, rule: Rule) -> Caller:
        keyring, database = self._keyring, self._database
        if not keyring.is_current and not database.has_failed:
            await database.passes()
        if keyring.is_open:
            _check_is_local(headers)
            return _ANYONE_LOCAL
        # Digests are compared, so the time this takes says nothing about the key.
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
        raise _key_invalid()

    def _receiving_until_revoked(self, presented: str | None, receive: Receive) -> Receive:
        async def receive_or_refuse() -> Message:
            message = await receive()
            if message["type"] == "http.request" and not self._keyring.admits(presented):
                raise _key_invalid()
            return message

        return receive_or_refuse

    def _sending_until_revoked(
        self, presented: str | None, scope: Scope, receive: Receive, send: Send
    ) -> Send:
        has_ended = False

        async def send_or_end(message: Message) -> None:
            nonlocal has_ended
            if has_ended:
                return
            is_start = message["type"] == "http.response.start"
            is_last = not is_start and not message.get("more_body")
            has_ended = not is_last and not self._keyring.admits(presented)
            if not has_ended:
                await send(message)
            elif is_start:
                await self._refusal(scope["path"], _key_invalid())(scope, receive, send)
            else:
                await send({"type": "http.response.body"})

        return send_or_end


def _digest_in(headers: Headers) -> str | None:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    return digest(key.strip()) if scheme.lower() == b"bearer" else None


def _key_invalid() -> UnauthorizedError:
    return UnauthorizedError("key_invalid", "This key is unknown, or it has been revoked.")


def _cannot_check_keys() -> UnavailableError:
    return UnavailableError(
        "database_unavailable",
        "The database is out of order, so keys cannot be checked. Those already known may only "
        "predict, for FITSERVE_KEY_GRACE_SECONDS. Try again later.",
    )


def _check_is_local(headers: Headers) -> None:
    """Any site that the user visits can send requests to loopback, under its own name (DNS
    rebinding) or under ours, and so can a proxy. Their headers give them away."""
    host = headers.get(b"host", b"").lower()
    if not _names_loopback(host) or not _PROXY_HEADERS.isdisjoint(headers):
        raise ForbiddenError(
            "host_not_allowed",
            "Without a key the service answers only as localhost. To reach it under another name "
            "or through a proxy, make a key with `fitserve keys create` or set FITSERVE_ADMIN_KEY.",
        )
    # Images, scripts and frames are fetched without an Origin.
    is_embedded = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
    if is_embedded or headers.get(b"origin") not in (None, b"http://" + host):
        raise ForbiddenError(
            "origin_not_allowed", "Without a key the service does not answer other sites' pages."
        )


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    parts = _HOST_AND_PORT.fullmatch(host.decode("latin-1"))
    return parts is not None and is_loopback(parts["ipv6"] or parts["name"])

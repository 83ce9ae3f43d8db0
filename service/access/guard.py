"""Refuses a request from its headers alone, so that no byte of a refused upload is read."""

import re
from collections.abc import Set

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from fitserve.service.access.keys import digest, is_loopback
from fitserve.service.errors import ForbiddenError, UnauthorizedError
from fitserve.service.problems import problem_response

DOCS_ASSETS = "/docs/assets"
_PUBLIC_PATHS = frozenset(["/", "/docs", "/openapi.json", "/healthz", "/readyz"])
_HOST_AND_PORT = re.compile(r"(?:\[(?P<ipv6>[^]]+)\]|(?P<name>[^:]+))(?::[0-9]+)?")


def is_public(path: str) -> bool:
    return path in _PUBLIC_PATHS or path.startswith(f"{DOCS_ASSETS}/")


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] != "lifespan" and not is_public(scope["path"]):
                _check(Headers(scope=scope), scope["app"].state.key_digests)
        except (UnauthorizedError, ForbiddenError) as error:
            await problem_response(error)(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _check(headers: Headers, key_digests: Set[str]) -> None:
    if key_digests:
        _check_key(headers, key_digests)
    else:
        _check_not_from_web_page(headers)


def _check_key(headers: Headers, key_digests: Set[str]) -> None:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise UnauthorizedError("key_required", "Send the header `Authorization: Bearer KEY`.")
    # Digests are compared, so the time this takes says nothing about the key.
    if digest(key.strip()) not in key_digests:
        raise UnauthorizedError("key_invalid", "This key is not one that the service knows.")


def _check_not_from_web_page(headers: Headers) -> None:
    """Any site that the user visits can send requests to loopback, under its own name (DNS
    rebinding) or under ours. The browser then gives it away in Host or in Origin."""
    host = headers.get("host", "").lower()
    parts = _HOST_AND_PORT.fullmatch(host)
    if not parts or not is_loopback(parts["ipv6"] or parts["name"]):
        raise ForbiddenError(
            "host_not_allowed",
            "Without a key the service answers only as localhost. To reach it under another "
            "name, set FITSERVE_ADMIN_KEY.",
        )
    if headers.get("origin") not in (None, f"http://{host}"):
        raise ForbiddenError(
            "origin_not_allowed", "Without a key the service does not answer other sites' pages."
        )

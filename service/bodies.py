"""Reading request bodies within the limits."""

from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any, Literal

import orjson
from fastapi import Request, Response
from fastapi.routing import APIRoute

from fitserve.service.errors import TooLargeError, UnsupportedMediaError

BodyLimit = Literal["max_upload_bytes", "max_predict_bytes", "max_request_bytes"]


class LimitedRequest(Request):
    """A request whose body, however it is read, is refused once it passes the named limit."""

    def __init__(self, request: Request, limit: BodyLimit) -> None:
        super().__init__(request.scope, request.receive)
        self._limit = limit

    async def stream(self) -> AsyncGenerator[bytes, None]:
        self._check(int(self.headers.get("content-length", 0)))
        received = 0
        async for chunk in super().stream():
            received += len(chunk)
            self._check(received)
            yield chunk

    async def json(self) -> Any:
        return orjson.loads(await self.body())

    def _check(self, size: int) -> None:
        most = getattr(self.app.state.limits, self._limit)
        if size > most:
            raise TooLargeError(
                "body_too_large",
                f"The body is larger than {most:,} bytes. Send less, or raise "
                f"FITSERVE_{self._limit.upper()}.",
            )


class JsonRoute(APIRoute):
    """The `route_class` for routers whose declared bodies are JSON. Other routes are untouched."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def check_then_handle(request: Request) -> Response:
            request = LimitedRequest(request, "max_request_bytes")
            media_type = request.headers.get("content-type", "").partition(";")[0]
            if await request.body() and not media_type.strip().lower().endswith("json"):
                raise UnsupportedMediaError(
                    "json_expected",
                    "This call takes JSON. Add the header `Content-Type: application/json`.",
                )
            return await handle(request)

        return check_then_handle if self.body_field else handle

"""Routes that FastAPI describes and matches, but whose arguments it does not work out."""

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send


class DirectRoute(APIRoute):
    """For a coroutine that takes the request and its path's parts as text, and returns a
    Response. Solving dependencies would take longer than all the rest of a prediction."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] in self.methods:
            response = await self.respond(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await super().handle(scope, receive, send)

    async def respond(self, request: Request) -> Response:
        response: Response = await self.endpoint(request=request, **request.scope["path_params"])
        return response

import asyncio
import socket

import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response

from fitserve.service.cli.protocol import MOST_SILENCES, Protocol
from fitserve.service.settings import Limits

SILENCE_SECONDS = 0.05
POST = b"POST / HTTP/1.1\r\nContent-Length: 2\r\nConnection: close\r\n\r\n"


async def answer_slowly(request):
    await request.body()
    await asyncio.sleep(2 * MOST_SILENCES * SILENCE_SECONDS)
    return Response()


async def all_that_answers(sent):
    """Returns once the server has closed the connection."""
    app = Starlette()
    app.add_route("/", answer_slowly, ["POST"])
    app.state.limits = Limits(max_silence_seconds=SILENCE_SECONDS)
    config = uvicorn.Config(app, http=Protocol, log_config=None, timeout_keep_alive=3600)
    config.load()
    state = uvicorn.server.ServerState()
    ours, theirs = socket.socketpair()
    ours.sendall(sent)
    loop = asyncio.get_running_loop()
    await loop.connect_accepted_socket(lambda: Protocol(config, state, {}), theirs)
    reader, writer = await asyncio.open_connection(sock=ours)
    try:
        return await asyncio.wait_for(reader.read(), 30)
    finally:
        writer.close()


@pytest.mark.parametrize("sent", [b"", b"POST / HTTP/1.1\r\nHo"])
def test_connection_that_stalls_before_its_headers_end_is_closed(sent):
    assert asyncio.run(all_that_answers(sent)) == b""


def test_connection_that_waits_for_its_answer_stays_open():
    assert asyncio.run(all_that_answers(POST + b"{}")).startswith(b"HTTP/1.1 200")

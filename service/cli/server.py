"""Serves the application until a signal asks it to stop."""

import logging
import signal
import socket
import sys

import uvicorn
from fastapi import FastAPI

from fitserve.service.app import create_app
from fitserve.service.settings import Settings

GRACE_SECONDS = 7  # for requests under way; container engines wait ten in all


class _Server(uvicorn.Server):
    def __init__(self, app: FastAPI, settings: Settings) -> None:
        config = uvicorn.Config(
            app,
            host=settings.host,
            port=settings.port,
            access_log=False,
            ws="none",
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)
        self._app = app

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.state.signals.close()
        await super().shutdown(sockets)


def serve(settings: Settings) -> None:
    logging.basicConfig(format="%(levelname)s:     %(message)s")
    logging.getLogger("fitserve").setLevel(logging.INFO)
    # uvicorn raises the signal again once it has shut down, and being asked to stop is no failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    _Server(create_app(settings), settings).run()

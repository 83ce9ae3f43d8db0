"""Bounds on uploads: many may be arriving, and only a few are read at once, which takes memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, TypeVar, cast

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request

from fitserve.service.errors import BusyError
from fitserve.service.settings import Limits

Result = TypeVar("Result")


class Gate:
    """Only the event loop touches it."""

    def __init__(self, limits: Limits) -> None:
        self._most = limits.max_open_uploads
        self._open = 0
        self._readers = CapacityLimiter(limits.concurrent_readings)

    @contextmanager
    def admission(self) -> Iterator[None]:
        if self._open >= self._most:
            raise BusyError(
                "too_many_uploads",
                f"{self._most:,} uploads are under way. Try later, or raise "
                "FITSERVE_MAX_OPEN_UPLOADS.",
            )
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1

    async def in_turn(self, read: Callable[[], Result]) -> Result:
        """Waiting for a turn holds none of the threads that other requests need."""
        return await to_thread.run_sync(read, limiter=self._readers)


async def _gate(request: Request) -> Gate:
    state = request.app.state
    if not hasattr(state, "upload_gate"):
        state.upload_gate = Gate(state.limits)
    return cast(Gate, state.upload_gate)


GateDep = Annotated[Gate, Depends(_gate)]

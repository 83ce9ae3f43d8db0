"""Carries wake-ups between the processes on one port, so that none waits for its next poll."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from fitserve.service.runs.signals import Signals

_WORK_QUEUED = b"+"  # any other message is the id of a run that changed


@dataclass(frozen=True)
class Relay:
    """One process's ends of the socket pairs. It can be sent to that process."""

    inbox: socket.socket
    others: list[socket.socket]

    @classmethod
    def between(cls, count: int) -> list[Self]:
        pairs = [socket.socketpair(type=socket.SOCK_DGRAM) for _ in range(count)]
        return [
            cls(inbox, [outbox for other, outbox in pairs if other is not inbox])
            for inbox, _ in pairs
        ]

    def send(self, message: bytes) -> None:
        for other in self.others:
            with suppress(OSError):  # a process that is behind or dead has polling to fall back on
                other.send(message, socket.MSG_DONTWAIT)


class RelayedSignals(Signals):
    def __init__(self, relay: Relay) -> None:
        super().__init__()
        self._relay = relay
        self.work_queued = _EchoedEvent(lambda: relay.send(_WORK_QUEUED))
        threading.Thread(target=self._listen, daemon=True).start()

    def announce(self, run_id: str) -> None:
        super().announce(run_id)
        self._relay.send(run_id.encode())

    def _listen(self) -> None:
        while message := self._relay.inbox.recv(256):
            if message == _WORK_QUEUED:
                threading.Event.set(self.work_queued)  # without the echo
            else:
                super().announce(message.decode())


class _EchoedEvent(threading.Event):
    def __init__(self, echo: Callable[[], None]) -> None:
        super().__init__()
        self._echo = echo

    def set(self) -> None:
        super().set()
        self._echo()

import os
import pty
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

from typer.testing import CliRunner

from fitserve.service.cli.main import app
from tests.servers import FITSERVE, environment

QUICK = ["--network", "fnnrw", "--set", "spec.hidden_units=30"]
ENDLESS = ["--target", "rent", "--set", "spec.preset=textbook", "--set", "spec.epochs=1000000"]


def command(*arguments, stdin=None, **settings):
    """In this process, which has the imports already; `Terminal` runs the program itself.
    Port 0 keeps a command from looking for a server that is not the test's own."""
    env = dict.fromkeys(os.environ) | environment(**{"port": 0} | settings)
    handler = signal.getsignal(signal.SIGTERM)
    try:
        return CliRunner().invoke(app, [*map(str, arguments)], stdin, env, catch_exceptions=False)
    finally:
        signal.signal(signal.SIGTERM, handler)


def printed(ended):
    assert ended.exit_code == 0, ended.stderr
    return ended.stdout


def error_line(ended):
    assert (ended.exit_code, ended.stdout) == (1, ""), ended.stderr
    line = ended.stderr.splitlines()[-1]
    assert line.startswith("Error: ")
    return line


@contextmanager
def unanswered_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


class Terminal:
    """A command in a process group of its own, writing to a pseudo-terminal."""

    def __init__(self, *arguments, **settings):
        self._screen, device = pty.openpty()
        self.shown = b""
        env = environment(port=0, **settings) | {"TERM": "xterm", "COLUMNS": "200"}
        line = [FITSERVE, *arguments]
        self.process = subprocess.Popen(
            line, env=env, stdout=device, stderr=device, process_group=0
        )
        os.close(device)

    def read(self, until=None):
        with suppress(OSError):  # how Linux tells that the other end has closed
            while not (until and until in self.shown) and (piece := os.read(self._screen, 2**16)):
                self.shown += piece
        assert until is None or until in self.shown, self.shown
        return self.shown

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._screen)

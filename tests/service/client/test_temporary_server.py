"""The commands where no server is running."""

import os
import signal
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from tests.faults.support import is_gone
from tests.servers import FLATS, eventually
from tests.service.client.support import (
    ENDLESS,
    QUICK,
    Terminal,
    command,
    error_line,
    printed,
    unanswered_port,
)
from tests.stores import query


@contextmanager
def another_program():
    """Yields its port, and the requests that it has heard."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def log_request(self, *_):
            heard.append((self.command, self.headers["Authorization"]))

        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"info": {"title": "something else"}}')

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server.server_port, heard
        finally:
            server.shutdown()


def stored(home, sql):
    return [value for (value,) in query(home, sql)]


def test_first_model_takes_one_command_and_keys_are_left_as_they_are(tmp_path):
    with unanswered_port() as port:
        ended = command("train", FLATS, "--target", "rent", *QUICK, home=tmp_path, port=port)
    assert f"http://127.0.0.1:{port}/v1/models/flats@1/predict" in printed(ended)
    assert str(tmp_path) in ended.stderr
    assert stored(tmp_path, "SELECT count(*) FROM keys") == [0]

    printed(command("keys", "create", "--role", "predict", home=tmp_path))
    with another_program() as (port, heard):
        ended = command("predict", "flats", FLATS, home=tmp_path, port=port, key="secret")
    header, *predictions = printed(ended).splitlines()
    assert (header, len(predictions)) == ("prediction", 400)
    assert heard == [("GET", None)]


def test_success_from_another_program_is_not_taken_for_predictions():
    with another_program() as (port, _):
        ended = command("predict", "flats", FLATS, url=f"127.0.0.1:{port}")
    assert "not as fitserve does" in error_line(ended)


@pytest.mark.parametrize(("sent", "state"), [("SIGINT", "cancelled"), ("SIGKILL", "queued")])
def test_no_process_outlives_the_command(tmp_path, sent, state):
    with Terminal("train", FLATS, *ENDLESS, home=tmp_path) as terminal:
        terminal.read(until=b" left")
        started = psutil.Process(terminal.process.pid).children(recursive=True)
        assert len(started) >= 2
        os.killpg(terminal.process.pid, signal.Signals[sent])
        terminal.read()
        eventually(lambda: all(map(is_gone, started)))
    assert stored(tmp_path, "SELECT state FROM runs") == [state]


def test_server_that_cannot_start_says_why(tmp_path):
    settings = {"home": tmp_path, "database_url": f"sqlite:///{tmp_path}/no/such/folder.db"}
    assert "Cannot use the database" in error_line(command("predict", "flats", FLATS, **settings))

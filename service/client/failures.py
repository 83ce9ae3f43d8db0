"""Whatever stops a command becomes one line and an exit status."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import httpx

from fitserve.service.client.terminal import say

INTERRUPTED = 128 + signal.SIGINT


class CommandError(Exception):
    """Its message names the cause and the remedy."""


@contextmanager
def in_one_line() -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # the same clean-up as for Ctrl-C
    try:
        yield
    except KeyboardInterrupt as interrupt:
        _leave(str(interrupt) or "Interrupted.", INTERRUPTED)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except httpx.RequestError as error:
        where = error.request.url.netloc.decode()
        _leave(f"Error: No answer from {where} ({error}). Check --url, and that the server runs.")
    except OSError as error:
        _leave(
            f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}"
        )
    except (CommandError, httpx.InvalidURL, UnicodeError) as error:
        _leave(f"Error: {error}")


def _leave(line: str, status: int = 1) -> NoReturn:
    say(line, "red")
    sys.exit(status)

"""Importing the service quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Imports make objects that last, and walking them again and again takes a quarter of the
    time. They are then frozen, so that a forked child does not walk, and so copy, them either."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()

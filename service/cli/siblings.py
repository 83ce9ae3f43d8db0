"""Further serving processes, which are replaced when they die and do not outlive the first."""

import logging
import multiprocessing
import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

RESTART_SECONDS = 1

log = logging.getLogger(__name__)

# Not the fork server: it lacks these imports, and does not exist without training.
_context = multiprocessing.get_context("spawn")


@contextmanager
def running(works: Sequence[Callable[[], None]], stopping: threading.Event) -> Iterator[None]:
    """Keep a process on each of `works` until `stopping` is set or the block ends."""
    os.environ["PYTHONSAFEPATH"] = "1"  # `python -c` would import from the current folder
    keepers = [threading.Thread(target=_keep, args=[work, stopping]) for work in works]
    for keeper in keepers:
        keeper.start()
    try:
        yield
    finally:
        stopping.set()
        for keeper in keepers:
            keeper.join()


def _keep(work: Callable[[], None], stopping: threading.Event) -> None:
    while not stopping.is_set():
        process = _context.Process(target=_work_while_parent_lives, args=[work])
        process.start()
        while not stopping.wait(RESTART_SECONDS / 4):
            # After Ctrl-C, which reaches them all, a sibling may end before `stopping` is set.
            if not process.is_alive() and not stopping.wait(RESTART_SECONDS):
                log.error("Process %s ended with %s; replacing it", process.pid, process.exitcode)
                break
        process.terminate()
        process.join()


def _work_while_parent_lives(work: Callable[[], None]) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None

    def stop_with_parent() -> None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    try:
        work()
    finally:
        if not parent.is_alive():
            shutil.rmtree(os.environ["PROMETHEUS_MULTIPROC_DIR"], ignore_errors=True)

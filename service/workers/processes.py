"""Starting and ending children. They are forked from a server that has already done the
imports, which takes milliseconds where a new interpreter takes a second."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TypeVar

from fitserve.service.workers.temporary import own_temporary_folder

Job = TypeVar("Job")

_context = multiprocessing.get_context("forkserver")
_children: set[BaseProcess] = set()


def start_fork_server() -> None:
    """Returns at once. Call it early, so that its imports go on beside this process's own."""
    # It is started with `python -c`, which would import a stray `random.py` in the current folder.
    os.environ["PYTHONSAFEPATH"] = "1"
    # Idle BLAS threads spin for 2 to this power cycles. The usual 28 costs more than a small run.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Each child runs the top of the `fitserve` script again, so that script's import is here too.
    _context.set_forkserver_preload(
        ["fitserve.service.cli.main", "fitserve.service.workers.preload"]
    )
    own_temporary_folder()  # which will hold its socket
    forkserver.ensure_running()


@dataclass
class Child:
    messages: Connection
    has_finished: bool = False  # then it writes no more, and its exit need not be waited for


@contextmanager
def child_process(work: Callable[[Job, Connection], None], job: Job) -> Iterator[Child]:
    """A child that works on `job` and does not outlive the block."""
    messages, childs_end = _context.Pipe(duplex=False)
    process, child = _context.Process(target=work, args=(job, childs_end)), Child(messages)
    with messages:
        with childs_end:  # closed here, so that the child's death reads as the end of the pipe
            process.start()
        _children.add(process)
        try:
            yield child
        finally:
            process.kill()  # a gentler signal would wait behind BLAS
            if not child.has_finished:
                process.join()
            _children.remove(process)


def kill_children() -> None:
    """Python would wait for them before it exits."""
    for process in _children.copy():
        process.kill()

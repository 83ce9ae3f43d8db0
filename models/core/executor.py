"""Where the pieces of one run are computed: parts, subsets, folds, members and trials.

A piece may be computed on a copy of what it was given, and more than once. So it returns all that
it changes, and leaves alone whatever other pieces use.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Kept = TypeVar("Kept", covariant=True)

# Set by an executor whose pieces could outlive their run. It raises once the run has gone.
stopper: ContextVar[Callable[[], None]] = ContextVar("stopper", default=lambda: None)


def stop_if_abandoned() -> None:
    """Long loops call this often."""
    stopper.get()()


class Handle(Protocol[Kept]):
    """A result that stays where it was computed until it is asked for."""

    def result(self) -> Kept: ...


class Executor(Protocol):
    @property
    def threads(self) -> int:
        """The run's own. Results may depend on them, but never on the size of a cluster."""

    @property
    def is_remote(self) -> bool:
        """Whether a piece costs a round trip and a copy, but never waits for the interpreter."""

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], at_once: int | None = None
    ) -> Iterator[Result]:
        """Results in order, with `at_once` items taken and not yet answered: by default just
        enough to keep all busy, so that few results are held."""

    def keep(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Sequence[Handle[Result]]:
        """Compute, and leave each result where it is."""

    def visit(
        self, function: Callable[[Item], Result], handles: Iterable[Handle[Item]]
    ) -> Iterator[Result]:
        """Like `map`, but run beside results that were kept. Its own results are small."""

    def keep_beside(
        self, function: Callable[[Item], Result], handles: Iterable[Handle[Item]]
    ) -> Sequence[Handle[Result]]:
        """Like `keep`, but run beside results that were kept."""

    def sharing(self, *values: object) -> AbstractContextManager[None]:
        """Within the block these do not change, and are sent only once however often used."""


def in_order(
    start: Callable[[Item], Handle[Result]], items: Iterable[Item], at_once: int
) -> Iterator[Result]:
    pending: deque[Handle[Result]] = deque()
    for item in items:
        pending.append(start(item))
        if len(pending) == at_once:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class LocalExecutor:
    """Threads of this process, which is enough since NumPy computes without holding the GIL."""

    is_remote = False

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads)

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], at_once: int | None = None
    ) -> Iterator[Result]:
        return in_order(partial(self._start, function), items, at_once or self.threads + 1)

    def keep(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Sequence[Handle[Result]]:
        return [self._start(function, item) for item in items]

    def visit(
        self, function: Callable[[Item], Result], handles: Iterable[Handle[Item]]
    ) -> Iterator[Result]:
        return self.map(function, (handle.result() for handle in handles))

    def keep_beside(
        self, function: Callable[[Item], Result], handles: Iterable[Handle[Item]]
    ) -> Sequence[Handle[Result]]:
        return self.keep(function, (handle.result() for handle in handles))

    def sharing(self, *values: object) -> AbstractContextManager[None]:
        return nullcontext()

    def _start(self, function: Callable[[Item], Result], item: Item) -> Future[Result]:
        return self._pool.submit(copy_context().run, function, item)

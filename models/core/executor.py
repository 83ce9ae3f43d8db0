"""Where the pieces of one run are computed: subsets, folds and ensemble members."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Kept = TypeVar("Kept", covariant=True)


class Handle(Protocol[Kept]):
    """A result that stays where it was computed until it is asked for."""

    def result(self) -> Kept: ...


class Executor(Protocol):
    @property
    def workers(self) -> int: ...

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in order, computed only a little ahead of the reader so few are held."""

    def keep(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Sequence[Handle[Result]]:
        """Compute, and leave each result where it is."""

    def visit(
        self, function: Callable[[Item], Result], handles: Iterable[Handle[Item]]
    ) -> Iterator[Result]:
        """Like `map`, but run beside results that were kept."""

    def keep_beside(
        self, function: Callable[[Item], Result], handles: Iterable[Handle[Item]]
    ) -> Sequence[Handle[Result]]:
        """Like `keep`, but run beside results that were kept."""


class LocalExecutor:
    """Threads of this process, which is enough since NumPy computes without holding the GIL."""

    def __init__(self, workers: int = 1) -> None:
        self.workers = workers
        self._pool = ThreadPoolExecutor(workers)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(self._pool.submit(function, item))
            if len(pending) > self.workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def keep(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Sequence[Handle[Result]]:
        return [self._pool.submit(function, item) for item in items]

    def visit(
        self, function: Callable[[Item], Result], handles: Iterable[Handle[Item]]
    ) -> Iterator[Result]:
        return self.map(function, (handle.result() for handle in handles))

    def keep_beside(
        self, function: Callable[[Item], Result], handles: Iterable[Handle[Item]]
    ) -> Sequence[Handle[Result]]:
        return self.keep(function, (handle.result() for handle in handles))

"""The pieces of a run as Dask tasks.

Nothing is scattered, since such data dies with its worker. The scheduler holds every task's
input, so whatever a dead worker had can be computed again.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, cast

from distributed import Future

from fitserve.models.core.executor import Handle, Item, Result, in_order
from fitserve.service.cluster.link import Link
from fitserve.service.cluster.parcels import Packed, Parcel, pack

SMALL_BYTES = 2**16  # a smaller function goes with each task, which saves a round trip
TASKS_A_SLOT = 2  # so that a worker has its next task while the run reads the last


@dataclass(frozen=True)
class _Remote(Generic[Result]):
    link: Link
    future: Future[Parcel]

    def result(self) -> Result:
        return cast(Result, self.link.gather([self.future])[0])


@dataclass
class _Shared:
    value: object  # held, so that no other object takes its id
    future: Future[Parcel] | None = None  # until a task needs it


class DaskExecutor:
    is_remote = True

    def __init__(self, link: Link, threads: int) -> None:
        self.threads = threads
        self._link = link
        self._shared: dict[int, _Shared] = {}  # by id

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], at_once: int | None = None
    ) -> Iterator[Result]:
        start = partial(self._start, self._sent_once(function))
        return in_order(start, items, at_once or TASKS_A_SLOT * self._link.slots + 1)

    def keep(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Sequence[Handle[Result]]:
        sent = self._sent_once(function)
        return [self._start(sent, item) for item in items]

    def visit(
        self, function: Callable[[Item], Result], handles: Iterable[Handle[Item]]
    ) -> Iterator[Result]:
        visits = self.keep_beside(function, handles)
        return iter(self._link.gather([visit.future for visit in visits]))

    def keep_beside(
        self, function: Callable[[Item], Result], handles: Iterable[Handle[Item]]
    ) -> Sequence[_Remote[Result]]:
        # With the function in each task, the kept result alone decides where it runs.
        return [self._start(function, handle, anywhere=False) for handle in handles]

    @contextmanager
    def sharing(self, *values: object) -> Iterator[None]:
        before = self._shared
        self._shared = {id(value): _Shared(value) for value in values} | before
        try:
            yield
        finally:
            self._shared = before

    def _sent_once(self, function: Callable[[Item], Result]) -> object:
        packed, inputs = self._packed((_itself, function))
        if len(packed) < SMALL_BYTES:
            return function
        return _Remote(self._link, self._link.submit(packed, *inputs))

    def _start(self, function: object, item: object, anywhere: bool = True) -> _Remote[Any]:
        packed, inputs = self._packed((function, item))
        future = self._link.submit(packed, *inputs, anywhere=anywhere)
        return _Remote(self._link, future)

    def _packed(self, call: tuple[object, object]) -> tuple[Packed, list[Future[Parcel]]]:
        """Without the results and shared values in it, which become inputs of its task."""
        inputs: list[Future[Parcel]] = []

        def place_of(value: object) -> int | None:
            if isinstance(value, _Remote):
                inputs.append(value.future)
            elif shared := self._shared.get(id(value)):
                if shared.future is None:
                    shared.future = self._link.submit(pack((_itself, value)))
                inputs.append(shared.future)
            else:
                return None
            return len(inputs) - 1

        return pack(call, place_of), inputs


def _itself(value: Item) -> Item:
    return value

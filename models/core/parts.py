"""Passes over a table in which only a summary of each part comes back from the executor."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self, TypeVar

from fitserve.models.core.executor import Executor, Item, Result
from fitserve.models.core.table import Batch, Table


class Parts(Protocol):
    """Some of a table's rows and columns. Like a table, it can be sent elsewhere."""

    @property
    def part_count(self) -> int: ...

    def read(self, part: int) -> Batch: ...


@dataclass(frozen=True)
class Columns:
    table: Table
    names: Sequence[str]

    @property
    def part_count(self) -> int:
        return self.table.part_count

    def read(self, part: int) -> Batch:
        return self.table.read(part, self.names)


@dataclass(frozen=True)
class OnePart:
    batch: Batch
    part_count: int = 1

    def read(self, part: int) -> Batch:
        return self.batch


class Summary(Protocol):
    """Stays small however many rows it takes in, by keeping an ever smaller share of them."""

    def blank(self, part: int) -> Self:
        """An empty one for a part, which keeps no larger a share than this one does."""

    def merged(self, other: Self) -> Self:
        """May change this one."""


SummaryT = TypeVar("SummaryT", bound=Summary)


def with_each_part(
    executor: Executor,
    parts: Parts,
    function: Callable[[Item, Batch], Result],
    items: Iterable[Item],
) -> Iterator[Result]:
    """There is an item for each part. A single part is not worth handing over."""
    spread = executor.map if parts.part_count > 1 else map
    numbered = zip(range(parts.part_count), items, strict=True)
    return spread(partial(_read_for, function, parts), numbered)


def each_part(
    executor: Executor, parts: Parts, function: Callable[[Batch], Result]
) -> Iterator[Result]:
    return with_each_part(executor, parts, partial(_alone, function), range(parts.part_count))


def add_up(
    executor: Executor,
    parts: Parts,
    add: Callable[[list[SummaryT], Batch], list[SummaryT]],
    totals: list[SummaryT],
) -> list[SummaryT]:
    """The totals with every part in them. `add` fills in a part's blanks and returns them."""
    totals = totals.copy()
    blanks = ([total.blank(part) for total in totals] for part in range(parts.part_count))
    for filled in with_each_part(executor, parts, add, blanks):
        totals[:] = [total.merged(own) for total, own in zip(totals, filled, strict=True)]
    return totals


def _read_for(
    function: Callable[[Item, Batch], Result], parts: Parts, numbered: tuple[int, Item]
) -> Result:
    part, item = numbered
    return function(item, parts.read(part))


def _alone(function: Callable[[Batch], Result], _: object, batch: Batch) -> Result:
    return function(batch)

"""Overlapping the stages of reading. polars and NumPy work without holding the GIL."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def one_ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """The same items, each made in another thread while the one before is being used."""
    remaining = iter(items)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(lambda: next(remaining, None))
        while (item := coming.result()) is not None:
            coming = pool.submit(lambda: next(remaining, None))
            yield item

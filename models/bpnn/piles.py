"""Shuffling a table that need not fit in memory."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np

from fitserve.models.core.examples import Examples, ExampleSource, InMemory
from fitserve.models.core.family import Job

PILE_BYTES = 32 * 2**20


@contextmanager
def piles(job: Job, rng: np.random.Generator) -> Iterator[ExampleSource]:
    """The rows dealt at random into piles, each a fair sample even of a sorted file."""
    if isinstance(job.rows, InMemory):
        yield job.rows
        return
    row_bytes = sum(array.nbytes for array in job.sample.arrays()) / len(job.sample)
    count = max(math.ceil(job.row_count * row_bytes / PILE_BYTES), round(job.row_count / 250_000))
    with tempfile.TemporaryFile() as file:  # has no name, so even a kill leaves nothing behind
        yield _Spilled(job.rows, count, file, rng)


class _Spilled:
    def __init__(
        self, rows: ExampleSource, part_count: int, file: IO[bytes], rng: np.random.Generator
    ) -> None:
        self.part_count, self._file = part_count, file
        self._offsets: list[list[int]] = [[] for _ in range(part_count)]
        for part in range(rows.part_count):
            examples = rows.read(part)
            self._array_count = len(examples.arrays())
            hands = np.array_split(rng.permutation(len(examples)), part_count)
            for pile, hand in zip(rng.permutation(part_count), hands, strict=True):
                self._offsets[pile].append(file.tell())
                for array in examples[hand].arrays():
                    np.save(file, array)

    def read(self, part: int) -> Examples:
        return Examples.join([self._hand(offset) for offset in self._offsets[part]])

    def _hand(self, offset: int) -> Examples:
        self._file.seek(offset)
        return Examples.from_arrays([np.load(self._file) for _ in range(self._array_count)])

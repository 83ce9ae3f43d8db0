"""Summaries of columns, gathered a chunk at a time in bounded memory."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fitserve.models.core.arrays import Floats
from fitserve.models.core.schema import Column
from fitserve.service.datasets.reader.decisions import Reading
from fitserve.service.datasets.reader.reading import Typed

Hashes = NDArray[np.uint64]

_HASHES_IN_ALL = 2**22
_FEWEST_HASHES, _MOST_HASHES = 2**15, 2**16  # for standard errors of 0.55% and 0.39%
_NARROW_RANGE = 2**16


class DistinctCounter:
    """Keeps the smallest hashes. Exact below its capacity; above, their spacing is the estimate."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._kept: Hashes = np.empty(0, np.uint64)
        self._waiting: list[Hashes] = []

    def add(self, hashes: Hashes) -> None:
        if len(self._kept) == self._capacity:
            hashes = hashes[hashes < self._kept[-1]]
        self._waiting.append(hashes)
        if sum(map(len, self._waiting)) > len(self._kept) // 2:
            self._merge()

    def count(self) -> int:
        self._merge()
        if len(self._kept) < self._capacity:
            return len(self._kept)
        return round((self._capacity - 1) * 2**64 / int(self._kept[-1]))

    def _merge(self) -> None:
        hashes = np.sort(np.concatenate([self._kept, *self._waiting]))
        is_first = np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)]
        self._kept, self._waiting = hashes[is_first][: self._capacity].copy(), []


class Profile:
    def __init__(self, table_width: int) -> None:
        capacity = min(_MOST_HASHES, max(_FEWEST_HASHES, _HASHES_IN_ALL // table_width))
        self._distinct = DistinctCounter(capacity)
        self._rows = self._present = self._words = 0
        self._minimum, self._maximum = np.inf, -np.inf
        self._whole = True

    def add(self, values: Typed) -> None:
        self._rows += len(values)
        if isinstance(values, pl.Series):
            self._add_texts(values.drop_nulls())
        else:
            is_missing = np.isnan(values)
            self._add_numbers(values[~is_missing] if is_missing.any() else values)

    def column(self, name: str, reading: Reading) -> Column:
        has_numbers = reading.type != "category" and self._present > 0
        has_words = reading.type == "category" and self._present > 0
        return Column(
            name=name,
            type=reading.type,
            missing=self._rows - self._present,
            distinct=min(self._distinct.count(), self._present),
            spelling=reading.spelling,
            boolean=reading.boolean,
            whole=has_numbers and reading.type == "number" and self._whole,
            minimum=self._minimum if has_numbers else None,
            maximum=self._maximum if has_numbers else None,
            mean_words=self._words / self._present if has_words else None,
        )

    def _add_texts(self, texts: pl.Series) -> None:
        self._present += len(texts)
        counted = texts.value_counts()
        distinct, counts = counted.to_series(0), counted.to_series(1).cast(pl.Int64)
        self._words += int((distinct.str.count_matches(r"\S+") * counts).sum())
        self._distinct.add(_mixed(distinct.hash().to_numpy()))

    def _add_numbers(self, values: Floats) -> None:
        if not len(values):
            return
        self._present += len(values)
        low, high = float(values.min()), float(values.max())
        self._minimum, self._maximum = min(self._minimum, low), max(self._maximum, high)
        self._whole = self._whole and bool((np.rint(values) == values).all())
        if self._whole and high - low < _NARROW_RANGE:  # counting is cheaper than sorting
            values = low + np.flatnonzero(np.bincount((values - low).astype(np.intp)))
        self._distinct.add(_mixed((values + 0.0).view(np.uint64)))  # + 0.0 turns -0.0 into 0.0


def _mixed(bits: Hashes) -> Hashes:
    """The finaliser of SplitMix64: one to one, and it spreads regular values evenly."""
    bits = bits ^ (bits >> np.uint64(30))
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits

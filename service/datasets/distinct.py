"""Counting different values in bounded memory."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fitserve.models.core.hashing import scramble

Keys = NDArray[np.uint64]

MOST_EXACT = 2**14
_BUCKET_BITS = 16  # for a standard error of at most 0.4%
_EMPTY = np.iinfo(np.uint32).max


class DistinctCounter:
    """Exact while values are few. Then each bucket keeps the least hash that falls in it."""

    def __init__(self) -> None:
        self._exact: Keys = np.empty(0, np.uint64)
        self._least: NDArray[np.uint32] | None = None

    @property
    def exact_count(self) -> int:
        """0 once the count is an estimate."""
        return len(self._exact)

    def add(self, keys: Keys) -> None:
        if self._least is None:
            keys = self._exact = pl.Series(np.append(self._exact, keys)).unique().to_numpy()
            if len(keys) <= MOST_EXACT:
                return
            self._exact = np.empty(0, np.uint64)
            self._least = np.full(2**_BUCKET_BITS, _EMPTY, np.uint32)
        hashes = scramble(keys)
        buckets = (hashes >> np.uint64(64 - _BUCKET_BITS)).view(np.int64)
        np.minimum.at(self._least, buckets, hashes.astype(np.uint32))

    def count(self) -> int:
        if self._least is None:
            return len(self._exact)
        # A bucket's least hash is an exponential wait, cut off if the bucket is empty. The
        # likeliest rate is the number of waits that ended over the time spent waiting.
        waited = self._least.sum(dtype=np.float64) / _EMPTY
        return round(len(self._least) * np.count_nonzero(self._least != _EMPTY) / float(waited))

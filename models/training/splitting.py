"""Which rows are held out.

A row's place comes from a seeded hash of its inputs. So the split streams, copies of a row stay
together, and a row keeps its side when a grown file is uploaded again.
"""

import zlib
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from fitserve.models.core.arrays import Floats, Integers
from fitserve.models.core.examples import NEVER_HELD_OUT
from fitserve.models.core.table import Batch, Categories
from fitserve.models.training.options import Validation

# With fewer different rows than this, often repeated, the table is a lookup: holding out every
# copy of a row would lose it, so copies are split by position.
PLENTY_OF_DISTINCT_ROWS = 200


@dataclass(frozen=True)
class Split:
    seed: int
    names: list[str]  # the columns that are hashed; none means the row's position
    edges: Floats  # (strata, folds): a draw falls in the first fold whose edge is above it

    @classmethod
    def fit(
        cls,
        validation: Literal["none"] | Validation | None,
        seed: int,
        sample: Batch,
        names: list[str],
        strata: Integers,
        stratum_count: int,
    ) -> Self:
        """Places the edges so that each stratum (class) of the sample is shared out evenly."""
        if not isinstance(validation, Validation):
            return cls(seed, [], np.empty((stratum_count, 0)))
        draws = _draws(sample, names, seed)
        distinct = len(np.unique(draws))
        if distinct < max(min(PLENTY_OF_DISTINCT_ROWS, len(draws) / 2), validation.folds or 3):
            names, draws = [], _draws(sample, [], seed)
        if names and len(np.unique(draws + strata)) > len(np.unique(draws)) * 1.02:
            # The same inputs often have different classes, and still must not be parted.
            strata, stratum_count = np.zeros_like(strata), 1
        edges, passed = [], 0
        for stratum in range(stratum_count):
            own = np.unique(draws[strata == stratum])
            sizes = _fold_sizes(validation, passed, len(own))
            edges.append(
                np.append(own, 1.0 if validation.folds or len(own) else 0.0)[sizes.cumsum()]
            )
            passed += len(own)
        return cls(seed, names, np.array(edges))

    def folds(self, batch: Batch, strata: Integers) -> Integers:
        fold_count = self.edges.shape[1]
        if not fold_count:
            return np.full(len(batch), NEVER_HELD_OUT, np.int8)
        edges = self.edges[strata] if len(self.edges) > 1 else self.edges
        passed = (_draws(batch, self.names, self.seed)[:, None] >= edges).sum(axis=1)
        return np.where(passed < fold_count, passed, NEVER_HELD_OUT).astype(np.int8)


def _fold_sizes(validation: Validation, passed: int, rows: int) -> Integers:
    """Counts on from the rows of earlier strata, so that small classes even out."""
    if validation.folds:
        dealt = np.arange(passed, passed + rows) % validation.folds
        return np.bincount(dealt, minlength=validation.folds)
    before, after = np.ceil(np.array([passed, passed + rows]) * (validation.fraction or 0) - 1e-9)
    return np.array([max(0, min(int(after - before), rows - 1))])  # a class keeps a training row


def _draws(batch: Batch, names: list[str], seed: int) -> Floats:
    """For each row a number in [0, 1), whatever the order of the columns."""
    total = np.zeros(len(batch), np.uint64) if names else batch.positions.astype(np.uint64)
    for name in names:
        values = batch.columns[name]
        if isinstance(values, Categories):
            bits = np.array([*map(_checksum, values.values), 2**32], np.uint64)[values.codes]
        else:
            bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)  # -0.0 is 0.0
        total += _scramble(bits + np.uint64(_checksum(name)))
    return (_scramble(_scramble(total) + np.uint64(seed)) >> np.uint64(11)) / 2**53


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _scramble(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))

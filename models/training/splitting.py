"""Which rows are held out.

A row's place comes from a seeded hash of its values. So the split streams, copies of a row stay
together, and nearly every row keeps its side when a grown file is uploaded again.
"""

import math
import zlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fitserve.models.core.arrays import Floats, Integers
from fitserve.models.core.examples import NEVER_HELD_OUT
from fitserve.models.core.hashing import scramble
from fitserve.models.core.table import Batch, Categories
from fitserve.models.training.options import Validation
from fitserve.models.training.planning import Plan

# A row whose copies are more than this share of the table is an entry of a lookup table. To hold
# out all of them would lose it, so they are split by position.
FREQUENT_SHARE = 1 / 200


@dataclass(frozen=True)
class Split:
    seed: int
    names: list[str]  # the columns that are hashed; none means the row's position
    frequent: Floats  # the hashes of rows that are split by position
    edges: Floats  # (strata, folds): a draw falls in the first fold whose edge is above it
    repeated_share: float = 0  # of rows that have a copy, and are held out together with it

    @classmethod
    def fit(cls, plan: Plan, sample: Batch) -> Self:
        """Places the edges so that each class of the sample is shared out evenly."""
        validation, seed, classes = plan.options.validation, plan.options.seed, plan.goal.classes
        split = cls(seed, [], np.empty(0), np.empty((1, 0)))
        if not isinstance(validation, Validation):
            return split
        names, strata = _what_to_hash(plan, sample)
        if names:
            hashes, copies = np.unique(_hashes(sample, names, seed), return_counts=True)
            most = max(FREQUENT_SHARE * len(sample), min(len(hashes) / 10, 10))
            few = len(hashes) < (validation.folds or 0)
            frequent = few | (copies > most)
            repeated = float(copies[~frequent & (copies > 1)].sum() / len(sample))
            split = replace(split, names=names, frequent=hashes[frequent], repeated_share=repeated)
        draws, edges, passed = split._draws(sample), [], 0
        for stratum in range(len(classes) if classes and strata.any() else 1):
            own = np.unique(draws[strata == stratum])
            ends = _fold_sizes(validation, passed, len(own)).cumsum()
            edges.append(np.append(own, 1.0 if validation.folds else 0.0)[ends])
            passed += len(own)
        return replace(split, edges=np.array(edges))

    def folds(self, batch: Batch, actual: np.ndarray) -> Integers:
        fold_count = self.edges.shape[1]
        if not fold_count:
            return np.full(len(batch), NEVER_HELD_OUT, np.int8)
        edges = self.edges[actual] if len(self.edges) > 1 else self.edges
        passed = (self._draws(batch)[:, None] >= edges).sum(axis=1)
        return np.where(passed < fold_count, passed, NEVER_HELD_OUT).astype(np.int8)

    def _draws(self, batch: Batch) -> Floats:
        draws = _hashes(batch, self.names, self.seed)
        if len(self.frequent):
            return np.where(np.isin(draws, self.frequent), _hashes(batch, [], self.seed), draws)
        return draws


def _what_to_hash(plan: Plan, sample: Batch) -> tuple[list[str], Integers]:
    """The columns that make two rows copies, and the strata that can be shared out evenly."""
    inputs, one_stratum = [column.name for column in plan.inputs], np.zeros(len(sample), np.int32)
    classes = one_stratum if plan.goal.classes is None else plan.goal.actual(sample)
    hashes = _hashes(sample, inputs, 0)
    distinct = len(np.unique(hashes))
    keys = math.prod(float(c.distinct) if c.type == "category" else math.inf for c in plan.inputs)
    if keys <= 10 * distinct <= 5 * len(sample):  # a lookup table: its keys recur, new ones do not
        return [], classes
    if plan.goal.classes is None:
        return inputs + plan.goal.names, one_stratum
    classes_an_input = len(np.unique(hashes + classes)) / distinct
    if classes_an_input > 1.5:  # then equal rows are separate observations, not copies
        return [], classes
    # Edges of each class's own could part the rows that differ only in their class.
    return inputs, classes if classes_an_input < 1.02 else one_stratum


def _fold_sizes(validation: Validation, passed: int, rows: int) -> Integers:
    """Counts on from the rows of earlier strata, so that small classes even out."""
    if validation.folds:
        dealt = np.arange(passed, passed + rows) % validation.folds
        return np.bincount(dealt, minlength=validation.folds)
    before, after = np.ceil(np.array([passed, passed + rows]) * (validation.fraction or 0) - 1e-9)
    return np.array([max(0, min(int(after - before), rows - 1))])  # a class keeps a training row


def _hashes(batch: Batch, names: list[str], seed: int) -> Floats:
    """For each row a number in [0, 1), whatever the order of the columns."""
    total = np.zeros(len(batch), np.uint64) if names else batch.positions.astype(np.uint64)
    for name in names:
        values = batch.columns[name]
        if isinstance(values, Categories):
            bits = np.array([*map(_checksum, values.values), 2**32], np.uint64)[values.codes]
        else:
            bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)  # -0.0 is 0.0
        total += scramble(bits + np.uint64(_checksum(name)))
    return (scramble(scramble(total) + np.uint64(seed)) >> np.uint64(11)) / 2**53


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())

"""Which rows a model has learned from, as keys that say nothing of their values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fitserve.models.core.arrays import Floats, Mask
from fitserve.models.core.bundle import Arrays, filed, pack, unfiled, unpack
from fitserve.models.core.table import Batch
from fitserve.models.training.identity import Identity

MOST_KEYS = 500_000


@dataclass(frozen=True)
class Seen:
    """Of a large table only the keys below `share` are kept, which is a fair sample of any file."""

    identity: Identity  # of rows, or of groups
    share: float = 1.0
    learned: Floats = field(default_factory=lambda: np.empty(0))
    held_out: Floats = field(default_factory=lambda: np.empty(0))

    def adding(self, batch: Batch, is_held_out: Mask) -> Self:
        keys = self.identity.keys(batch)
        kept = keys < self.share
        learned, held_out = keys[kept & ~is_held_out], keys[kept & is_held_out]
        return self.merged(replace(self, learned=learned, held_out=held_out))

    def blank(self, part: int) -> Self:
        return type(self)(self.identity, self.share)

    def merged(self, other: Self) -> Self:
        share = min(self.share, other.share)
        learned = np.union1d(self.learned, other.learned)
        held_out = np.union1d(self.held_out, other.held_out)
        learned, held_out = learned[learned < share], held_out[held_out < share]
        while len(learned) + len(held_out) > MOST_KEYS:
            share /= 2
            learned, held_out = learned[learned < share], held_out[held_out < share]
        return replace(self, share=share, learned=learned, held_out=held_out)

    def all_learned(self) -> Self:
        learned = np.union1d(self.learned, self.held_out)
        return replace(self, learned=learned, held_out=np.empty(0))

    def has_learned(self, batch: Batch) -> Mask:
        return np.isin(self.identity.keys(batch), self.learned)

    def is_surely_new(self, batch: Batch) -> Mask:
        keys = self.identity.keys(batch)
        return (keys < self.share) & ~np.isin(keys, self.learned)


def pack_seen(records: Sequence[Seen]) -> bytes:
    arrays: Arrays = {}
    for index, seen in enumerate(records):
        own = {"learned": seen.learned, "held_out": seen.held_out}
        arrays |= filed(index, own | {"separate": seen.identity.separate})
    facts = [[s.identity.names, s.identity.all_separate, s.share] for s in records]
    return pack({"records": facts}, arrays)


def unpack_seen(data: bytes) -> list[Seen]:
    facts, arrays = unpack(data)
    records = []
    for index, (names, all_separate, share) in enumerate(facts["records"]):
        own = unfiled(index, arrays)
        records.append(Seen(Identity(names, all_separate, own.pop("separate")), share, **own))
    return records

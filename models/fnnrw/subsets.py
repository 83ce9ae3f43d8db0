"""Splitting the rows at random into subsets, each of which can be read on its own."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitserve.models.core.examples import Examples, ExampleSource


@dataclass(frozen=True)
class Subset:
    """Every part is dealt at random into equal hands, and the hands go round the subsets.

    One part gives `count` hands. With many parts a hand is a whole part, so each is read once.
    """

    rows: ExampleSource
    fold: int | None  # its rows are left out
    index: int
    count: int
    seed: int

    def pieces(self) -> Iterator[Examples]:
        parts = self.rows.part_count
        hands = min(self.count, math.ceil(4 * self.count / parts))
        mine = np.arange(self.index, parts * hands, self.count)
        # In random order, so that a time limit does not leave only the start of a sorted file.
        for piece in np.random.default_rng(self.seed).permutation(mine).tolist():
            part, hand = divmod(piece, hands)
            rows = self.rows.read(part)
            order = np.random.default_rng([self.seed, part]).permutation(len(rows))
            if self.fold is not None:
                order = order[rows.folds[order] != self.fold]
            yield rows[order[hand::hands]]

"""How each column's values were spread in training, as counts in a few bins."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from fitserve.models.core.arrays import Floats, Integers
from fitserve.models.core.frozen import Frozen
from fitserve.models.core.table import Categories

NUMBER_BINS = 10
MOST_COMMON_VALUES = 50
ROWS_OF_A_COMMON_VALUE = 10
MISSING, UNSEEN = -1, -2  # the last two bins of every column


class NumberBins(Frozen):
    """Each edge has a bin of its own besides those between edges, since one value may fill many
    rows. Unseen numbers lie outside the first and last edge."""

    edges: list[float]
    counts: list[int]

    @classmethod
    def fit(cls, values: Floats, earlier: Self | None = None) -> Self:
        """Adds to the earlier counts, if there are any."""
        ordered = np.sort(values[~np.isnan(values)])
        if earlier is None:
            places = np.linspace(0, len(ordered) - 1, NUMBER_BINS + 1).astype(int)
            edges = np.unique(ordered[places] if len(ordered) else [0.0]).tolist()
            counts = [0] * (2 * len(edges) + 1)
        else:
            lower = ordered[:1][ordered[:1] < earlier.edges[0]].tolist()
            higher = ordered[-1:][ordered[-1:] > earlier.edges[-1]].tolist()
            edges = [*lower, *earlier.edges, *higher]
            inside = [0, 0] * len(lower) + earlier.counts[:UNSEEN] + [0, 0] * len(higher)
            counts = inside + earlier.counts[UNSEEN:]
        added = cls(edges=edges, counts=counts).count(values)
        return cls(edges=edges, counts=(added + counts).tolist())

    def count(self, values: Floats) -> Integers:
        ordered = np.sort(values[~np.isnan(values)])
        ends = np.column_stack([ordered.searchsorted(self.edges, s) for s in ("left", "right")])
        inside = np.diff(ends.ravel())
        return np.array([*inside, len(ordered) - inside.sum(), len(values) - len(ordered)])


class CategoryBins(Frozen):
    """A bin for each common value, and one for the other values that the model knows."""

    common: list[str]
    counts: list[int]
    singles: int  # values that occurred once: about as many rows of a fresh sample are unseen

    @classmethod
    def fit(
        cls, values: Categories, known: Mapping[str | None, int], earlier: Self | None = None
    ) -> Self:
        """Adds to the earlier counts, if there are any."""
        if earlier is None:
            counts = values.counts()
            learned = [text for text in known if text is not None and text in counts]
            common = [text for text in learned if counts[text] >= ROWS_OF_A_COMMON_VALUE]
            common, singles = common[:MOST_COMMON_VALUES], sum(counts[t] == 1 for t in learned)
            earlier = cls(common=common, counts=[0] * (len(common) + 3), singles=singles)
        added = earlier.count(values, known)
        return earlier.model_copy(update={"counts": (added + earlier.counts).tolist()})

    def count(self, values: Categories, known: Mapping[str | None, int]) -> Integers:
        """`known` has the encoder's codes, which other spellings of a value share."""
        by_code = {known.get(text): place for place, text in enumerate(self.common)}
        places = {text: by_code.get(code, len(self.common)) for text, code in known.items()}
        places[None] = MISSING
        counts = np.zeros(len(self.common) + 3, np.int64)
        for text, rows in values.counts().items():
            counts[places.get(text, UNSEEN)] += rows
        return counts


Bins = NumberBins | CategoryBins

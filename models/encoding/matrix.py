"""Dense matrices with one column a row of the table, so that each input is contiguous."""

from collections.abc import Sequence

import numpy as np

from fitserve.models.core.arrays import Floats, Integers
from fitserve.models.core.examples import Examples


class OneHot:
    """One input a level; an unknown value sets none of them."""

    def __init__(self, levels: Sequence[int], chosen: Sequence[int]) -> None:
        sizes = np.array([levels[category] for category in chosen], np.intp)
        self.width = int(sizes.sum())
        # For each input: the category that it reads, and the code that sets it.
        self._category = np.repeat(np.array(chosen, np.intp), sizes)
        code = np.arange(self.width) - np.repeat(sizes.cumsum() - sizes, sizes) + 1
        self._code = code.astype(np.int16)[:, None]

    def write(self, codes: Integers, out: Floats) -> None:
        """(rows, categories) into (width, rows)."""
        if self.width:
            np.equal(codes.T[self._category], self._code, out=out)


def write_targets(examples: Examples, out: Floats) -> None:
    """One-hot classes or scaled numbers, into (outputs, rows)."""
    if examples.targets.ndim == 1:
        np.equal(examples.targets, np.arange(len(out))[:, None], out=out)
    else:
        out[...] = examples.targets.T


def mean_targets(sample: Examples, outputs: int) -> Floats:
    """(outputs, 1)"""
    shares = sample.weights / sample.weights.sum()
    if sample.targets.ndim == 1:
        return np.bincount(sample.targets.astype(np.intp), shares, outputs)[:, None].astype(float)
    return np.asarray(shares @ sample.targets)[:, None]


def quantile_bins(numbers: Floats, bins: int) -> Floats:
    """(2, numbers, bins, 1): each bin's start and its slope, which is 0 where the bin is empty."""
    edges = np.array([_edges(column, bins) for column in numbers.T])
    widths = np.diff(edges)
    slopes = np.divide(1, widths, out=np.zeros_like(widths), where=widths > 1e-4)
    return np.stack([edges[:, :-1], slopes])[..., None]


def _edges(column: Floats, bins: int) -> Floats:
    """Quantiles, but a value that fills many rows, such as zero, takes no more than a bin."""
    values, counts = np.unique(column, return_counts=True)
    cap = len(column) / bins
    for _ in range(8):
        cap = np.minimum(counts, cap).sum() / bins
    passed = np.minimum(counts, cap).cumsum()
    places = passed.searchsorted(np.linspace(passed[0], passed[-1], bins + 1))
    return values[np.minimum(places, len(values) - 1)]


def ramps(numbers: Floats, bins: Floats) -> Floats:
    """How far each of (numbers, rows) is through each bin: (numbers, bins, rows) in [0, 1]."""
    filled: Floats = numbers[:, None, :] - bins[0]
    filled *= bins[1]
    return filled.clip(0, 1, out=filled)


def new_level_places(before: Integers, after: Integers) -> Integers:
    """Where `np.insert` puts the inputs of the levels that each category has gained."""
    return np.repeat(before.cumsum(), after - before)

"""Bringing numbers to a size that networks learn from, and filling their gaps."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.core.family import Scaling

SOFT_LIMIT = 3.0
# Far past anything learned, yet small enough that no float32 layer overflows on it.
HARD_LIMIT = 1e15


@dataclass(frozen=True)
class Scaler:
    fill: Floats  # (columns,) stands in for a missing value
    centre: Floats
    factor: Floats
    soft_clip: bool

    @classmethod
    def fit(cls, numbers: Floats, scaling: Scaling) -> Self:
        """`numbers` is (columns, rows), NaN where missing."""
        fitted = np.array([_fit_column(values, scaling) for values in numbers]).reshape(-1, 3)
        fill, centre, factor = np.ascontiguousarray(fitted.T)
        return cls(fill, centre, factor, soft_clip=scaling == "robust")

    def apply(self, numbers: Floats, gaps: np.ndarray) -> Floats:
        """Scales (rows, columns) in place. `gaps` marks its NaNs."""
        np.copyto(numbers, self.fill, where=gaps)
        numbers -= self.centre
        numbers *= self.factor
        np.minimum(np.maximum(numbers, -HARD_LIMIT, out=numbers), HARD_LIMIT, out=numbers)
        if self.soft_clip:
            shrink = np.square(numbers)
            shrink *= SOFT_LIMIT**-2
            shrink += 1
            numbers /= np.sqrt(shrink, out=shrink)
        return numbers


def _fit_column(values: Floats, scaling: Scaling) -> tuple[float, float, float]:
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return 0.0, 0.0, 0.0
    low, median, high = ordered[[len(ordered) * quarter // 4 for quarter in (1, 2, 3)]]
    span = ordered[-1] - ordered[0]
    if scaling == "none":
        return median, 0.0, 1.0
    if span < np.finfo(np.float64).tiny:
        return median, median, 0.0  # nothing was learned about any other value
    if scaling == "minmax":
        return median, ordered[0], 1 / span
    if scaling == "standard":
        return median, ordered.mean(), 1 / (span * np.std(ordered / span))
    if high > low:
        return median, median, 1 / (high - low)
    # Mostly one value, so the scale comes from the others.
    return median, median, 1 / np.median(np.abs(ordered[ordered != median] - median))

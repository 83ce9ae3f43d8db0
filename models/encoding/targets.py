"""The scale on which a regression learns its targets."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from fitserve.models.core.arrays import Floats

# A target this many central ranges (1% to 99%) outside that range would swamp all other rows.
FENCE = 20
UNBOUNDED = float(np.finfo(np.float64).max)


@dataclass(frozen=True)
class TargetScale:
    centre: Floats  # (targets,)
    spread: Floats
    fences: Floats  # (2, targets): training targets are pulled in to these
    bounds: Floats  # (2, targets): predictions stay within these

    @classmethod
    def fit(cls, targets: Floats, scaling: Literal["standard", "minmax", "none"]) -> Self:
        """`targets` is (rows, targets)."""
        ones = np.ones(targets.shape[1])
        unbounded = np.outer([-UNBOUNDED, UNBOUNDED], ones)
        if scaling == "none":
            return cls(0 * ones, ones, unbounded, unbounded)
        low = np.quantile(targets, 0.01, axis=0, method="higher")
        high = np.quantile(targets, 0.99, axis=0, method="lower")
        margin = FENCE * (high - low)
        fences = np.where(margin > 0, [low - margin, high + margin], unbounded)
        kept = targets.clip(*fences)
        if scaling == "minmax":
            centre, spread = kept.min(axis=0), np.ptp(kept, axis=0)
        else:
            centre, spread = kept.mean(axis=0), kept.std(axis=0)
        return cls(centre, np.where(spread > 0, spread, 1), fences, _natural_bounds(targets))

    def outliers(self, targets: Floats) -> Floats:
        return np.extract(targets != targets.clip(*self.fences), targets)

    def scale(self, targets: Floats) -> Floats:
        scaled: Floats = (targets.clip(*self.fences) - self.centre) / self.spread
        return scaled

    def unscale(self, outputs: Floats) -> Floats:
        values = outputs * self.spread + self.centre
        return np.asarray(values.clip(*self.bounds))


def _natural_bounds(targets: Floats) -> Floats:
    """A floor or cap that rows pile up on, and zero under a target that is never negative.

    Any other end of the training range is only as far as the target has gone so far.
    """
    ends = np.array([targets.min(axis=0), targets.max(axis=0)])
    piled = (targets == ends[:, None]).sum(axis=1) >= max(10, 0.02 * len(targets))
    floor = np.where(ends[0] >= 0, 0, -UNBOUNDED)
    return np.where(piled, ends, [floor, np.full_like(floor, UNBOUNDED)])

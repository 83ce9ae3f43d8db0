"""The scale on which a regression learns its targets."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from fitserve.models.core.arrays import Floats

# A stray target, this many times the others' range beyond them, would swamp all other rows.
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
        fences = np.array([*map(_fences, targets.T)]).T
        kept = targets.clip(*fences)
        if scaling == "minmax":
            centre, spread = kept.min(axis=0), np.ptp(kept, axis=0)
        else:
            centre, spread = kept.mean(axis=0), kept.std(axis=0)
        return cls(
            centre,
            np.where(spread > 0, spread, 1),
            fences,
            np.array([*map(_natural_bounds, targets.T)]).T,
        )

    def unbounded(self) -> Self:
        return replace(self, bounds=np.outer([-UNBOUNDED, UNBOUNDED], np.ones(len(self.centre))))

    def admitting(self, targets: Floats) -> Self:
        """Without the bounds that these further targets pass, or a fence that many of them do."""
        unbounded = self.unbounded().bounds
        passed = np.array([targets < self.bounds[0], targets > self.bounds[1]]).any(axis=1)
        beyond = np.array([targets < self.fences[0], targets > self.fences[1]]).sum(axis=1)
        own = np.array([*map(_fences, targets.T)]).T
        fences = np.where(beyond > _most_strays(len(targets)), own, self.fences)
        return replace(self, fences=fences, bounds=np.where(passed, unbounded, self.bounds))

    def outliers(self, targets: Floats) -> Floats:
        return np.extract(targets != targets.clip(*self.fences), targets)

    def scale(self, targets: Floats) -> Floats:
        scaled: Floats = (targets.clip(*self.fences) - self.centre) / self.spread
        return scaled

    def unscale(self, outputs: Floats) -> Floats:
        values = outputs * self.spread + self.centre
        return np.asarray(values.clip(*self.bounds))


def _most_strays(rows: int) -> int:
    """More would be a pattern."""
    return 3 + rows // 20_000


def _fences(target: Floats) -> tuple[float, float]:
    """Far out; but where a stray lies beyond that, at the last ordinary value."""
    strays = min(len(target) // 20, _most_strays(len(target)))
    ordered = np.sort(target)
    margin = FENCE * (ordered[-1 - strays] - ordered[strays]) or UNBOUNDED
    low, high = ordered[strays] - margin, ordered[-1 - strays] + margin
    ordinary = ordered[(low <= ordered) & (ordered <= high)]
    return ordinary[0] if ordered[0] < low else low, ordinary[-1] if ordered[-1] > high else high


def _natural_bounds(target: Floats) -> tuple[float, float]:
    """A floor or cap that rows pile up on, and zero under a target that is never negative.

    Any other end of the training range is only as far as the target has gone so far.
    """
    values, counts = np.unique(target, return_counts=True)
    piled = (counts >= max(10, 0.02 * len(target))) & (counts > 10 * np.median(counts))
    floor = 0.0 if values[0] >= 0 else -UNBOUNDED
    return values[0] if piled[0] else floor, values[-1] if piled[-1] else UNBOUNDED

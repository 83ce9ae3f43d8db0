"""Split conformal prediction intervals (Lei et al. 2018), wider where errors are larger."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fitserve.models.core.arrays import Floats, Mask
from fitserve.models.core.errors import InvalidInputError

MOST_SCORES = 5_000
ROWS_A_KNOT = 100
MOST_KNOTS = 8


@dataclass(frozen=True)
class Intervals:
    knots: Floats  # (targets, knots): predictions, rising
    scales: Floats  # (targets, knots): the typical error of a prediction at each knot
    scores: Floats  # (targets, rows): held-out errors over their scales, rising

    @classmethod
    def fit(cls, predicted: Floats, actual: Floats, shaping: Mask, measuring: Mask) -> Self:
        """From held-out (rows, targets). Only the rows that measure decide the coverage."""
        errors = np.abs(actual - predicted)
        shapes = map(_shape, predicted[shaping].T, errors[shaping].T)
        knots, scales = np.array([*shapes]).transpose(1, 0, 2)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(measuring))[:MOST_SCORES]
        scores = errors[rows] / _scales_at(predicted[rows], knots, scales)
        return cls(knots, scales, np.sort(scores.T))

    def around(self, predicted: Floats, level: float) -> Floats:
        """(rows, targets, 2): ends that hold the truth with a probability of `level` or more."""
        rows = self.scores.shape[1]
        rank = max(math.ceil((rows + 1) * level - 1e-9), 1)
        if rank > rows:
            raise InvalidInputError(
                "too_few_rows_for_interval",
                f"An `interval` of {level:g} needs {math.ceil(level / (1 - level) - 1e-9):,} "
                f"held-out rows, and this model has {rows:,}. Ask for at most "
                f"{math.floor(1e4 * rows / (rows + 1)) / 1e4:g}, or train on more rows.",
            )
        reach = self.scores[:, rank - 1] * _scales_at(predicted, self.knots, self.scales)
        return np.stack([predicted - reach, predicted + reach], axis=-1)


def _scales_at(predicted: Floats, knots: Floats, scales: Floats) -> Floats:
    return np.column_stack([*map(np.interp, predicted.T, knots, scales)])


def _shape(predicted: Floats, errors: Floats) -> tuple[list[float], list[float]]:
    count = min(len(errors) // ROWS_A_KNOT, MOST_KNOTS)
    if count < 2:
        return [0.0], [1.0]
    bins = np.array_split(np.argsort(predicted, kind="stable"), count)
    least = 0.05 * errors.mean() or 1.0  # so that no interval shrinks to a point by luck
    return [predicted[b].mean() for b in bins], [errors[b].mean() + least for b in bins]

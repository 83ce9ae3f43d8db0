"""From class scores to probabilities that mean what they say."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar

from fitserve.models.core.arrays import Floats, Integers


@dataclass(frozen=True)
class Calibration:
    """A softmax with one fitted sharpness (Guo et al. 2017), so the likeliest class stays."""

    sharpness: float

    @classmethod
    def fit(cls, scores: Floats, classes: Integers, weights: Floats) -> Self:
        """Weighted like the training, so that it does not undo `class_weight`."""
        behind = (scores - scores.max(axis=1, keepdims=True)).T.copy()
        count = behind.shape[1]
        shares = weights / weights.sum()
        # One imagined row of no particular class: a few rows, all right, prove no certainty.
        doubt = 1 / (count + 2)
        actual = behind[classes, np.arange(count)]
        expected = shares @ ((1 - doubt) * actual + doubt * behind.mean(axis=0))

        def log_loss(log_sharpness: float) -> float:
            sharpness = np.exp(log_sharpness)
            normaliser = np.log(np.exp(sharpness * behind).sum(axis=0))
            return float(shares @ normaliser - sharpness * expected)

        best = minimize_scalar(log_loss, bounds=(-6, 6), options={"xatol": 1e-2})
        return cls(float(np.exp(best.x)))

    def probabilities(self, scores: Floats) -> Floats:
        """(rows, classes)"""
        odds: Floats = np.exp(self.sharpness * (scores - scores.max(axis=1, keepdims=True)))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

"""What both solvers share."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from fitserve.models.core.arrays import Floats
from fitserve.models.core.errors import TrainingError

# A ridge must be this many times the rounding floor for float32 sums to give float64's answer.
FLOOR_MARGIN = 30


class NeedsFloat64Error(Exception):
    """The ridge that is wanted is too near the rounding error of float32 sums."""


@dataclass(frozen=True)
class Solution:
    weights: Floats  # (features, outputs)
    ridge: float  # on the layer's own scale
    residual: float
    converged: bool
    rounds: int | None
    rows: int
    complete: bool  # whether all rows were summed up within the time limit


class Factor:
    """The Cholesky factor of gram + shift I."""

    def __init__(self, gram: Floats, shift: float) -> None:
        shifted = np.array(gram).T  # symmetric, so this is the same in LAPACK's order
        shifted[np.diag_indices_from(shifted)] += shift
        self._lower, failed = lapack.dpotrf(shifted, lower=1, clean=0, overwrite_a=1)
        if failed or not np.isfinite(self._lower.diagonal()).all():
            raise TrainingError(
                "singular",
                "The equations for the output weights have no stable solution. Use a larger "
                '`ridge` (or `sigma`), and "scaling": "robust" if numbers are large.',
            )

    def solve(self, right: Floats) -> Floats:
        solved: Floats = lapack.dpotrs(self._lower, right, lower=1)[0]
        return solved


def relative(size: Floats, to: Floats) -> float:
    return float(np.linalg.norm(size) / max(float(np.linalg.norm(to)), 1e-300))

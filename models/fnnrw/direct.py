"""The direct solver: add up the subsets and solve once."""

from collections.abc import Generator
from functools import partial

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.core.blas import blas_threads
from fitserve.models.core.progress import Progress
from fitserve.models.fnnrw.problem import Problem
from fitserve.models.fnnrw.solution import Factor, PrecisionError, Solution
from fitserve.models.fnnrw.sums import misfit

SUMMING_SHARE = 0.8  # of the time, roughly
ACCURACY = 1e-4  # the most that rounding may move a typical output, of the targets' spread
MOST_REFINEMENTS = 8
REFINABLE_MARGIN = 2  # each refinement divides the error by at least the ridge over the floor


def solve_directly(problem: Problem) -> Generator[Progress, None, Solution]:
    each = problem.executor.map(problem.sum_up, problem.subsets)
    total = next(each)
    for done, sums in enumerate(each, start=2):
        yield Progress(stage="summing", fraction=SUMMING_SHARE * done / len(problem.subsets))
        total += sums
    yield Progress(stage="solving", fraction=SUMMING_SHARE)
    rounding = total.rounding()
    ridge = problem.ridge(rounding, lambda: total, REFINABLE_MARGIN)
    with blas_threads(problem.executor.workers):
        factor = Factor(total.gram, ridge)
    weights = factor.solve(total.moments)
    if problem.is_float32 and total.complete:
        # For weights of unit size, rounding moves them by `stray` and the outputs by this much.
        stray = factor.solve(rounding[:, None])[:, 0]
        squared_error = (stray @ rounding - ridge * stray @ stray) / len(weights)
        tolerable = ACCURACY**2 * total.target_squares / max(float(squared_error), 1e-300)
        weights = _refined(problem, factor, ridge, weights, tolerable)
    return Solution(weights, ridge, total.rows, total.complete)


def _refined(
    problem: Problem, factor: Factor, ridge: float, weights: Floats, tolerable: float
) -> Floats:
    """Iterative refinement, until the squared size of the last correction is `tolerable`.

    A pass over the rows costs a fraction of summing them up, and leaves an error in proportion
    to its own correction.
    """
    correction = weights
    for _ in range(MOST_REFINEMENTS):
        if np.sum(correction**2) <= tolerable:
            return weights
        remeasure = partial(misfit, problem.layer, problem.output_centres, weights)
        left = sum(problem.executor.map(remeasure, problem.subsets)) - ridge * weights
        correction = factor.solve(left)
        weights = weights + correction
    raise PrecisionError

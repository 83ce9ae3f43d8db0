"""The direct solver: add up the subsets and solve once."""

from collections.abc import Generator
from functools import partial

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.core.blas import blas_threads
from fitserve.models.core.progress import Progress
from fitserve.models.fnnrw.problem import Problem
from fitserve.models.fnnrw.solution import Factor, PrecisionError, Solution, relative
from fitserve.models.fnnrw.sums import Sums, misfit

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
    ridge = problem.ridge(total.rounding(), lambda: total, REFINABLE_MARGIN)
    with blas_threads(problem.executor.workers):
        factor = Factor(total.gram, ridge)
    weights = factor.solve(total.moments)
    residual = relative(total.gram @ weights + ridge * weights - total.moments, total.moments)
    if problem.is_float32 and total.complete:
        weights = _refined(problem, total, factor, ridge, weights)
    return Solution(weights, ridge, residual, True, None, total.rows, total.complete)


def _refined(
    problem: Problem, total: Sums, factor: Factor, ridge: float, weights: Floats
) -> Floats:
    """Iterative refinement, for as long as rounding could show in the outputs.

    A pass over the rows costs a fraction of summing them up, and leaves an error in proportion
    to its own correction.
    """
    stray = factor.solve(total.rounding()[:, None])
    squared_error_a_weight = np.vdot(stray, total.gram @ stray) / len(weights)
    correction = weights
    for _ in range(MOST_REFINEMENTS):
        if squared_error_a_weight * np.sum(correction**2) <= ACCURACY**2 * total.target_squares:
            return weights
        remeasure = partial(misfit, problem.layer, problem.output_centres, weights)
        left = sum(problem.executor.map(remeasure, problem.subsets)) - ridge * weights
        correction = factor.solve(left)
        weights = weights + correction
    raise PrecisionError

"""The direct solver: add up the subsets and solve once."""

from collections.abc import Generator

from fitserve.models.core.blas import blas_threads
from fitserve.models.core.progress import Progress
from fitserve.models.fnnrw.problem import Problem
from fitserve.models.fnnrw.solution import Factor, Solution, relative

SUMMING_SHARE = 0.8  # of the time, roughly


def solve_directly(problem: Problem) -> Generator[Progress, None, Solution]:
    each = problem.executor.map(problem.sum_up, problem.subsets)
    total = next(each)
    for done, sums in enumerate(each, start=1):
        yield Progress(stage="summing", fraction=SUMMING_SHARE * (done + 1) / len(problem.subsets))
        total += sums
    yield Progress(stage="solving", fraction=SUMMING_SHARE)
    with blas_threads(problem.executor.workers):
        ridge = problem.ridge(total.rounding(), lambda: total)
        weights = Factor(total.gram, ridge).solve(total.moments)
    residual = relative(total.gram @ weights + ridge * weights - total.moments, total.moments)
    return Solution(weights, ridge, residual, True, None, total.rows, total.complete)

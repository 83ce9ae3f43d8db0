"""A fit: draw the layer, sum up the subsets, solve; for each fold and for all rows."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.core.checkpoints import Section
from fitserve.models.core.errors import Notice
from fitserve.models.core.examples import NEVER_HELD_OUT
from fitserve.models.core.family import Fit, FitSummary, Job
from fitserve.models.core.progress import Progress, in_turn, within
from fitserve.models.encoding.matrix import mean_targets
from fitserve.models.fnnrw.continuing import inherit
from fitserve.models.fnnrw.direct import solve_directly
from fitserve.models.fnnrw.drawing import draw_layer
from fitserve.models.fnnrw.iterative import solve_iteratively
from fitserve.models.fnnrw.network import FnnrwNetwork
from fitserve.models.fnnrw.problem import Problem
from fitserve.models.fnnrw.recipe import Recipe, shares_layer
from fitserve.models.fnnrw.solution import PrecisionError, Solution
from fitserve.models.fnnrw.subsets import Subset


@dataclass(frozen=True)
class _Solved:
    problem: Problem
    solution: Solution

    def network(self, weights: Floats) -> FnnrwNetwork:
        layer, centres = self.problem.layer, self.problem.output_centres
        dtype = layer.weights.dtype
        return FnnrwNetwork(layer, np.ascontiguousarray(weights.T, dtype), centres.astype(dtype))


def fit(recipe: Recipe, job: Job) -> Generator[Progress, None, Fit]:
    shared = job.fold_count > 1 and (bool(job.earlier) or shares_layer(recipe, job.row_count))
    folds: list[int | None] = [] if shared else [*range(job.fold_count)]
    if not folds or (job.fold_count > 1 and job.for_publishing):
        folds.append(None)
    networks = []
    for turn, fold in enumerate(folds):
        deadline = in_turn(turn, len(folds), job.deadline)
        work = _fit_one(recipe, job, fold, deadline, job.fold_count * shared)
        # The learning curve is that of the published network, which comes last.
        last = yield from within(
            work, turn / len(folds), (turn + 1) / len(folds), measured=turn + 1 == len(folds)
        )
        solution = last.solution
        networks += [last.network(weights) for weights in (*solution.by_fold, solution.weights)]
    summary = FitSummary(
        ridge=solution.ridge / last.problem.layer.ridge_scale,
        dtype="float32" if last.problem.is_float32 else "float64",
        rounds=solution.rounds,
        residual=solution.residual,
        converged=solution.converged,
    )
    return Fit(
        networks[-1:],
        [[network] for network in networks[: job.fold_count]],
        summary,
        list(_warnings(recipe, solution)),
        _statistics(last, job) if job.for_publishing else None,
    )


def _fit_one(
    recipe: Recipe, job: Job, fold: int | None, deadline: float, shared_folds: int
) -> Generator[Progress, None, _Solved]:
    rng, sample = np.random.default_rng(job.seed), job.sample.training(fold)
    if job.earlier:
        layer, centres, earlier = inherit(job.earlier, job.layout, rng)
    else:
        layer, earlier = draw_layer(recipe, job.layout, sample, rng, not shared_folds), None
        centres = mean_targets(sample, job.layout.outputs) * (not recipe.published)
        # As they will be stored, so that sums added later have the very same.
        centres = centres.astype(recipe.dtype).astype(np.float64)
    subsets = [Subset(job.rows, fold, i, recipe.subsets, job.seed) for i in range(recipe.subsets)]

    def solve(dtype: str) -> Generator[Progress, None, _Solved]:
        checkpoints = Section(job.checkpoints, f"fold{'' if fold is None else fold}/{dtype}")
        problem = Problem(
            recipe,
            layer.astype(dtype),
            centres,
            subsets,
            job.executor,
            deadline,
            checkpoints,
            earlier,
            shared_folds,
        )
        if recipe.solver == "direct":
            return _Solved(problem, (yield from solve_directly(problem)))
        return _Solved(problem, (yield from solve_iteratively(problem, rng)))

    yield Progress(stage="summing", fraction=0)
    try:
        return (yield from solve(layer.weights.dtype.name))
    except PrecisionError:
        if layer.weights.dtype == "float64":
            raise
        return (yield from solve("float64"))


def _statistics(solved: _Solved, job: Job) -> bytes:
    sums = solved.solution.sums()
    if job.fold_count == 1:
        # No more than a quarter as many as parts, each of which is then read only once.
        many = min(len(solved.problem.subsets), job.rows.part_count // 4)
        count = max(min(job.executor.threads, job.rows.part_count), many)
        held_out = [Subset(job.rows, NEVER_HELD_OUT, i, count, job.seed) for i in range(count)]
        deadline = math.inf if solved.solution.complete else job.deadline
        for more in job.executor.map(replace(solved.problem, deadline=deadline).sum_up, held_out):
            sums += more
    return sums.to_bytes()


def _warnings(recipe: Recipe, solution: Solution) -> Iterator[Notice]:
    if not solution.complete:
        yield Notice(
            code="time_limit_reached",
            message=f"The `time_limit` came after {solution.rows:,} rows, so the network was "
            "fitted to those alone.",
        )
    if not solution.converged:
        remedy = (
            "Raise `max_rounds` or the `time_limit`"
            if recipe.learning_rate == "auto"
            else 'A fixed step stops long before the solution. Use "learning_rate": "auto"'
        )
        yield Notice(
            code="not_converged",
            message=f"The iterative solver did not converge: after {solution.rounds} rounds the "
            f"residual is {solution.residual:.2g}, and the tolerance {recipe.tolerance:g}. "
            f'{remedy}, or use "solver": "direct".',
        )

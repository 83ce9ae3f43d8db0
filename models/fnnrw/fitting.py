"""A fit: draw the layer, sum up the subsets, solve; once for each fold and once for all rows."""

import time
from collections.abc import Generator, Iterator

import numpy as np

from fitserve.models.core.errors import Notice
from fitserve.models.core.family import Fit, FitSummary, Job
from fitserve.models.core.progress import Progress, within
from fitserve.models.encoding.matrix import mean_targets
from fitserve.models.fnnrw.direct import solve_directly
from fitserve.models.fnnrw.drawing import draw_layer
from fitserve.models.fnnrw.iterative import solve_iteratively
from fitserve.models.fnnrw.network import FnnrwNetwork, HiddenLayer
from fitserve.models.fnnrw.problem import Problem
from fitserve.models.fnnrw.recipe import Recipe
from fitserve.models.fnnrw.solution import PrecisionError, Solution
from fitserve.models.fnnrw.subsets import Subset


def fit(recipe: Recipe, job: Job) -> Generator[Progress, None, Fit]:
    folds: list[int | None] = [0] if job.fold_count == 1 else [*range(job.fold_count), None]
    networks = []
    for turn, fold in enumerate(folds):
        left = len(folds) - turn
        deadline = time.time() + (job.deadline - time.time()) / left
        # The learning curve is that of the published network, which comes last.
        network, solution = yield from within(
            _fit_one(recipe, job, fold, deadline), turn, len(folds), measured=left == 1
        )
        networks.append(network)
    summary = FitSummary(
        ridge=solution.ridge / network.layer.ridge_scale,
        dtype="float32" if network.output_weights.dtype == "float32" else "float64",
        rounds=solution.rounds,
        residual=solution.residual,
        converged=solution.converged,
    )
    return Fit(
        [network],
        [[n] for n in networks[: job.fold_count]],
        summary,
        list(_warnings(recipe, solution)),
    )


def _fit_one(
    recipe: Recipe, job: Job, fold: int | None, deadline: float
) -> Generator[Progress, None, tuple[FnnrwNetwork, Solution]]:
    rng, sample = np.random.default_rng(job.seed), job.sample.training(fold)
    layer = draw_layer(recipe, job.layout, sample, rng)
    centres = mean_targets(sample, job.layout.outputs) * (not recipe.published)
    subsets = [Subset(job.rows, fold, i, recipe.subsets, job.seed) for i in range(recipe.subsets)]

    def solve(layer: HiddenLayer) -> Generator[Progress, None, Solution]:
        problem = Problem(recipe, layer, centres, subsets, job.executor, deadline)
        if recipe.solver == "direct":
            return solve_directly(problem)
        return solve_iteratively(problem, rng)

    yield Progress(stage="summing", fraction=0)
    try:
        solution = yield from solve(layer)
    except PrecisionError:
        if recipe.dtype == "float64":
            raise
        layer = layer.astype("float64")
        solution = yield from solve(layer)
    dtype = layer.weights.dtype
    output_weights = np.ascontiguousarray(solution.weights.T, dtype)
    return FnnrwNetwork(layer, output_weights, centres.astype(dtype)), solution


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

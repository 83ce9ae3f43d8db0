"""Networks with random weights as a Family."""

from collections.abc import Generator, Mapping
from typing import Any

from fitserve.models.core.arrays import Floats
from fitserve.models.core.errors import InvalidInputError
from fitserve.models.core.examples import Layout
from fitserve.models.core.family import Cost, Fit, Job, Preparation
from fitserve.models.core.presets import filled_in
from fitserve.models.core.progress import Progress
from fitserve.models.fnnrw.fitting import fit
from fitserve.models.fnnrw.network import FnnrwNetwork, HiddenLayer, Structure
from fitserve.models.fnnrw.recipe import recipe_for
from fitserve.models.fnnrw.spec import FnnrwSpec


class Fnnrw:
    def complete(self, spec: FnnrwSpec, layout: Layout, rows: int) -> FnnrwSpec:
        if (spec.subsets or 1) > rows:
            raise InvalidInputError(
                "impossible_spec", f"`subsets` is {spec.subsets}, but there are only {rows} rows."
            )
        return filled_in(spec, recipe_for(spec, rows))

    def preparation(self, spec: FnnrwSpec) -> Preparation:
        assert spec.scaling
        assert spec.dtype
        return Preparation(
            scaling=spec.scaling,
            target_scaling="none" if spec.scaling == "none" else "standard",
            most_levels=100,
            dtype=spec.dtype,
            folds_below=2_000,
        )

    def cost(self, spec: FnnrwSpec, layout: Layout, rows: int, fold_count: int) -> Cost:
        recipe = recipe_for(spec, rows)
        units = recipe.hidden_units
        matrices = 2 * recipe.subsets if recipe.solver == "iterative" else min(recipe.subsets, 3)
        return Cost(
            weight_bytes=8 * units * (layout.width + 2 + layout.outputs),
            memory_bytes=8 * units**2 * (matrices + 2),
        )

    def fit(self, spec: FnnrwSpec, job: Job) -> Generator[Progress, None, Fit]:
        return fit(recipe_for(spec, job.row_count), job)

    def restore(self, structure: Mapping[str, Any], tensors: Mapping[str, Floats]) -> FnnrwNetwork:
        layer = HiddenLayer(
            Structure.model_validate(structure), tensors["weights"], tensors["centres"]
        )
        return FnnrwNetwork(layer, tensors["output_weights"], tensors["output_centres"])

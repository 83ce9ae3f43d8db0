"""Networks with random weights as a Family."""

from collections.abc import Generator, Mapping
from typing import Any

from fitserve.models.core.arrays import Floats
from fitserve.models.core.errors import InvalidInputError
from fitserve.models.core.examples import Layout
from fitserve.models.core.family import Before, Cost, Fit, FitSummary, Job, Preparation
from fitserve.models.core.presets import around, filled_in, inheriting
from fitserve.models.core.progress import Progress
from fitserve.models.fnnrw.fitting import fit
from fitserve.models.fnnrw.network import FnnrwNetwork, HiddenLayer, Structure
from fitserve.models.fnnrw.recipe import FOLDS_BELOW, recipe_for, shares_layer
from fitserve.models.fnnrw.spec import FnnrwSpec

# What adding rows cannot change. They are always added by the direct solver, which is exact.
_SHAPE = ("preset", "hidden_units", "activation", "init", "r", "s", "scaling", "dtype", "solver")


class Fnnrw:
    def complete(self, spec: FnnrwSpec, layout: Layout, rows: int) -> FnnrwSpec:
        if (spec.subsets or 1) > rows:
            raise InvalidInputError(
                "impossible_spec", f"`subsets` is {spec.subsets}, but there are only {rows} rows."
            )
        return filled_in(spec, recipe_for(spec, rows))

    def continued(
        self, spec: FnnrwSpec, before: Before[FnnrwSpec], layout: Layout, rows: int
    ) -> FnnrwSpec:
        direct = before.spec.model_copy(update={"solver": "direct"})
        spec = inheriting(spec, direct, _SHAPE)
        if spec.ridge is None:
            spec = spec.model_copy(update={"ridge": before.summary.ridge})
        return self.complete(spec, layout, rows)

    def settled(self, spec: FnnrwSpec, summary: FitSummary) -> FnnrwSpec:
        return spec

    def search_space(self, spec: FnnrwSpec) -> dict[str, Any]:
        assert spec.hidden_units
        return {
            "hidden_units": around(min(spec.hidden_units, 1_000), 3) | {"low": 50},
            "activation": ["sigmoid", "relu"],
            "r": around(0.1, 4),
            "s": around(3, 3),
        }

    def preparation(self, spec: FnnrwSpec) -> Preparation:
        assert spec.scaling
        assert spec.dtype
        return Preparation(
            scaling=spec.scaling,
            target_scaling="none" if spec.scaling == "none" else "standard",
            most_levels=100,
            dtype=spec.dtype,
            folds_below=FOLDS_BELOW,
        )

    def cost(self, spec: FnnrwSpec, layout: Layout, rows: int, fold_count: int) -> Cost:
        recipe = recipe_for(spec, rows)
        units = recipe.hidden_units
        apart = fold_count if shares_layer(recipe, rows) else 1
        direct = min(recipe.subsets, 3) * max(apart, 1)
        kept = 2 * recipe.subsets if recipe.solver == "iterative" else 0
        return Cost(
            weight_bytes=8 * units * (layout.width + 2 + layout.outputs),
            memory_bytes=8 * units**2 * ((kept or direct) + 3),
            kept_bytes=8 * units**2 * kept,
        )

    def fit(self, spec: FnnrwSpec, job: Job) -> Generator[Progress, None, Fit]:
        return fit(recipe_for(spec, job.row_count), job)

    def restore(self, structure: Mapping[str, Any], tensors: Mapping[str, Floats]) -> FnnrwNetwork:
        layer = HiddenLayer(
            Structure.model_validate(structure), tensors["weights"], tensors["centres"]
        )
        return FnnrwNetwork(layer, tensors["output_weights"], tensors["output_centres"])

"""Back-propagation networks as a Family."""

from collections.abc import Generator, Mapping
from typing import Any, Literal

import numpy as np

from fitserve.models.bpnn.fitting import fit
from fitserve.models.bpnn.network import BpnnNetwork, Structure, Wiring
from fitserve.models.bpnn.recipe import FOLDS_BELOW, Recipe, recipe_for
from fitserve.models.bpnn.spec import BpnnSpec
from fitserve.models.core.arrays import Floats
from fitserve.models.core.examples import Layout
from fitserve.models.core.family import Cost, Fit, Job, Preparation
from fitserve.models.core.presets import filled_in
from fitserve.models.core.progress import Progress


class Bpnn:
    def complete(self, spec: BpnnSpec, layout: Layout, rows: int) -> BpnnSpec:
        return filled_in(spec, recipe_for(spec, layout, rows))

    def preparation(self, spec: BpnnSpec) -> Preparation:
        assert spec.scaling
        assert spec.dtype
        return Preparation(
            scaling=spec.scaling,
            target_scaling=_target_scaling(spec),
            most_levels=256 if spec.embedding == "none" else 10_000,
            dtype=spec.dtype,
            folds_below=FOLDS_BELOW.get(spec.preset),
        )

    def cost(self, spec: BpnnSpec, layout: Layout, rows: int, fold_count: int) -> Cost:
        recipe = recipe_for(spec, layout, rows)
        wiring = wiring_for(recipe, layout)
        weights = wiring.weight_count
        signals = recipe.batch_size * (wiring.height + sum(layer.units for layer in wiring.layers))
        size = np.dtype(recipe.dtype).itemsize * recipe.ensemble * max(fold_count, 1)
        return Cost(weight_bytes=size * weights, memory_bytes=size * (7 * weights + 4 * signals))

    def fit(self, spec: BpnnSpec, job: Job) -> Generator[Progress, None, Fit]:
        recipe = recipe_for(spec, job.layout, job.row_count)
        return fit(wiring_for(recipe, job.layout), recipe, job)

    def restore(self, structure: Mapping[str, Any], tensors: Mapping[str, Floats]) -> BpnnNetwork:
        return BpnnNetwork(Wiring(Structure.model_validate(structure)), tensors)


def _target_scaling(spec: BpnnSpec) -> Literal["standard", "minmax", "none"]:
    if spec.scaling == "none":
        return "none"
    # Any other activation bounds the outputs, so the targets must lie within its bounds.
    return "standard" if spec.output_activation == "identity" else "minmax"


def wiring_for(recipe: Recipe, layout: Layout) -> Wiring:
    output = recipe.output_activation
    structure = Structure(
        layout=layout,
        embedding=recipe.embedding,
        hidden=recipe.layers,
        # Under cross-entropy the network gives class scores, which calibration then squashes.
        output_activation="identity"
        if output == "softmax" or recipe.cost == "cross_entropy"
        else output,
        hidden_bias=not recipe.textbook,
    )
    return Wiring(structure)

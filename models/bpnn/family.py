"""Back-propagation networks as a Family."""

import math
from collections.abc import Generator, Mapping, Sequence
from typing import Any, Literal, cast

import numpy as np

from fitserve.models.bpnn.fitting import fit
from fitserve.models.bpnn.growing import grown
from fitserve.models.bpnn.network import BpnnNetwork, Structure, Wiring
from fitserve.models.bpnn.recipe import FOLDS_BELOW, Recipe, recipe_for
from fitserve.models.bpnn.spec import BpnnSpec
from fitserve.models.core.arrays import Floats
from fitserve.models.core.examples import Layout
from fitserve.models.core.family import Before, Cost, Fit, FitSummary, Job, Preparation
from fitserve.models.core.presets import around, filled_in, inheriting
from fitserve.models.core.progress import Progress

# What training further cannot change, and what it keeps unless told otherwise.
_SHAPE = ("preset", "layers", "output_activation", "cost", "scaling", "embedding", "dtype")
_HABITS = ("optimizer", "momentum", "schedule", "weight_decay", "dropout")
MOST_FURTHER_EPOCHS = 30
GENTLE_RATE = 0.15  # of a new network's: at the full rate the new rows would wipe out the old


class Bpnn:
    def complete(self, spec: BpnnSpec, layout: Layout, rows: int) -> BpnnSpec:
        return filled_in(spec, recipe_for(spec, layout, rows))

    def continued(
        self, spec: BpnnSpec, before: Before[BpnnSpec], layout: Layout, rows: int
    ) -> BpnnSpec:
        earlier = before.spec
        spec = inheriting(spec, earlier, _SHAPE)
        defaults = {name: getattr(earlier, name) for name in _HABITS}
        if spec.preset != "textbook":
            usual = self.complete(spec, layout, rows).epochs or 1
            defaults["epochs"] = min(usual, MOST_FURTHER_EPOCHS, math.ceil(rows / 10))
        defaults["ensemble"] = before.networks_a_fold
        spec = spec.model_copy(
            update={k: v for k, v in defaults.items() if getattr(spec, k) is None}
        )
        complete = self.complete(spec, layout, rows)
        if spec.learning_rate is not None:
            return complete
        assert complete.learning_rate
        assert earlier.learning_rate
        gentle = math.inf if spec.preset == "textbook" else complete.learning_rate * GENTLE_RATE
        rate = float(f"{min(earlier.learning_rate, gentle):.3g}")
        return complete.model_copy(update={"learning_rate": rate})

    def settled(self, spec: BpnnSpec, summary: FitSummary) -> BpnnSpec:
        return spec.model_copy(update={"epochs": math.ceil(summary.best_epoch or 1)})

    def search_space(self, spec: BpnnSpec) -> dict[str, Any]:
        assert spec.learning_rate
        return {
            "learning_rate": around(spec.learning_rate, 4),
            "weight_decay": around(spec.weight_decay or 0.01, 8),
            "dropout": [0, 0.1, 0.25],
            "embedding": ["piecewise", "periodic", "none"],
        }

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
        if job.earlier is None:
            return fit(wiring_for(recipe, job.layout), recipe, job, [])
        networks = cast(Sequence[BpnnNetwork], job.earlier.networks)
        starts = [grown(network, job.layout, job.earlier.output_places) for network in networks]
        return fit(starts[0].wiring, recipe, job, starts)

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

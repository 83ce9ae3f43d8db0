"""All learned tensors in one flat buffer, so that an optimiser step is a handful of calls."""

import math
from collections.abc import Mapping

import numpy as np

from fitserve.models.bpnn.costs import smooth
from fitserve.models.bpnn.network import Wiring
from fitserve.models.bpnn.recipe import Recipe
from fitserve.models.core.arrays import Floats
from fitserve.models.core.examples import Examples
from fitserve.models.encoding.matrix import mean_targets


def views(flat: Floats, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Floats]:
    pieces = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {name: p.reshape(shape) for (name, shape), p in zip(shapes.items(), pieces, strict=True)}


def initial_tensors(
    wiring: Wiring, recipe: Recipe, sample: Examples, rng: np.random.Generator
) -> dict[str, Floats]:
    tensors: dict[str, Floats] = {}
    for embedding in wiring.embeddings:
        tensors |= embedding.initial(sample.inputs.numbers, rng)
    shapes = wiring.shapes()
    for index in range(len(wiring.layers)):
        shape = shapes[f"layer{index}"]
        weights = rng.uniform(-1, 1, shape)
        if not recipe.textbook:
            # The output layer starts at zero, so training starts from the best constant guess.
            is_output = index == len(wiring.layers) - 1
            weights *= 0 if is_output else math.sqrt(3 / shape[1])
        tensors[f"layer{index}"] = weights
    if recipe.output_activation == "softmax" and not recipe.textbook:
        shares = mean_targets(sample, len(weights))[:, 0]
        smooth(shares, recipe.label_smoothing)
        log_odds = np.log(shares)
        weights[:, -1] = log_odds - log_odds.mean()
    return tensors

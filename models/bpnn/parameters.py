"""All learned tensors in one flat buffer, so that an optimiser step is a handful of calls."""

import math
from collections.abc import Mapping

import numpy as np

from fitserve.models.bpnn.network import Wiring
from fitserve.models.core.arrays import Floats

INIT_GAIN = 1.0
BIAS_SPREAD = 0.0


def views(flat: Floats, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Floats]:
    pieces = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {name: p.reshape(shape) for (name, shape), p in zip(shapes.items(), pieces, strict=True)}


def initial_tensors(
    wiring: Wiring, textbook: bool, numbers: Floats, rng: np.random.Generator
) -> dict[str, Floats]:
    tensors: dict[str, Floats] = {}
    for embedding in wiring.embeddings:
        tensors |= embedding.initial(numbers, rng)
    shapes = wiring.shapes()
    for index in range(len(wiring.layers)):
        shape = shapes[f"layer{index}"]
        weights = rng.uniform(-1, 1, shape)
        if not textbook:
            # The output layer starts at zero, so training starts from a sound guess.
            is_output = index == len(wiring.layers) - 1
            weights *= 0 if is_output else INIT_GAIN * math.sqrt(3 / shape[1])
        tensors[f"layer{index}"] = weights
    return tensors

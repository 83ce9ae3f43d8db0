"""Drawing the hidden layer."""

import math

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.core.examples import Examples
from fitserve.models.fnnrw.network import HiddenLayer, Structure
from fitserve.models.fnnrw.recipe import Recipe

CENTRING_ROWS = 256


def draw_layer(
    recipe: Recipe, structure: Structure, sample: Examples, rng: np.random.Generator
) -> HiddenLayer:
    """`sample` is of training rows."""
    shape = (recipe.hidden_units, structure.layout.width)
    flattest = math.log((1 - recipe.r) / recipe.r)
    if recipe.init == "uniform":
        slopes, biases = rng.uniform(-1, 1, shape), rng.uniform(-1, 1, shape[0])
    elif recipe.init == "interval":
        slopes = rng.choice([-1, 1], shape) * rng.uniform(flattest, recipe.s * flattest, shape)
        biases = -(slopes * rng.random(shape)).sum(axis=1)
    else:
        spans = rng.uniform(flattest, recipe.s * flattest, shape[0])
        points = structure.matrix(sample.at_most(2000, rng).inputs, np.dtype("float32"))[:-1].T
        slopes = rng.standard_normal(shape)
        slopes *= (spans / (2 * (points[:500] @ slopes.T).std(axis=0) + 1e-6))[:, None]
        biases = -(slopes * points[rng.integers(len(points), size=shape[0])]).sum(axis=1)
    return _layer(recipe, structure, np.column_stack([slopes, biases]), sample, rng)


def _layer(
    recipe: Recipe,
    structure: Structure,
    weights: Floats,
    sample: Examples,
    rng: np.random.Generator,
) -> HiddenLayer:
    is_sigmoid, units = recipe.activation == "sigmoid", len(weights)
    plain = HiddenLayer(
        structure, weights / (1 + is_sigmoid), np.full((units, 1), -1.0 * is_sigmoid)
    )
    plain = plain.astype(recipe.dtype)
    if recipe.published:
        return plain
    # Centred units keep the sums small, and with them the rounding error of float32.
    means = plain.features(sample.at_most(CENTRING_ROWS, rng).inputs)[:units].mean(axis=1)
    return HiddenLayer(structure, plain.weights, plain.centres + means[:, None])

"""What a small fit says about the directions in which the target changes.

This is the average gradient outer product of Radhakrishnan et al. 2024.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.core.examples import Examples, InMemory
from fitserve.models.encoding.matrix import mean_targets
from fitserve.models.fnnrw.network import HiddenLayer
from fitserve.models.fnnrw.ridge import choose_ridge
from fitserve.models.fnnrw.solution import FLOOR_MARGIN, Factor
from fitserve.models.fnnrw.subsets import Subset
from fitserve.models.fnnrw.sums import rounding_floor, sum_up

GRADIENT_ROWS = 1_000
TRUST = 0.8  # the power of the gradient's size that draws follow: a pilot is only rough
OPENNESS = 0.1  # what is drawn in every direction anyway, beside the pilot's mean
NARROW_INPUTS = (2, 3)


@dataclass(frozen=True)
class Relevance:
    axes: Floats  # (axes, inputs), each as long as it is relevant
    importance: Floats  # (inputs,) how much the target moves over each input's own spread
    spreads: Floats  # (inputs,)

    @classmethod
    def unknown(cls, inputs: int) -> Self:
        return cls(np.empty((0, inputs)), np.ones(inputs), np.ones(inputs))

    @classmethod
    def by_spread(cls, points: Floats) -> Self:
        """Without labels: a number counts for as much as all the values of a category."""
        spreads = points.std(axis=0)
        return cls(np.empty((0, len(spreads))), np.minimum(spreads, 0.5) ** 2, spreads)

    def directions(self, count: int, rng: np.random.Generator) -> Floats:
        inputs = len(self.spreads)
        typical = np.linalg.norm(self.axes) / math.sqrt(inputs) or 1
        along = rng.standard_normal((count, len(self.axes))) @ self.axes
        return np.asarray(along / typical + OPENNESS * rng.standard_normal((count, inputs)))

    def narrow_directions(self, count: int, rng: np.random.Generator) -> Floats:
        """Each over a few inputs, which are drawn by their importance."""
        inputs = len(self.spreads)
        race = rng.exponential(size=(count, inputs)) / (self.importance + 1e-12)
        places = np.minimum(rng.choice(NARROW_INPUTS, count), inputs) - 1
        chosen = race <= np.sort(race)[np.arange(count), places, None]
        return np.asarray(chosen * rng.standard_normal((count, inputs)) / (self.spreads + 0.1))


def relevance(layer: HiddenLayer, rows: Examples, points: Floats) -> Relevance:
    """`points` are the inputs of `rows`, and `layer` has curved units and an intercept."""
    centres = mean_targets(rows, layer.structure.layout.outputs)
    sums = sum_up(layer, centres, math.inf, Subset(InMemory(rows), None, 0, 1, 0))
    ridge = choose_ridge(sums, FLOOR_MARGIN * rounding_floor(sums.rounding()))
    output_weights = Factor(sums.gram, ridge).solve(sums.moments)[:-1]

    units = (layer.features(rows.inputs[:GRADIENT_ROWS]) + layer.centres)[:-1]
    slopes = np.sign(units) if layer.structure.activation == "relu" else 1 - units**2
    # The outer product is W^T K W. Its root keeps the work small however many inputs there are.
    between_units = (slopes @ slopes.T) * (output_weights @ output_weights.T)  # K
    between_units += np.eye(len(units)) * (1e-4 * between_units.diagonal().max() + 1e-300)
    root = np.linalg.cholesky(between_units).T @ layer.weights[:-1, :-1]
    _, sizes, axes = np.linalg.svd(root, full_matrices=False)
    spreads = points.std(axis=0)
    importance = np.linalg.norm(root, axis=0) * spreads
    return Relevance(axes * sizes[:, None] ** TRUST, importance / (importance.max() or 1), spreads)

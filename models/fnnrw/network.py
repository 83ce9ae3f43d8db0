"""The hidden layer and the network over it. Matrices have one column for each table row."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.core.examples import Inputs, Layout
from fitserve.models.core.frozen import Frozen
from fitserve.models.encoding.matrix import OneHot
from fitserve.models.fnnrw.spec import ActivationName

CELLS_IN_CACHE = 2**17


class Structure(Frozen):
    """The layer's units are, in order: curved ones, ramps, and linear ones."""

    layout: Layout
    activation: ActivationName
    curved: int
    ramps: int


@lru_cache(256)
def _one_hot(levels: tuple[int, ...]) -> OneHot:
    return OneHot(levels, range(len(levels)))


def input_matrix(layout: Layout, inputs: Inputs, dtype: np.dtype) -> Floats:
    """(numbers + one-hot categories + a row of ones, rows)"""
    matrix = np.empty((layout.width + 1, len(inputs)), dtype)
    matrix[: layout.numbers] = inputs.numbers.T
    _one_hot(layout.levels).write(inputs.codes, matrix[layout.numbers : -1])
    matrix[-1] = 1
    return matrix


@dataclass(frozen=True)
class HiddenLayer:
    """A sigmoid unit is computed as tanh(z / 2), which is 2 sigmoid(z) - 1 and much faster."""

    structure: Structure
    weights: Floats  # (units, inputs + 1); already halved for sigmoid units
    centres: Floats  # (units, 1), taken from each unit: -1 gives twice the plain sigmoid

    @property
    def width(self) -> int:
        return len(self.weights)

    @property
    def ridge_scale(self) -> float:
        """Units twice as large need four times the penalty to give the same fit."""
        return 4.0 if self.structure.activation == "sigmoid" else 1.0

    def astype(self, dtype: str) -> "HiddenLayer":
        return HiddenLayer(self.structure, self.weights.astype(dtype), self.centres.astype(dtype))

    def write(self, inputs: Inputs, out: Floats) -> None:
        """The units' values, into (width, rows)."""
        structure = self.structure
        matrix = input_matrix(structure.layout, inputs, out.dtype)
        np.matmul(self.weights, matrix, out)
        ramps = out[structure.curved : structure.curved + structure.ramps]
        ramps.clip(0, 1, out=ramps)
        step = CELLS_IN_CACHE // max(len(inputs), 1) + 1
        for start in range(0, self.width, step):
            curved = out[start : min(start + step, structure.curved)]
            if structure.activation == "relu":
                curved.clip(0, np.inf, curved)
            else:
                np.tanh(curved, curved)
            out[start : start + step] -= self.centres[start : start + step]

    def features(self, inputs: Inputs) -> Floats:
        features = np.empty((self.width, len(inputs)), self.weights.dtype)
        self.write(inputs, features)
        return features


@dataclass(frozen=True)
class FnnrwNetwork:
    layer: HiddenLayer
    output_weights: Floats  # (outputs, features)
    output_centres: Floats  # (outputs, 1)

    @property
    def structure(self) -> Structure:
        return self.layer.structure

    @property
    def tensors(self) -> Mapping[str, Floats]:
        return {
            "weights": self.layer.weights,
            "centres": self.layer.centres,
            "output_weights": self.output_weights,
            "output_centres": self.output_centres,
        }

    def forward(self, inputs: Inputs) -> Floats:
        return (self.output_weights @ self.layer.features(inputs) + self.output_centres).T

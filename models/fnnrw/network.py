"""The hidden layer and the network over it. Matrices have one column for each table row."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.core.examples import Inputs, Layout
from fitserve.models.core.frozen import Frozen
from fitserve.models.encoding.matrix import OneHot
from fitserve.models.fnnrw.spec import ActivationName

CELLS_IN_CACHE = 2**17


class Structure(Frozen):
    layout: Layout
    activation: ActivationName
    direct_links: bool  # whether the outputs also read the inputs themselves

    @cached_property
    def _one_hot(self) -> OneHot:
        return OneHot(self.layout.levels, range(len(self.layout.levels)))

    def matrix(self, inputs: Inputs, dtype: np.dtype) -> Floats:
        """(numbers + one-hot categories + a row of ones, rows)"""
        matrix = np.empty((self.layout.width + 1, len(inputs)), dtype)
        matrix[: self.layout.numbers] = inputs.numbers.T
        self._one_hot.write(inputs.codes, matrix[self.layout.numbers : -1])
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
        """How many features the output weights read."""
        return len(self.weights) + self.weights.shape[1] * self.structure.direct_links

    @property
    def ridge_scale(self) -> float:
        """Units twice as large need four times the penalty to give the same fit."""
        return 4.0 if self.structure.activation == "sigmoid" else 1.0

    def astype(self, dtype: str) -> "HiddenLayer":
        return HiddenLayer(self.structure, self.weights.astype(dtype), self.centres.astype(dtype))

    def write(self, inputs: Inputs, out: Floats) -> None:
        """The features, into (width, rows)."""
        matrix, units = self.structure.matrix(inputs, out.dtype), len(self.weights)
        step = max(CELLS_IN_CACHE // max(len(inputs), 1), len(matrix))
        for start in range(0, units, step):
            some = slice(start, min(start + step, units))
            sums = np.matmul(self.weights[some], matrix, out[some])
            if self.structure.activation == "relu":
                np.maximum(sums, 0, out=sums)
            else:
                np.tanh(sums, sums)
            sums -= self.centres[some]
        if self.structure.direct_links:
            out[units:] = matrix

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

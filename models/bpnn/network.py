"""A network's structure, and its prediction. Matrices have one column for each table row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from fitserve.models.bpnn.activations import ACTIVATIONS, Activation
from fitserve.models.bpnn.embeddings import Backward, Embedding, Lookup, Periodic, Piecewise
from fitserve.models.bpnn.products import product
from fitserve.models.bpnn.spec import ActivationName, EmbeddingName, Layer
from fitserve.models.bpnn.tape import play
from fitserve.models.core.arrays import Floats
from fitserve.models.core.examples import Inputs, Layout
from fitserve.models.core.frozen import Frozen
from fitserve.models.encoding.matrix import OneHot

MOST_ONE_HOT_LEVELS = 16
LEAST_ROWS_FOR_STRIPS = 128


class Structure(Frozen):
    layout: Layout
    embedding: EmbeddingName
    hidden: tuple[Layer, ...]
    output_activation: ActivationName
    hidden_bias: bool
    looked_up: tuple[int, ...] | None = None  # these categories, rather than those with many levels


class Wiring:
    """What follows from a structure.

    The network reads one matrix, whose rows are: the embeddings' features, the numbers, the
    one-hot categories, a row of ones, and the codes of embedded categories. A layer's bias is
    the last column of its weights, and meets a row of ones.
    """

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        layout, plain = structure.layout, structure.embedding == "none"
        many = (i for i, n in enumerate(layout.levels) if n > MOST_ONE_HOT_LEVELS and not plain)
        self.looked_up = list(many if structure.looked_up is None else structure.looked_up)
        self.one_hot_categories = sorted({*range(len(layout.levels))} - {*self.looked_up})
        self._one_hot = OneHot(layout.levels, self.one_hot_categories)
        self.embeddings: list[Embedding] = []
        if layout.numbers and not plain:
            kind = Periodic if structure.embedding == "periodic" else Piecewise
            self.embeddings.append(kind(layout.numbers))
        if self.looked_up:
            self.embeddings.append(Lookup([layout.levels[i] for i in self.looked_up]))
        ends = list(accumulate((embedding.width for embedding in self.embeddings), initial=0))
        self.feature_rows = list(map(slice, ends, ends[1:]))
        self.embedded = ends[-1]
        self.fan_in = self.embedded + layout.numbers + self._one_hot.width + 1
        self.height = self.fan_in + len(self.looked_up)
        self.layers = [
            *structure.hidden,
            Layer.model_construct(units=layout.outputs, activation=structure.output_activation),
        ]

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the learned tensors."""
        shapes = {k: v for embedding in self.embeddings for k, v in embedding.shapes().items()}
        fan_in = self.fan_in
        for index, layer in enumerate(self.layers):
            shapes[f"layer{index}"] = (layer.units, fan_in)
            fan_in = layer.units + self.structure.hidden_bias
        return shapes

    @property
    def weight_count(self) -> int:
        return sum(map(math.prod, self.shapes().values()))

    def write(self, inputs: Inputs, out: Floats) -> None:
        """Fills in the matrix below the embeddings' features."""
        numbers, ones = self.structure.layout.numbers, self.fan_in - self.embedded - 1
        out[:numbers] = inputs.numbers.T
        self._one_hot.write(inputs.codes, out[numbers:ones])
        out[ones] = 1
        if self.looked_up:
            out[ones + 1 :] = inputs.codes.T[self.looked_up]

    def embed(self, tensors: Mapping[str, Floats], matrix: Floats) -> list[Backward]:
        """Fills in the embeddings' features."""
        numbers = matrix[self.embedded : self.embedded + self.structure.layout.numbers]
        return [
            embedding.forward(tensors, numbers, matrix[self.fan_in : self.height], matrix[rows])
            for embedding, rows in zip(self.embeddings, self.feature_rows, strict=True)
        ]


@dataclass(frozen=True)
class BpnnNetwork:
    wiring: Wiring
    tensors: Mapping[str, Floats]

    @property
    def structure(self) -> Structure:
        return self.wiring.structure

    @cached_property
    def _layers(self) -> list[tuple[Floats, Activation]]:
        return [
            (self.tensors[f"layer{index}"], ACTIVATIONS[layer.activation])
            for index, layer in enumerate(self.wiring.layers)
        ]

    def forward(self, inputs: Inputs) -> Floats:
        wiring, rows, dtype = self.wiring, len(inputs), inputs.numbers.dtype
        signal = np.empty((wiring.height, rows), dtype)
        wiring.write(inputs, signal[wiring.embedded :])
        if rows:
            wiring.embed(self.tensors, signal)
        for weights, activation in self._layers:
            below, signal = signal[: weights.shape[1]], np.empty((len(weights) + 1, rows), dtype)
            signal[-1] = 1
            output = signal[:-1]
            sums = np.empty_like(output) if activation.needs_sums else output
            if rows < LEAST_ROWS_FOR_STRIPS:
                np.matmul(weights, below, sums)
            else:
                product(weights, below, sums)()
            play(activation.forward(sums, output))
        return output.T

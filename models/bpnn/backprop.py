"""One pass forward and back over a batch, as a tape."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitserve.models.bpnn.activations import ACTIVATIONS
from fitserve.models.bpnn.costs import cost_gradient
from fitserve.models.bpnn.embeddings import Backward
from fitserve.models.bpnn.network import Wiring
from fitserve.models.bpnn.products import product
from fitserve.models.bpnn.recipe import Recipe
from fitserve.models.bpnn.tape import Tape
from fitserve.models.core.arrays import Floats, aligned

Dropout = Callable[[tuple[int, ...]], Floats]  # a fresh mask of this shape


@dataclass(frozen=True)
class Pass:
    batch: Floats  # to fill with the plain inputs, then the targets, then the rows' weights
    tape: Tape  # writes the gradient of the batch's summed cost


def build_pass(
    wiring: Wiring,
    recipe: Recipe,
    tensors: Mapping[str, Floats],
    gradients: Mapping[str, Floats],
    rows: int,
    dropout: Dropout | None,
    weighted: bool,
) -> Pass:
    def buffer(height: int) -> Floats:
        ones = aligned((height, rows), recipe.dtype)
        ones.fill(1)
        return ones

    matrix = buffer(wiring.height + wiring.structure.layout.outputs + 1)
    by_features = buffer(wiring.embedded)
    forward, backward = _embedding_tapes(wiring, tensors, gradients, matrix, by_features)
    # One scratch buffer for all layers, so that more of the others stay in cache.
    scratch = buffer(max(layer.units for layer in wiring.layers))
    signal, by_signal = matrix[: wiring.fan_in], by_features
    for index, layer in enumerate(wiring.layers):
        weights, activation = tensors[f"layer{index}"], ACTIVATIONS[layer.activation]
        is_output = index == len(wiring.layers) - 1
        below, by_below = signal, by_signal
        signal, by_signal = buffer(layer.units + wiring.structure.hidden_bias), buffer(layer.units)
        passed_on = signal[: layer.units]
        drops = dropout is not None and not is_output
        output = buffer(layer.units) if drops else passed_on
        sums = buffer(layer.units) if activation.needs_sums else output
        forward += [product(weights, below, sums), *activation.forward(sums, output)]
        back: Tape = []
        if dropout is not None and drops:
            drop, undrop = _dropout_calls(dropout, output, passed_on, by_signal)
            forward.append(drop)
            back.append(undrop)
        # An output ReLU passes its gradient even where it is off, or it could never turn on.
        if not (is_output and layer.activation in ("identity", "relu")):
            slope = scratch[: layer.units]
            back += activation.slope(sums, output, slope)
            back.append(partial(np.multiply, by_signal, slope, by_signal))
        back.append(product(by_signal, below.T, gradients[f"layer{index}"]))
        if len(by_below):
            back.append(product(weights[:, : len(by_below)].T, by_signal, by_below))
        backward = back + backward
    targets = matrix[wiring.height : -1]
    forward += cost_gradient(recipe.cost, recipe.output_activation, passed_on, targets, by_signal)
    if weighted:
        forward.append(partial(np.multiply, by_signal, matrix[-1], by_signal))
    return Pass(matrix[wiring.embedded :], forward + backward)


def _embedding_tapes(
    wiring: Wiring,
    tensors: Mapping[str, Floats],
    gradients: Mapping[str, Floats],
    matrix: Floats,
    by_features: Floats,
) -> tuple[Tape, Tape]:
    pending: list[Backward] = []

    def forward() -> None:
        pending[:] = wiring.embed(tensors, matrix)

    def backward() -> None:
        for step_back, rows in zip(pending, wiring.feature_rows, strict=True):
            step_back(by_features[rows], gradients)

    return ([forward], [backward]) if wiring.embeddings else ([], [])


def _dropout_calls(
    dropout: Dropout, output: Floats, passed_on: Floats, by_signal: Floats
) -> tuple[Callable[[], object], Callable[[], object]]:
    mask = output

    def drop() -> None:
        nonlocal mask
        mask = dropout(output.shape)
        np.multiply(output, mask, passed_on)

    return drop, lambda: np.multiply(by_signal, mask, by_signal)

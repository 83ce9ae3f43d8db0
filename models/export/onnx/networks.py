"""Each family's `forward` as ONNX nodes."""

from collections.abc import Callable, Sequence

import numpy as np

from fitserve.models.bpnn.network import BpnnNetwork
from fitserve.models.core.arrays import Floats
from fitserve.models.core.family import Network
from fitserve.models.export.onnx.encoding import Encoded
from fitserve.models.export.onnx.graph import Value, side_by_side
from fitserve.models.fnnrw.network import FnnrwNetwork


def _sigmoid(sums: Value) -> Value:
    return (sums * 0.5).apply("Tanh") * 0.5 + 0.5


ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "relu": lambda sums: sums.apply("Relu"),
    "silu": lambda sums: sums * _sigmoid(sums),
    "tanh": lambda sums: sums.apply("Tanh"),
    "sigmoid": _sigmoid,
    "identity": lambda sums: sums,
}


def forward(network: Network, inputs: Encoded) -> Value:
    """(rows, outputs)"""
    if isinstance(network, BpnnNetwork):
        return _bpnn(network, inputs)
    assert isinstance(network, FnnrwNetwork)
    return _fnnrw(network, inputs)


def _bpnn(network: BpnnNetwork, inputs: Encoded) -> Value:
    wiring, tensors = network.wiring, network.tensors
    levels, dtype = network.structure.layout.levels, tensors["layer0"].dtype
    features = []
    if inputs.numbers and "waves" in tensors:
        features.append(_periodic(inputs.numbers, tensors["waves"], tensors["mix"]))
    if inputs.numbers and "rises" in tensors:
        features.append(_piecewise(inputs.numbers, tensors["bins"], tensors["rises"]))
    if inputs.codes and "lookup" in tensors:
        features.append(_looked_up(inputs.codes, levels, wiring.looked_up, tensors["lookup"]))
    signal = side_by_side(features + _plain(inputs, levels, wiring.one_hot_categories, dtype))
    for index, layer in enumerate(wiring.layers):
        weights = tensors[f"layer{index}"]
        has_bias = index == 0 or network.structure.hidden_bias
        sums = _affine(signal, weights) if has_bias else signal.apply("Gemm", weights, transB=1)
        signal = ACTIVATIONS[layer.activation](sums)
    return signal


def _fnnrw(network: FnnrwNetwork, inputs: Encoded) -> Value:
    layer, structure = network.layer, network.structure
    levels = structure.layout.levels
    signal = side_by_side(_plain(inputs, levels, range(len(levels)), layer.weights.dtype))
    # A sigmoid unit is stored as a tanh.
    curve = ACTIVATIONS["relu" if structure.activation == "relu" else "tanh"]
    kinds = [curve, lambda sums: sums.clip(0, 1), ACTIVATIONS["identity"]]
    blocks = np.split(layer.weights, [structure.curved, structure.curved + structure.ramps])
    units = [kind(_affine(signal, w)) for kind, w in zip(kinds, blocks, strict=True) if len(w)]
    output = np.hstack([network.output_weights, network.output_centres])
    return _affine(side_by_side(units) - layer.centres[:, 0], output)


def _affine(signal: Value, weights: Floats) -> Value:
    """The last column of `weights` is the bias."""
    return signal.apply("Gemm", weights[:, :-1], weights[:, -1], transB=1)


def _plain(
    inputs: Encoded, levels: Sequence[int], one_hot: Sequence[int], dtype: np.dtype
) -> list[Value]:
    """The numbers, then an input for each level of the `one_hot` categories."""
    parts = [inputs.numbers.astype(dtype)] if inputs.numbers else []
    if inputs.codes and one_hot:
        reads = [category for category in one_hot for _ in range(levels[category])]
        codes = [code for category in one_hot for code in range(1, levels[category] + 1)]
        parts.append(inputs.codes.take(reads, axis=1).test("Equal", codes).astype(dtype))
    return parts


def _periodic(numbers: Value, waves: Floats, mix: Floats) -> Value:
    phases = _by_number(numbers) * waves[:, None, :, 0] + waves[:, None, :, 1]
    return _mixed(phases.apply("Sin"), mix)


def _piecewise(numbers: Value, bins: Floats, rises: Floats) -> Value:
    starts, slopes = bins.mT  # each (numbers, 1, bins)
    return _mixed(((_by_number(numbers) - starts) * slopes).clip(0, 1) - 0.5, rises)


def _by_number(numbers: Value) -> Value:
    """(numbers, rows, 1)"""
    return numbers.transpose(1, 0).unsqueeze(2)


def _mixed(heights: Value, weights: Floats) -> Value:
    """(numbers, rows, k) by (numbers, features, k), as (rows, numbers x features)."""
    return heights.apply("MatMul", weights.mT).transpose(1, 0, 2).apply("Flatten")


def _looked_up(codes: Value, levels: Sequence[int], chosen: Sequence[int], table: Floats) -> Value:
    """(rows, features x categories)"""
    sizes = np.array([levels[category] + 1 for category in chosen])
    places = codes.take(chosen, axis=1) + (sizes.cumsum() - sizes)
    vectors = codes.graph.constant(table.T, table.dtype).take(places, axis=0)
    return vectors.transpose(0, 2, 1).apply("Flatten")

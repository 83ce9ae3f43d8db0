"""Activations, each beside its derivative."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitserve.models.bpnn.spec import ActivationName
from fitserve.models.bpnn.tape import Tape
from fitserve.models.core.arrays import Floats

_RELU_ENDS = np.array(0, np.float32), np.array(np.inf, np.float32)


@dataclass(frozen=True)
class Activation:
    forward: Callable[[Floats, Floats], Tape]  # (sums, out)
    slope: Callable[[Floats, Floats, Floats], Tape]  # (sums, output, out)
    needs_sums: bool = False  # otherwise the output may overwrite them


def _relu(sums: Floats, out: Floats) -> Tape:
    return [partial(sums.clip, *_RELU_ENDS, out)]  # three times as fast as `maximum`


def _relu_slope(sums: Floats, output: Floats, out: Floats) -> Tape:
    return [partial(np.greater, output, np.zeros((), out.dtype), out)]


def _tanh(sums: Floats, out: Floats) -> Tape:
    return [partial(np.tanh, sums, out)]


def _tanh_slope(sums: Floats, output: Floats, out: Floats) -> Tape:
    return [partial(np.square, output, out), partial(np.subtract, 1, out, out)]


def _sigmoid(sums: Floats, out: Floats) -> Tape:
    # Through tanh, which is fast and cannot overflow.
    halve = partial(np.multiply, out, 0.5, out)
    return [
        partial(np.multiply, sums, 0.5, out),
        *_tanh(out, out),
        halve,
        partial(np.add, out, 0.5, out),
    ]


def _sigmoid_slope(sums: Floats, output: Floats, out: Floats) -> Tape:
    return [partial(np.subtract, 1, output, out), partial(np.multiply, out, output, out)]


def _silu(sums: Floats, out: Floats) -> Tape:
    return [*_sigmoid(sums, out), partial(np.multiply, out, sums, out)]


def _silu_slope(sums: Floats, output: Floats, out: Floats) -> Tape:
    # sigmoid (1 - output) + output
    return [
        *_sigmoid(sums, out),
        partial(np.subtract, 1, output, sums),
        partial(np.multiply, out, sums, out),
        partial(np.add, out, output, out),
    ]


ACTIVATIONS: dict[ActivationName, Activation] = {
    "relu": Activation(_relu, _relu_slope),
    "silu": Activation(_silu, _silu_slope, needs_sums=True),
    "tanh": Activation(_tanh, _tanh_slope),
    "sigmoid": Activation(_sigmoid, _sigmoid_slope),
    "identity": Activation(lambda sums, out: [], lambda sums, output, out: [partial(out.fill, 1)]),
}

"""Costs, each beside its gradient. Arrays are (outputs, rows)."""

from functools import partial

import numpy as np

from fitserve.models.bpnn.activations import ACTIVATIONS
from fitserve.models.bpnn.spec import CostName, OutputActivationName
from fitserve.models.bpnn.tape import Tape
from fitserve.models.core.arrays import Floats

HUBER_BEND = 1.0  # in the units of the scaled target
LEAST_LOG_ODDS = -40.0  # smaller probabilities would be denormal, and slow every product


def smooth(targets: Floats, share: float) -> None:
    """Label smoothing, in place: `share` of each row's certainty is spread over all classes."""
    if share:
        targets *= 1 - share
        targets += share / len(targets)


def row_costs(
    cost: CostName, output: OutputActivationName, outputs: Floats, targets: Floats
) -> Floats:
    """(rows,). Under cross-entropy `outputs` are the sums: the activation is part of the cost."""
    if cost != "cross_entropy":
        size = np.abs(outputs - targets)
        bent = size if cost == "sse" else np.minimum(size, HUBER_BEND)
        each = bent * (size - bent / 2)
    elif output == "sigmoid":
        each = np.logaddexp(0, outputs) - targets * outputs
    else:
        behind = outputs - outputs.max(axis=0)
        each = targets * (np.log(np.exp(behind).sum(axis=0)) - behind)
    return np.asarray(each.sum(axis=0))


def cost_gradient(
    cost: CostName, output: OutputActivationName, outputs: Floats, targets: Floats, out: Floats
) -> Tape:
    """The gradient of `row_costs` by `outputs`."""
    if cost == "cross_entropy":
        squash = _softmax if output == "softmax" else ACTIVATIONS["sigmoid"].forward
        return [*squash(outputs, out), partial(np.subtract, out, targets, out)]
    tape: Tape = [partial(np.subtract, outputs, targets, out)]
    if cost == "huber":
        tape.append(partial(out.clip, -HUBER_BEND, HUBER_BEND, out))
    return tape


def _softmax(sums: Floats, out: Floats) -> Tape:
    across = np.empty(sums.shape[1], sums.dtype)
    return [
        partial(np.maximum.reduce, sums, 0, None, across),
        partial(np.subtract, sums, across, out),
        partial(np.maximum, out, np.full_like(out, LEAST_LOG_ODDS), out=out),
        partial(np.exp, out, out),
        partial(np.dot, np.ones(len(out), out.dtype), out, across),  # quicker than a reduction
        partial(np.divide, out, across, out),
    ]

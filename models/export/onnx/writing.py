"""`Model.predict` as an ONNX file. Importing this needs the `onnx` extra."""

from collections.abc import Sequence
from functools import reduce
from importlib.metadata import version
from operator import add

import numpy as np
from onnx import helper

from fitserve.models.core.schema import Label
from fitserve.models.encoding.labels import label_text
from fitserve.models.encoding.targets import TargetScale
from fitserve.models.export.onnx.encoding import ML_DOMAIN, Encoded, encode
from fitserve.models.export.onnx.graph import BOOL, FLOAT64, INT64, ROWS, TEXT, Graph, Value
from fitserve.models.export.onnx.networks import forward
from fitserve.models.model import Ensemble, Model, ModelCard

# Of 2021, so that old runtimes read the file too.
OPSETS = {"": 15, ML_DOMAIN: 2}
IR_VERSION = 8
_LABEL_TYPES: list[tuple[set[type], np.dtype]] = [
    ({bool}, BOOL),
    ({int}, INT64),
    ({int, float}, FLOAT64),
]


def to_onnx(model: Model) -> bytes:
    card = model.card
    graph = Graph(column.name for column in card.inputs)
    inputs = encode(graph, card.inputs, model.encoder)
    estimate = reduce(add, (_estimate(e, inputs) * e.share for e in model.ensembles))
    if card.classes is not None:
        graph.output("predictions", _labels(graph, card.classes, _decide(estimate, card)), [ROWS])
        graph.output("probabilities", estimate, [ROWS, len(card.classes)])
    elif len(card.targets) == 1:
        graph.output("predictions", estimate.take(0, axis=1), [ROWS])
    else:
        graph.output("predictions", estimate, [ROWS, len(card.targets)])
    proto = helper.make_model(
        graph.proto,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="fitserve",
        producer_version=version("fitserve"),
    )
    helper.set_model_props(proto, {"card": card.model_dump_json()})
    return bytes(proto.SerializeToString())


def _estimate(ensemble: Ensemble, inputs: Encoded) -> Value:
    each = [forward(network, inputs).astype(FLOAT64) for network in ensemble.networks]
    outputs, head = reduce(add, each) / len(each), ensemble.head
    if isinstance(head, TargetScale):
        return (outputs * head.spread + head.centre).clip(*head.bounds)
    if head.bend:
        outputs = _asinh(outputs * head.bend) / head.bend
    return (outputs * head.sharpness).apply("Softmax", axis=1)


def _asinh(x: Value) -> Value:
    """onnxruntime has no Asinh for doubles."""
    return x.apply("Sign") * (x.apply("Abs") + (x * x + 1).apply("Sqrt")).apply("Log")


def _decide(probabilities: Value, card: ModelCard) -> Value:
    """(rows,) class positions."""
    if card.classes is None or card.threshold is None:
        return probabilities.graph.node("ArgMax", [probabilities], INT64, axis=1, keepdims=0)
    positive = card.classes.index(card.positive_class)
    is_second = "GreaterOrEqual" if positive else "Less"
    return probabilities.take(positive, axis=1).test(is_second, card.threshold).astype(INT64)


def _labels(graph: Graph, classes: Sequence[Label], positions: Value) -> Value:
    """A tensor has one type, so labels of mixed types become text."""
    kinds = set(map(type, classes))
    for allowed, dtype in _LABEL_TYPES:
        if kinds <= allowed:
            return graph.constant(classes, dtype).take(positions, axis=0)
    return graph.constant([*map(label_text, classes)], TEXT).take(positions, axis=0)

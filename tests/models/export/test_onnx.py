"""onnxruntime against our own predictions."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitserve.models.bpnn.spec import ActivationName
from fitserve.models.encoding.calibration import BENDS, Calibration
from fitserve.models.export.checks.loading import checked_model
from fitserve.models.export.onnx.writing import to_onnx
from fitserve.models.export.predictor import Predictor
from fitserve.models.model import ModelCard
from tests.models.export.support import (
    BPNN,
    FNNRW,
    INPUTS,
    blend,
    fresh_rows,
    onnx_feed,
    onnx_session,
    sales,
    trained,
)
from tests.models.support import fit, table

TOLERANCE = 1e-4
ROWS = fresh_rows()
EVERY_ACTIVATION = [{"units": 6, "activation": name} for name in get_args(ActivationName)]
TEXTBOOK = BPNN | {"preset": "textbook", "epochs": 2, "batch_size": 8}
CASES = {
    "bpnn": (BPNN, "amount", {}),
    "bpnn best": (BPNN | {"preset": "best", "ensemble": 2}, "grade", {}),
    "bpnn textbook": (TEXTBOOK, "kind", {}),
    "bpnn textbook regression": (TEXTBOOK | {"layers": EVERY_ACTIVATION[2:4]}, "amount", {}),
    "periodic float64": (BPNN | {"embedding": "periodic", "dtype": "float64"}, "grade", {}),
    "piecewise": (BPNN | {"embedding": "piecewise"}, ["amount", "surplus"], {}),
    "activations": (BPNN | {"layers": EVERY_ACTIVATION, "scaling": "standard"}, "amount", {}),
    "no hidden layer": (BPNN | {"layers": [], "embedding": "none"}, "grade", {}),
    "bounded output": (BPNN | {"output_activation": "sigmoid"}, "surplus", {}),
    "folds": (BPNN, "kind", {"validation": {"folds": 3}, "threshold": 0.3}),
    "only categories": (BPNN, "kind", {"features": ["colour", "shop"]}),
    "only looked up": (BPNN, "amount", {"features": ["shop"]}),
    "only numbers": (BPNN | {"scaling": "none"}, "amount", {"features": ["a", "b"]}),
    "fnnrw": (FNNRW, ["amount", "surplus"], {}),
    "fnnrw classic": (FNNRW | {"preset": "classic", "hidden_units": 50}, "grade", {}),
    "fnnrw paper": (FNNRW | {"preset": "paper", "hidden_units": 50}, "amount", {}),
    "fnnrw relu": (FNNRW | {"activation": "relu"}, "kind", {"positive_class": "low"}),
    "fnnrw tanh": (FNNRW | {"activation": "tanh"}, "kind", {"positive_class": "high"}),
    "fnnrw float64": (FNNRW | {"activation": "sigmoid", "dtype": "float64"}, "grade", {}),
    "fnnrw moved to float64": (FNNRW | {"ridge": 1e-7}, "amount", {}),
    "fnnrw only a date": (FNNRW, "amount", {"features": ["sold"]}),
    "fnnrw only categories": (FNNRW, "amount", {"features": ["new", "floor"]}),
}


def assert_agrees(model, rows=ROWS):
    """Also that the checks of a file let the model through. Returns the runtime's outputs."""
    model = checked_model(model.to_bytes())
    card, session = model.card, onnx_session(to_onnx(model))
    types = {column.name: column.type for column in card.inputs}
    assert [given.name for given in session.get_inputs()] == list(types)
    outputs = session.run(None, onnx_feed(types, rows))
    ours = Predictor(model).predict(rows, probabilities=card.classes is not None)
    if card.classes is None:
        expected = np.array([[*p.values()] if card.targets[1:] else p for p in ours.predictions])
        spread = np.maximum(expected.std(axis=0), 1)  # less than that of any target here
        assert_allclose(outputs[0] / spread, expected / spread, rtol=0, atol=TOLERANCE, strict=True)
    else:
        assert_allclose(outputs[1], ours.probabilities, rtol=0, atol=TOLERANCE)
        assert outputs[0].tolist() == ours.predictions
        assert type(outputs[0].tolist()[0]) is type(ours.predictions[0])
    assert {len(output) for output in session.run(None, onnx_feed(types, rows[:1]))} == {1}
    return outputs


@pytest.mark.parametrize("case", CASES)
def test_runtime_agrees(case):
    spec, target, options = CASES[case]
    assert_agrees(trained(spec, target, **options))


@pytest.mark.parametrize("target", ["surplus", "grade"])
def test_runtime_agrees_on_a_blend(target):
    assert_agrees(blend(target))


@pytest.mark.parametrize("bend", BENDS)
def test_runtime_agrees_on_every_calibration(bend):
    model = trained(FNNRW, "grade")
    bent = replace(model.ensembles[0], head=Calibration(7.0, bend))
    assert_agrees(replace(model, ensembles=[bent]))


def test_fnnrw_may_know_fewer_levels_than_the_encoder():
    model = trained(FNNRW, "amount")
    known = model.encoder.vocabularies
    wider = replace(model.encoder, vocabularies=known | {"shop": [*known["shop"], "s99"]})
    assert_agrees(replace(model, encoder=wider))


@pytest.mark.parametrize("spec", [BPNN, FNNRW])
def test_runtime_agrees_after_further_training(spec):
    """`colour` gains more values than a new BPNN would keep one-hot, and `grade` a class."""
    options = {"target": "grade", "features": INPUTS, "class_weight": "balanced"}
    first = fit(sales(), spec=spec, **options)
    later = sales(colour=[f"c{row % 20}" for row in range(400)], grade=np.arange(400) % 4)
    model = fit(later, continue_from=first, **options).model
    assert_agrees(model, [*ROWS, ROWS[0] | {"colour": "c19"}])


def test_runtime_agrees_on_what_auto_publishes():
    assert_agrees(trained({"type": "auto"}, "amount", time_limit=1))


@pytest.mark.parametrize("labels", [(False, True), (-1, 2**40), (0.5, 1.5), ("größer", "小")])
def test_labels_keep_their_type(labels):
    assert_agrees(trained(FNNRW, "kind", label_map=dict(zip(["low", "high"], labels, strict=True))))


def test_labels_of_mixed_types_become_text():
    model = trained(FNNRW, "kind", label_map={"low": 0})
    types = {column.name: column.type for column in model.card.inputs}
    labels, _ = onnx_session(to_onnx(model)).run(None, onnx_feed(types, ROWS))
    assert labels.tolist() == [str(p) for p in Predictor(model).predict(ROWS).predictions]


def test_columns_may_have_any_name():
    names = ["predictions", "predictions_", "constant_0", "Unsqueeze_1", "größe (m²)", "rows"]
    values = dict(zip(names, np.random.default_rng(0).normal(size=(6, 100)), strict=True))
    model = fit(table(**values, y=sum(values.values())), target="y", spec=FNNRW).model
    assert_agrees(model, [{name: values[name][row] for name in names} for row in range(100)])


def test_file_holds_the_card_and_answers_no_rows():
    model = blend("grade")
    session = onnx_session(to_onnx(model))
    card = ModelCard.model_validate_json(session.get_modelmeta().custom_metadata_map["card"])
    assert card == model.card
    empty = onnx_feed({column.name: column.type for column in card.inputs}, [])
    assert [o.shape for o in session.run(["predictions", "probabilities"], empty)] == [(0,), (0, 3)]

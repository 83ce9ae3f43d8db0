from itertools import product
from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitserve.models.bpnn import products
from fitserve.models.bpnn.backprop import build_pass
from fitserve.models.bpnn.costs import row_costs
from fitserve.models.bpnn.family import wiring_for
from fitserve.models.bpnn.learner import Learner
from fitserve.models.bpnn.optimizers import Adam
from fitserve.models.bpnn.parameters import views
from fitserve.models.bpnn.recipe import recipe_for
from fitserve.models.bpnn.spec import ActivationName, EmbeddingName
from fitserve.models.core.errors import TrainingError
from tests.models.support import FEATURES, QUICK_BPNN, XOR_SPEC, codes, fit, mixed, prepared, table

XOR = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}


def learner_for(source, spec, **options):
    ready = prepared(source, spec=spec, validation="none", **options)
    rows = ready.read(0)
    recipe = recipe_for(ready.rows.plan.options.spec, ready.layout(10_000), len(rows))
    wiring = wiring_for(recipe, ready.layout(10_000))
    return Learner(wiring, recipe, rows, np.random.default_rng(0), 3), wiring, recipe, rows


def check_gradient(target, **spec):
    """Central differences along a random direction of each tensor in turn."""
    rng = np.random.default_rng(1)
    source = table(**mixed(120), weight=rng.uniform(0.5, 2, 120))
    spec = {"type": "bpnn", "layers": [{"units": 5}, {"units": 4}], "dtype": "float64"} | spec
    learner, wiring, recipe, rows = learner_for(
        source, spec | {"dropout": 0}, target=target, features=FEATURES, weight_column="weight"
    )
    learner.weights[:] = rng.normal(0, 0.4, len(learner.weights))
    staged = learner.stage(rows)
    learner.lanes.differentiate(staged, weighted=True)

    def cost(weights):
        outputs = learner.network_with(weights).forward(rows.inputs).T
        targets = staged[-1 - len(outputs) : -1]
        return row_costs(recipe.cost, recipe.output_activation, outputs, targets) @ staged[-1]

    for name in wiring.shapes():
        step = np.zeros_like(learner.weights)
        part = views(step, wiring.shapes())[name]
        part[...] = 1e-7 * rng.normal(size=part.shape)
        change = (cost(learner.weights + step) - cost(learner.weights - step)) / 2
        assert change != 0, name
        assert learner.lanes.gradient @ step == pytest.approx(change, rel=1e-4), name


@pytest.mark.parametrize("activation", get_args(ActivationName))
def test_gradient_of_each_hidden_activation(activation):
    check_gradient("amount", layers=[{"units": 5, "activation": activation}] * 2)


@pytest.mark.parametrize(
    ("cost", "output"),
    [
        *product(["sse", "huber"], sorted(set(get_args(ActivationName)) - {"relu"})),
        ("cross_entropy", "softmax"),
        ("cross_entropy", "sigmoid"),
    ],
)
def test_gradient_of_each_cost_and_output(cost, output):
    target = "kind" if cost == "cross_entropy" else "amount"
    check_gradient(target, cost=cost, output_activation=output)


@pytest.mark.parametrize("embedding", get_args(EmbeddingName))
def test_gradient_of_each_embedding(embedding):
    check_gradient("kind", embedding=embedding)


@pytest.mark.parametrize("shape", [(64, 129, 200), (26, 200, 65), (256, 257, 256), (97, 300, 300)])
def test_products_in_strips_are_the_products(shape, monkeypatch):
    monkeypatch.setattr(products, "_HAS_SMALL_KERNELS", True)
    rng, (rows, inner, columns) = np.random.default_rng(0), shape
    lefts = rng.random((rows, inner)), rng.random((inner, rows + 1))[:, :-1].T
    for left, right in product(
        lefts, (rng.random((inner, columns)), rng.random((columns, inner)).T)
    ):
        out = np.zeros((rows, columns))
        products.product(left, right, out)()
        assert_allclose(out, left @ right)


def test_gradient_through_fixed_dropout_masks():
    spec = {"type": "bpnn", "layers": [{"units": 6, "activation": "tanh"}], "dtype": "float64"}
    spec |= {"embedding": "none"}
    learner, wiring, recipe, rows = learner_for(table(**XOR), spec, target="y", task="regression")
    rng = np.random.default_rng(0)
    tensors = {name: rng.normal(size=shape) for name, shape in wiring.shapes().items()}
    gradients = {name: np.zeros_like(tensor) for name, tensor in tensors.items()}
    mask = rng.choice([0.0, 2.0], (6, 4))
    backward = build_pass(wiring, recipe, tensors, gradients, 4, lambda shape: mask, False)
    backward.batch[...] = staged = learner.stage(rows)
    for call in backward.tape:
        call()

    def cost(first):
        hidden = np.vstack([np.tanh(first @ staged[:3]) * mask, np.ones(4)])
        return np.sum((tensors["layer1"] @ hidden - staged[3]) ** 2) / 2

    step = 1e-6 * rng.normal(size=(6, 3))
    change = (cost(tensors["layer0"] + step) - cost(tensors["layer0"] - step)) / 2
    assert np.sum(gradients["layer0"] * step) == pytest.approx(change, rel=1e-5)


def test_an_output_relu_passes_its_gradient_where_it_is_off():
    spec = XOR_SPEC | {"layers": []}
    learner, _, _, rows = learner_for(table(**XOR), spec, target="y", task="regression")
    learner.weights[:] = -1  # every output is 0
    learner.lanes.differentiate(learner.stage(rows), weighted=False)
    assert learner.lanes.gradient.tolist() == [-1, -1, -2]  # the sum of (0 - y) times (a, b, 1)


def row_by_row(weights, inputs, targets, rate, momentum, epochs):
    """The published algorithm, with layers tanh, sigmoid, ReLU."""
    functions = [np.tanh, lambda z: 1 / (1 + np.exp(-z)), lambda z: np.maximum(z, 0)]
    slopes = [lambda a: 1 - a**2, lambda a: a * (1 - a)]
    changes = [np.zeros_like(w) for w in weights]
    for _, (row, target) in product(range(epochs), zip(inputs, targets, strict=True)):
        signals = [np.append(row, 1)]
        for w, function in zip(weights, functions, strict=True):
            signals.append(function(w @ signals[-1]))
        deltas = [signals[-1] - target]
        for i in (2, 1):
            deltas.insert(0, weights[i].T @ deltas[0] * slopes[i - 1](signals[i]))
        for i in range(3):
            changes[i] = momentum * changes[i] - rate * np.outer(deltas[i], signals[i])
            weights[i] = weights[i] + changes[i]
    return weights


@pytest.mark.parametrize("seed", range(3))
def test_textbook_is_the_plain_calculation(seed):
    def weights_after(**spec):
        options = {"target": "y", "task": "regression", "seed": seed, "spec": XOR_SPEC | spec}
        tensors = fit(table(**XOR), **options).model.networks[0].tensors
        return [tensors[f"layer{index}"] for index in range(3)]

    start = weights_after(epochs=1, learning_rate=1e-300)
    assert all(np.abs(weights).max() < 1 for weights in start)
    inputs = np.column_stack([XOR["a"], XOR["b"]])
    expected = row_by_row(start, inputs, XOR["y"], 0.5, 0.1, 100)
    for found, wanted in zip(weights_after(epochs=100), expected, strict=True):
        assert_allclose(found, wanted, rtol=0, atol=1e-12)


def test_lazy_adam_takes_the_steps_of_plain_adam():
    rng = np.random.default_rng(0)
    weights, gradient = np.zeros((2, 50))
    adam, expected, first, second = Adam(weights, gradient, 0.9), np.zeros(50), 0, 0
    for step in range(1, 60):
        gradient[:] = g = rng.normal(size=50)
        first, second = 0.9 * first + 0.1 * g, 0.95 * second + 0.05 * g**2
        expected -= 0.01 * first / (1 - 0.9**step) / np.sqrt(second / (1 - 0.95**step))
        adam.step(0.01, rows=1)
        if step % 16 == 0:
            adam.tidy()
    assert_allclose(weights, expected, atol=1e-7)


def test_a_batch_larger_than_the_table_takes_the_mean_of_its_rows():
    options = {"target": "y", "task": "regression"}
    exact, larger = (
        fit(table(**XOR), spec=XOR_SPEC | {"batch_size": n}, **options) for n in (4, 500)
    )
    assert exact.metrics == larger.metrics


CHANGES = {
    "layers": [{"units": 20, "activation": "tanh"}],
    "output_activation": "sigmoid",
    "cost": "huber",
    "optimizer": "sgd",
    "learning_rate": 0.003,
    "momentum": 0.5,
    "schedule": "constant",
    "epochs": 20,
    "batch_size": 7,
    "weight_decay": 1.0,
    "dropout": 0.3,
    "scaling": "minmax",
    "embedding": "none",
    "ensemble": 2,
    "dtype": "float64",
}


@pytest.mark.parametrize("field", CHANGES)
def test_each_field_changes_the_model_and_still_learns(field):
    source = table(**mixed())
    options = {"target": "amount", "features": FEATURES, "validation": {"fraction": 0.2}}
    usual = fit(source, spec=QUICK_BPNN, **options)
    changed = fit(source, spec=QUICK_BPNN | {field: CHANGES[field]}, **options)
    assert changed.metrics.validation.rmse != usual.metrics.validation.rmse
    assert changed.metrics.validation.r2 > 0.6


def test_patience_stops_early_and_keeps_the_best_epoch():
    rng, history = np.random.default_rng(0), []
    source = table(x=rng.random(300), z=rng.random(300), y=rng.random(300))
    spec = QUICK_BPNN | {"epochs": 500, "patience": 3, "schedule": "constant"}
    result = fit(source, watch=history.append, target="y", spec=spec)
    curve = {report.epoch: report.validation_loss for report in history if report.epoch}
    assert result.model.card.fit.best_epoch == min(curve, key=curve.get) == max(curve) - 3


@pytest.mark.parametrize(
    "spec",
    [
        {"optimizer": "sgd", "learning_rate": 100, "weight_decay": 0},
        {"learning_rate": 1000, "weight_decay": 0},
        {"preset": "textbook", "layers": [], "learning_rate": 1},
    ],
)
def test_divergence_fails_with_the_remedy(spec):
    with pytest.raises(TrainingError, match="Lower the `learning_rate`"):
        fit(table(**mixed()), target="amount", features=FEATURES, spec=QUICK_BPNN | spec)


def test_a_time_limit_ends_an_endless_fit_with_a_usable_model():
    spec = QUICK_BPNN | {"epochs": 1_000_000}
    result = fit(table(**mixed()), target="amount", features=FEATURES, spec=spec, time_limit=2)
    assert "time_limit_reached" in codes(result)
    assert result.metrics.validation.r2 > 0.3

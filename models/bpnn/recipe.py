"""The presets: every value that the trainer needs, from a spec and the table's size."""

import math
from dataclasses import dataclass
from typing import Literal

from fitserve.models.bpnn.spec import (
    BpnnSpec,
    CostName,
    EmbeddingName,
    Layer,
    OutputActivationName,
    ScheduleName,
)
from fitserve.models.core.errors import InvalidInputError
from fitserve.models.core.examples import Layout
from fitserve.models.core.family import Precision, Scaling
from fitserve.models.core.presets import overridden

# By default a table with fewer rows gets folds, and the mean of their networks is published.
FOLDS_BELOW = {"default": 6_000, "best": 100_000}
_BATCH_SIZES = ((16, 100), (32, 400), (64, 2_000), (128, 6_000), (256, 300_000), (512, math.inf))


@dataclass(frozen=True)
class Recipe:
    layers: tuple[Layer, ...]
    output_activation: OutputActivationName
    cost: CostName
    optimizer: Literal["adamw", "sgd"]
    learning_rate: float
    momentum: float
    schedule: ScheduleName
    epochs: int
    batch_size: int
    weight_decay: float
    dropout: float
    patience: int
    scaling: Scaling
    embedding: EmbeddingName
    ensemble: int
    dtype: Precision
    # Not in the spec:
    textbook: bool  # weights from (-1, 1), a bias at the input only, rows in the given order
    label_smoothing: float


def recipe_for(spec: BpnnSpec, layout: Layout, rows: int) -> Recipe:
    preset = _textbook(spec, layout) if spec.preset == "textbook" else _tuned(spec, layout, rows)
    recipe = overridden(preset, spec)
    _check(recipe, layout)
    return recipe


def _cost_and_output(
    spec: BpnnSpec, cost: CostName, output: OutputActivationName
) -> tuple[CostName, OutputActivationName]:
    """The preset's pair, except that giving one of the two brings the other along."""
    if spec.output_activation == "softmax":
        cost = "cross_entropy"
    elif spec.output_activation not in (None, "sigmoid"):
        cost = "sse"
    cost = spec.cost or cost
    return cost, "softmax" if cost == "cross_entropy" else output


def _textbook(spec: BpnnSpec, layout: Layout) -> Recipe:
    """The vectorised BPNN of Nugine's bpnn-rs."""
    cost, output = _cost_and_output(spec, "sse", "sigmoid" if layout.classify else "identity")
    return Recipe(
        layers=(Layer(units=16, activation="tanh"),),
        output_activation=output,
        cost=cost,
        optimizer="sgd",
        learning_rate=0.001 if spec.optimizer == "adamw" else 0.05,
        momentum=0.9 if spec.optimizer == "adamw" else 0.1,
        schedule="constant",
        epochs=100,
        batch_size=1,
        weight_decay=0.0,
        dropout=0.0,
        patience=0,
        scaling="none",
        embedding="none",
        ensemble=1,
        dtype="float64",
        textbook=True,
        label_smoothing=0.0,
    )


def _tuned(spec: BpnnSpec, layout: Layout, rows: int) -> Recipe:
    """After RealMLP (Holzmüller et al. 2024), tuned for a small share of its time."""
    cost, output = _cost_and_output(spec, "cross_entropy" if layout.classify else "sse", "identity")
    best, sgd = spec.preset == "best", spec.optimizer == "sgd"
    # Strong weight decay does the work of dropout at no cost. More rows need less of it.
    if rows < FOLDS_BELOW["default"]:  # the time goes into five smaller networks
        units, rows_seen = 96, (6_000 if best else 4_000) * math.sqrt(rows)
        decay, members = 0.3, 4
    else:
        units, rows_seen = 192 if best else 160, min(60 * rows, 900_000 + 2.5 * rows)
        decay = 0.2 * min(1, math.sqrt(40_000 / rows))
        members = 1 if rows < FOLDS_BELOW["best"] else 5
    epochs = spec.epochs or min(round(rows_seen / rows), 200)
    batch_size = next(size for size, below in _BATCH_SIZES if rows < below)
    layers = (
        spec.layers or (Layer(units=units, activation="silu" if layout.classify else "relu"),) * 3
    )
    # Adam moves every weight alike, so a unit with more inputs needs a lower rate.
    crowding = max(1, layout.width / 128, *(layer.units / 256 for layer in layers))
    sgd_rate = 0.03 * min(1, (spec.batch_size or batch_size) / 32)
    return Recipe(
        layers=layers,
        output_activation=output,
        cost=cost,
        optimizer="sgd" if sgd else "adamw",
        learning_rate=float(f"{sgd_rate if sgd else 0.018 / crowding:.2g}"),
        momentum=0.9,
        schedule="linear",
        epochs=epochs,
        batch_size=batch_size,
        weight_decay=0.001 if sgd else float(f"{decay:.2g}"),
        dropout=0.0,
        patience=epochs,
        scaling="robust",
        embedding="piecewise" if layout.numbers <= 128 else "none",
        ensemble=members if best else 1,
        dtype="float32",
        textbook=False,
        label_smoothing=0.1 if cost == "cross_entropy" else 0.0,
    )


def _check(recipe: Recipe, layout: Layout) -> None:
    entropy = recipe.cost == "cross_entropy"
    if not layout.classify and (entropy or recipe.output_activation == "softmax"):
        problem = (
            "`cross_entropy` and `softmax` are for classes; a regression takes `sse` or `huber`."
        )
    elif entropy and recipe.output_activation not in ("softmax", "sigmoid"):
        problem = "The cost `cross_entropy` needs the `output_activation` `softmax` or `sigmoid`."
    elif not entropy and recipe.output_activation == "softmax":
        problem = "The `output_activation` `softmax` needs the cost `cross_entropy`."
    elif recipe.learning_rate * recipe.weight_decay >= 1:
        problem = (
            "`learning_rate` times `weight_decay` must be below 1, or each step wipes out the "
            "weights and training diverges. Lower the `learning_rate`."
        )
    else:
        return
    raise InvalidInputError("impossible_spec", problem)

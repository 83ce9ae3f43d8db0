"""The settings of a back-propagation network."""

from typing import Annotated, Literal

from pydantic import Field

from fitserve.models.core.family import Precision, Scaling
from fitserve.models.core.frozen import Frozen

ActivationName = Literal["relu", "silu", "tanh", "sigmoid", "identity"]
OutputActivationName = Literal[ActivationName, "softmax"]
CostName = Literal["sse", "cross_entropy", "huber"]
EmbeddingName = Literal["periodic", "piecewise", "none"]
ScheduleName = Literal["linear", "cosine", "constant"]


class Layer(Frozen):
    """A dense hidden layer."""

    units: int = Field(ge=1, le=16_384)
    """How many units it has."""
    activation: ActivationName = "relu"
    """The function that each unit applies."""


class BpnnSpec(Frozen):
    """A back-propagation network. Fields that you leave out come from the preset and the table."""

    type: Literal["bpnn"] = "bpnn"
    """The family."""
    preset: Literal["default", "best", "textbook"] = "default"
    """`default` is accurate in seconds; `best` takes about six times as long for a lower error;
    `textbook` is plain back-propagation, a row at a time in the given order."""
    layers: Annotated[tuple[Layer, ...], Field(max_length=32)] | None = None
    """The hidden layers."""
    output_activation: OutputActivationName | None = None
    """The function of the output layer. `softmax` goes with the cost `cross_entropy`."""
    cost: CostName | None = None
    """What training lowers: `sse` is half the sum of squares, and `huber` minds outliers less."""
    optimizer: Literal["adamw", "sgd"] | None = None
    """How gradients become steps."""
    learning_rate: float | None = Field(None, gt=0, le=1e6)
    """The size of a step at the peak of the schedule."""
    momentum: float | None = Field(None, ge=0, lt=1)
    """The share of the last change that `sgd` repeats; for `adamw`, its first beta."""
    schedule: ScheduleName | None = None
    """How the rate changes. `linear` and `cosine` warm up briefly, then fall to zero."""
    epochs: int | None = Field(None, ge=1, le=1_000_000)
    """The most passes over the training rows."""
    batch_size: int | None = Field(None, ge=1, le=65_536)
    """Rows a step."""
    weight_decay: float | None = Field(None, ge=0, le=100)
    """Each step shrinks the weights by this times the learning rate."""
    dropout: float | None = Field(None, ge=0, le=0.95)
    """The share of hidden units that are switched off for each training row."""
    patience: int | None = Field(None, ge=0, le=1_000_000)
    """Stop after this many epochs without gain on held-out rows, and keep the best weights.
    If every epoch runs, the last weights are kept unless they are clearly worse.
    0 runs every epoch and keeps the last."""
    scaling: Scaling | None = None
    """How numbers are scaled. `robust` uses the median and quartiles and softly clips outliers;
    `none` leaves the targets as they are too."""
    embedding: EmbeddingName | None = None
    """Learned features of each number, and of categories with many values. `none` feeds plain
    scaled numbers and one-hot categories."""
    ensemble: int | None = Field(None, ge=1, le=64)
    """How many networks are trained and averaged; with folds, how many for each fold."""
    dtype: Precision | None = None
    """The precision of the arithmetic."""

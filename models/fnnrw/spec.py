"""The settings of a feed-forward network with random weights."""

from typing import Annotated, Literal

from pydantic import Field

from fitserve.models.core.family import Precision, Scaling
from fitserve.models.core.frozen import Frozen

ActivationName = Literal["sigmoid", "tanh", "relu"]
InitName = Literal["data", "interval", "uniform"]


class FnnrwSpec(Frozen):
    """A network whose one hidden layer is drawn at random; only the output weights are fitted.
    Fields that you leave out come from the preset and the table."""

    type: Literal["fnnrw"] = "fnnrw"
    """The family."""
    preset: Literal["default", "classic", "paper"] = "default"
    """`default` is the most accurate; `classic` is Schmidt et al. 1992; `paper` is Huang and
    Feng's decomposed network with their settings."""
    hidden_units: int | None = Field(None, ge=1, le=20_000)
    """The size of the hidden layer."""
    activation: ActivationName | None = None
    """The function that each hidden unit applies."""
    init: InitName | None = None
    """How the layer is drawn: `data` places units on training rows, `interval` is Huang and Feng's
    rule, and `uniform` draws from [-1, 1]."""
    r: float | None = Field(None, ge=1e-9, lt=0.5)
    """The flattest unit has the slope ln((1 - r) / r). Not used by `uniform`."""
    s: float | None = Field(None, ge=1, le=1_000)
    """The steepest unit is this many times as steep as the flattest. Not used by `uniform`."""
    ridge: Annotated[float, Field(ge=0, le=1e12)] | Literal["auto"] | None = None
    """The penalty mu on the output weights. `auto` chooses by generalised cross-validation."""
    subsets: int | None = Field(None, ge=1, le=1_000)
    """Into how many random shares the rows are split. Shares are summed up in parallel."""
    solver: Literal["direct", "iterative"] | None = None
    """`direct` adds up the subsets and solves exactly; with `iterative` they exchange only
    vectors, in rounds."""
    sigma: float | None = Field(None, gt=0, le=1e12)
    """Iterative solver: the damping of each subset's local step."""
    learning_rate: Annotated[float, Field(gt=0, le=1e6)] | Literal["auto"] | None = None
    """Iterative solver: the fixed step eta, or `auto` for conjugate gradients."""
    tolerance: float | None = Field(None, gt=0, lt=1)
    """Iterative solver: stop when the relative residual is below this; with a fixed step, when
    the relative change of the weights is."""
    max_rounds: int | None = Field(None, ge=1, le=1_000_000)
    """Iterative solver: the most rounds."""
    scaling: Scaling | None = None
    """How numbers are scaled. `robust` uses the median and quartiles and softly clips outliers;
    `none` leaves the targets as they are too."""
    dtype: Precision | None = None
    """The precision of the sums. `float32` moves to `float64` by itself where the ridge is too
    small for it."""

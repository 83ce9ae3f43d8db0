"""What a fit reports as it goes."""

from typing import Literal

from fitserve.models.core.frozen import Frozen


class Progress(Frozen):
    """One report from training."""

    stage: Literal["preparing", "training", "summing", "solving", "scoring"]
    """What the run is doing."""
    fraction: float
    """The share of the fit that is done, from 0 to 1."""
    epoch: float | None = None
    """BPNN: passes over the training rows so far."""
    train_loss: float | None = None
    """BPNN: the mean cost of a training row since the last report."""
    validation_loss: float | None = None
    """BPNN: the mean cost of a held-out row."""
    round: int | None = None
    """FNNRW's iterative solver: rounds so far."""
    residual: float | None = None
    """FNNRW's iterative solver: the norm of the gradient, relative to that at zero weights."""
    change: float | None = None
    """FNNRW's iterative solver: the relative change of the output weights in this round."""

    @property
    def is_measurement(self) -> bool:
        """Whether this report is a point of the learning curve."""
        return self.epoch is not None or self.round is not None

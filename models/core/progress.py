"""What a fit reports as it goes."""

from collections.abc import Callable, Generator
from typing import Literal, TypeVar, cast

from fitserve.models.core.frozen import Frozen

Result = TypeVar("Result")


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


def within(
    work: Generator[Progress, None, Result], turn: int, turns: int, measured: bool
) -> Generator[Progress, None, Result]:
    """Reports `work` as one of several equal turns, with or without its measurements."""
    while True:
        try:
            report = next(work)
        except StopIteration as end:
            return cast(Result, end.value)
        shown = report if measured else Progress(stage=report.stage, fraction=0)
        yield shown.model_copy(update={"fraction": (turn + report.fraction) / turns})


def finish(
    work: Generator[Progress, None, Result], watch: Callable[[Progress], object] = lambda _: None
) -> Result:
    """Runs `work` to its end."""
    while True:
        try:
            watch(next(work))
        except StopIteration as end:
            return cast(Result, end.value)

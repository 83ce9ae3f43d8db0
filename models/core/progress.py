"""What a fit reports as it goes."""

import time
from collections.abc import Callable, Generator, Iterable
from typing import Any, Literal, TypeVar, cast

from pydantic import Field

from fitserve.models.core.frozen import Frozen

Result = TypeVar("Result")


class Trial(Frozen):
    """One of the specs that a search or `auto` tried."""

    number: int
    """Its place in the order of trying, from 1."""
    values: dict[str, Any]
    """The fields of the spec that it set."""
    state: Literal["finished", "stopped", "failed"]
    """A trial is `stopped` when a short probe of it does poorly."""
    loss: float | None = None
    """What trials are ranked by, on the rows that choose: the log loss, or the squared error over
    the target's variance. Rows count by their weights. For a stopped trial, its probe's."""
    scores: dict[str, float] = Field(default_factory=dict)
    """Metrics on the rows that choose. They flatter the winner: trust the run's `metrics`."""
    seconds: float
    """How long it took."""
    share: float = 0
    """Its part in the published model: 1 for a search's winner, less for parts of a blend."""
    error: str | None = None
    """Why it failed."""


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    """Best first."""
    return sorted(trials, key=lambda t: (t.loss is None, t.state != "finished", t.loss, t.number))


class Progress(Frozen):
    """One report from training."""

    stage: Literal["preparing", "searching", "training", "summing", "solving", "scoring"]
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
    trial: Trial | None = None
    """A search or `auto`: the trial that has just ended."""

    @property
    def is_measurement(self) -> bool:
        """Whether this report is a point of the learning curve."""
        return self.epoch is not None or self.round is not None


def within(
    work: Generator[Progress, None, Result], begin: float, end: float, measured: bool
) -> Generator[Progress, None, Result]:
    """Reports `work` as one stretch of the whole, with or without its measurements."""
    while True:
        try:
            report = next(work)
        except StopIteration as stop:
            return cast(Result, stop.value)
        shown = report if measured else Progress(stage=report.stage, fraction=0)
        yield shown.model_copy(update={"fraction": begin + (end - begin) * report.fraction})


def in_turn(turn: int, turns: int, deadline: float) -> float:
    """The deadline of one of several equal turns."""
    return time.time() + (deadline - time.time()) / (turns - turn)


def finish(
    work: Generator[Progress, None, Result], watch: Callable[[Progress], object] = lambda _: None
) -> Result:
    """Runs `work` to its end."""
    while True:
        try:
            watch(next(work))
        except StopIteration as end:
            return cast(Result, end.value)

"""What the runs API takes and gives."""

from datetime import datetime
from typing import Self

from fitserve.models.core.errors import Notice
from fitserve.models.core.family import FitSummary
from fitserve.models.core.frozen import Frozen
from fitserve.models.core.progress import Progress
from fitserve.models.evaluation.metrics import Metrics
from fitserve.models.training.options import TrainingOptions
from fitserve.service.names import Name, NameOrId
from fitserve.service.runs.tables import ACTIVE, Run, State


class _Names(Frozen):
    dataset: NameOrId
    """The dataset to learn from: an id, or a name, which means its newest upload."""
    model: Name | None = None
    """The name to publish under. By default, the dataset's name."""
    test_dataset: NameOrId | None = None
    """A dataset that is scored once at the end, and never used to choose anything."""


class RunRequest(TrainingOptions, _Names):
    """What to train. Only `dataset` and `target` are needed."""


class RunProgress(Progress):
    """The latest report from training."""

    seconds_left: float | None = None
    """An estimate from the pace so far. A fit that stops early takes less."""


class Failure(Frozen):
    """Why a run failed."""

    code: str
    """A stable name for the kind of failure."""
    message: str
    """The cause, and the remedy."""


class RunView(Frozen):
    """A training run."""

    id: str
    """The run's id."""
    state: State
    """`queued` and `running` will change; the others are final."""
    model: str
    """The name it publishes under."""
    version: int | None
    """The version it published."""
    error: Failure | None
    """Why it failed."""
    warnings: list[Notice]
    """What you should know about the data or the result."""
    metrics: Metrics | None
    """The model's scores, beside those of always guessing the mean or the commonest class."""
    fit: FitSummary | None
    """What the fit chose and reached."""
    progress: RunProgress | None
    """How far it has come."""
    rows_used: int | None
    """How many rows had a target, held out or not."""
    fit_seconds: float | None
    """How long reading, encoding and fitting took."""
    created_at: datetime
    """When it was accepted."""
    started_at: datetime | None
    """When its latest attempt began."""
    finished_at: datetime | None
    """When it ended."""
    attempts: int
    """How often it was started. An attempt ended by an orderly shutdown does not count."""
    processor: str | None
    """The kind of processor it ran on. The last digits of the weights depend on it."""
    threads: int | None
    """How many threads it was given. The last digits of the weights depend on it."""
    request: RunRequest
    """The request with every default filled in and datasets named by id. Post it to repeat it."""

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls.model_validate(run, from_attributes=True)

    @property
    def has_ended(self) -> bool:
        return self.state not in ACTIVE

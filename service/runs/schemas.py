"""What the runs API takes and gives."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field

from fitserve.models.core.errors import Notice
from fitserve.models.core.family import FitSummary
from fitserve.models.core.frozen import Frozen
from fitserve.models.core.progress import Progress, Trial
from fitserve.models.evaluation.metrics import Metrics
from fitserve.models.training.options import TrainingOptions
from fitserve.service.names import Name, NameOrId
from fitserve.service.runs.tables import ACTIVE, Run, State

_ModelReference = Annotated[str, Field(min_length=1, max_length=400)]


class _Names(Frozen):
    dataset: NameOrId
    """The dataset to learn from: an id, or a name, which means its newest upload."""
    model: Name | None = None
    """The name to publish under. By default that of `continue_from`, or else the dataset's."""
    test_dataset: NameOrId | None = None
    """A dataset that is scored once at the end, and never used to choose anything."""
    compare_to: _ModelReference | None = None
    """A model, such as `churn@production`, to score beside this one on rows that neither learned
    from. See `metrics.beats_incumbent`."""
    continue_from: _ModelReference | None = None
    """A model to go on training with this dataset. An FNNRW adds the rows exactly; a BPNN goes on
    from its weights. That version stays as it is."""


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
    leaderboard: list[Trial] | None
    """For a search or `auto`, the trials that have ended, best first."""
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
    """The request with every default filled in and datasets named by id. Post it to repeat it.
    A search leaves `spec` as it was given, since each trial fills it in anew."""

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls.model_validate(run, from_attributes=True)

    @property
    def has_ended(self) -> bool:
        return self.state not in ACTIVE

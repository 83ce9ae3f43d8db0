"""What the predict call takes and gives."""

from typing import Any, Self

from pydantic import Field, SkipValidation, field_validator, model_validator

from fitserve.models.core.errors import Notice
from fitserve.models.core.frozen import Frozen
from fitserve.models.core.schema import Label
from fitserve.service.datasets.reader.overrides import Overrides
from fitserve.service.names import NameOrId

Value = Label | None


class Choices(Frozen):
    """What every protocol may ask of a prediction."""

    probabilities: bool = False
    """Add `classes`, and each row's probability of each."""
    threshold: float | None = Field(None, ge=0, le=1)
    """For two classes, the probability from which to predict the positive one."""
    interval: float | None = Field(None, gt=0, lt=1)
    """For a regression, add `intervals` that hold the true value with this probability."""


class PredictOptions(Overrides, Choices):
    keep: list[str] = Field(default_factory=list)
    """Input columns to copy into the answer, such as an id."""

    @field_validator("keep")
    @classmethod
    def _once_each(cls, names: list[str]) -> list[str]:
        return list(dict.fromkeys(names))


class PredictRequest(Frozen):
    """Rows to predict for: either `rows` or `dataset`."""

    # The model's own columns check the rows, far faster than pydantic could.
    rows: SkipValidation[list[dict[str, Value]] | list[list[Value]] | None] = None
    """Objects of column names and values, or lists of values in the order of `columns`."""
    columns: list[str] | None = None
    """The names of the values, when rows are lists."""
    dataset: NameOrId | None = None
    """A stored dataset, by id or name, to predict every row of."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        has_rows = self.rows is not None or self.columns is not None
        if has_rows if self.dataset else not isinstance(self.rows, list):
            raise ValueError("give either `rows`, which is a list, or `dataset`")
        return self


class PredictAnswer(Frozen):
    """Predictions, in the order of the rows."""

    model: str
    """The model's name."""
    version: int
    """The version that answered."""
    predictions: list[Label | dict[str, float]]
    """For each row a label, a number, or an object with a number for each target."""
    classes: list[Label] | None = None
    """With `probabilities=true`: the labels, sorted."""
    probabilities: list[list[float]] | None = None
    """With `probabilities=true`: for each row, the probability of each of `classes`."""
    intervals: list[list[float] | dict[str, list[float]]] | None = None
    """With `interval`: for each row `[low, high]`, or an object with those for each target."""
    kept: dict[str, list[Any]] | None = None
    """With `keep`: those columns' values."""
    warnings: list[Notice]
    """What you should know, such as categories that the model has not seen."""

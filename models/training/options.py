"""What to learn from a table, and how to check it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fitserve.models.bpnn.spec import BpnnSpec
from fitserve.models.core.frozen import Frozen
from fitserve.models.core.schema import Label
from fitserve.models.families import Spec


class Validation(Frozen):
    """Which rows are held out. Give `fraction` or `folds`."""

    fraction: float | None = Field(None, ge=0.001, le=0.5)
    """The share of rows to hold out. The published model never learns from them."""
    folds: int | None = Field(None, ge=2, le=20)
    """Hold out every row once, in this many turns. The published model learns from all rows."""

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        if (self.fraction is None) == (self.folds is None):
            raise ValueError("give either `fraction` or `folds`")
        return self


class TrainingOptions(Frozen):
    target: str | Annotated[list[str], Field(min_length=1)]
    """The column to predict, or a list of number columns."""
    spec: Spec = BpnnSpec()
    """The family of network and its settings."""
    task: Literal["auto", "classification", "regression"] = "auto"
    """With `auto`, categories and two-valued numbers are classified; so are whole numbers with at
    most 20 values, with a warning."""
    features: Annotated[list[str], Field(min_length=1)] | None = None
    """The columns to learn from. By default, all but identifiers, free text and constants."""
    exclude: list[str] = Field(default_factory=list)
    """Columns to leave out."""
    validation: Literal["none"] | Validation | None = None
    """Rows to hold out for the metrics. By default five folds of a small table, a tenth of a
    larger one."""
    label_map: dict[str, Label] = Field(default_factory=dict)
    """Renames class labels, in the dataset and the test dataset: `{">50K.": ">50K"}`."""
    class_weight: Literal["balanced"] | dict[str, Annotated[float, Field(gt=0, le=1e6)]] | None = (
        None
    )
    """Makes some classes count for more: `balanced`, or a weight for each label (others get 1)."""
    weight_column: str | None = None
    """A column of row weights, zero or more. It is not used as an input."""
    positive_class: Label | None = None
    """For two classes, the one that `threshold`, precision and recall are about (the rarer)."""
    threshold: float | None = Field(None, ge=0, le=1)
    """For two classes, the probability from which the positive class is predicted (0.5)."""
    time_limit: float | None = Field(None, gt=0, le=30 * 86_400)
    """Seconds of training after which the best model so far is published."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the split and all random draws."""

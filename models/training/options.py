"""What to learn from a table, and how to check it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from fitserve.models.bpnn.spec import BpnnSpec
from fitserve.models.core.frozen import Frozen
from fitserve.models.core.schema import Label
from fitserve.models.families import Spec

ROW_ORDER = "$row"


class Validation(Frozen):
    """Which rows are held out. Without `fraction` or `folds`, the table's size decides."""

    fraction: float | None = Field(None, ge=0.001, le=0.5)
    """The share of rows to hold out. Unless they are the latest, the published model never learns
    from them."""
    folds: int | None = Field(None, ge=2, le=20)
    """Hold out every row once, in this many turns. The published model learns from all rows."""
    group: str | None = None
    """A column, such as a customer's id, whose rows are held out together. It is an input only if
    `features` names it."""
    order_by: str | None = None
    """A date or number column, or `$row` for the file's order: the latest rows are held out. With
    `folds`, each of that many stretches is predicted from the rows before it. The published model
    then learns from all rows, and its predictions are never clipped."""

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        if self.fraction is not None and self.folds is not None:
            raise ValueError("give either `fraction` or `folds`")
        if self.group is not None and self.order_by is not None:
            raise ValueError("give either `group` or `order_by`")
        return self


class Range(Frozen):
    """All numbers from `low` to `high`; whole ones, for a field that counts."""

    low: float = Field(ge=0, le=1e12)
    """The lowest value."""
    high: float = Field(ge=0, le=1e12)
    """The highest value."""
    log: bool = False
    """Search evenly over the logarithm, as suits rates and penalties."""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.low > self.high or (self.log and self.low == 0):
            raise ValueError("`low` must not be above `high`, and with `log` must be above 0")
        return self

    @property
    def ends(self) -> list[float]:
        return [self.low, self.high]


class Search(Frozen):
    """Try several specs and publish the best. A small space of lists is tried whole, as a grid."""

    trials: int | None = Field(None, ge=1, le=1_000)
    """The most specs to try: by default 20, or all of a grid of up to 50."""
    space: (
        Annotated[
            dict[str, Annotated[list[Any], Field(min_length=1, max_length=100)] | Range],
            Field(min_length=1),
        ]
        | None
    ) = None
    """For fields of `spec`, a list of values or a range. By default the family's usual ones."""
    at_once: int | None = Field(None, ge=1, le=1_000)
    """How many trials may be under way together, none knowing how the others end. By default one
    more than the run's `threads`; raise it to fill a Dask cluster."""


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
    search: Search | None = None
    """Try several values of the spec's fields, and publish the best."""
    time_limit: float | None = Field(None, gt=0, le=30 * 86_400)
    """Seconds of training after which the best model so far is published; 60 for `auto`."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the split and all random draws."""

    @property
    def targets(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else list(dict.fromkeys(self.target))

    @property
    def is_tuned(self) -> bool:
        """Whether held-out rows choose among specs."""
        return self.search is not None or self.spec.type == "auto"

"""What is known of a table's columns without reading its rows."""

from typing import Literal

from fitserve.models.core.errors import InvalidInputError, listed, suggestion
from fitserve.models.core.frozen import Frozen
from fitserve.models.core.spelling import Spelling

ColumnType = Literal["number", "category", "datetime"]
Label = bool | int | float | str


class Column(Frozen):
    """A column: its type, how its values are written, and a summary of them."""

    name: str
    """The column's name."""
    type: ColumnType
    """What its values are."""
    missing: int
    """How many rows have no value."""
    distinct: int
    """How many different values it has; an estimate where there are very many."""
    spelling: Spelling = Spelling()
    """How its values are written as text."""
    boolean: bool = False
    """Whether it is a category of true and false, which JSON shows as booleans."""
    whole: bool = False
    """Whether it holds only whole numbers."""
    minimum: float | None = None
    """The lowest number; for dates, in seconds since 1970 UTC."""
    maximum: float | None = None
    """The highest number; for dates, in seconds since 1970 UTC."""
    mean_words: float | None = None
    """For a category, the mean number of words in a value."""


class Schema(Frozen):
    columns: tuple[Column, ...]
    row_count: int

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def select(self, names: list[str], role: str) -> list[Column]:
        """The named columns. `role` is the request field that named them, for the error."""
        by_name = {column.name: column for column in self.columns}
        for name in names:
            if name not in by_name:
                raise InvalidInputError(
                    "unknown_column",
                    f"`{role}` names the column {listed([name])}, which the dataset does not "
                    f"have. {suggestion(name, by_name)}",
                )
        return [by_name[name] for name in names]

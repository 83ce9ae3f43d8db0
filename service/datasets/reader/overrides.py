"""What a caller may tell the reader, and what the reader says it decided."""

import io
from typing import Annotated, Literal, cast, get_args

from pydantic import Field, StringConstraints, field_validator

from fitserve.models.core.frozen import Frozen
from fitserve.models.core.schema import ColumnType
from fitserve.models.core.spelling import DecimalMark, date_pattern, tidy

Format = Literal["csv", "xlsx", "xls", "parquet", "json", "jsonl"]
Text = Annotated[str, StringConstraints(max_length=1000)]

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class Overrides(Frozen):
    """Each settles one thing that the reader would otherwise work out from the file."""

    encoding: Text | None = None
    """The text encoding, such as `utf-8`, `cp1251` or `shift_jis`."""
    delimiter: Text | None = None
    """The character between values, or `tab`, `space`, `comma` or `semicolon`."""
    decimal: DecimalMark | None = None
    """The decimal mark of numbers."""
    header: bool | None = None
    """Whether the first row holds the columns' names."""
    skip_rows: int | None = Field(None, ge=0, le=1_000_000)
    """How many lines, blank ones included, stand above the table."""
    total_row: bool | None = None
    """Whether to leave out a last row of totals, and any footnotes below it."""
    sheet: Text | None = None
    """The name of a workbook's sheet, or its number counted from 1."""
    date_format: Text | None = None
    """The strftime pattern of dates, such as `%d/%m/%Y`."""
    missing: list[Text] = Field(default_factory=list, max_length=100)
    """More texts that mean a missing value. An empty one turns off the usual ones, such as `?`
    and `N/A`, in category columns."""
    column_name: list[Text] = Field(default_factory=list)
    """The columns' names, one for each column, in order."""
    type: list[Text] = Field(default_factory=list)
    """A column's type, as `name:number`, `name:category` or `name:datetime`."""

    @property
    def types(self) -> dict[str, ColumnType]:
        pairs = (text.rpartition(":") for text in self.type)
        return {tidy(name): cast(ColumnType, kind) for name, _, kind in pairs}

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError("this is not the name of a text encoding") from None
        return encoding

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter is None:
            return None
        delimiter = _DELIMITER_NAMES.get(delimiter, delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n\0' or not delimiter.isascii():
            raise ValueError("give one ASCII character, or tab, space, comma or semicolon")
        return delimiter

    @field_validator("date_format")
    @classmethod
    def _usable_format(cls, date_format: str | None) -> str | None:
        if date_format is not None:
            date_pattern(date_format)
        return date_format

    @field_validator("missing", "column_name")
    @classmethod
    def _tidy(cls, texts: list[str]) -> list[str]:
        return [tidy(text) for text in texts]

    @field_validator("type")
    @classmethod
    def _name_and_type(cls, texts: list[str]) -> list[str]:
        if not all(text.endswith(tuple(f":{t}" for t in get_args(ColumnType))) for text in texts):
            raise ValueError("write `name:number`, `name:category` or `name:datetime`")
        return texts


class ReadAs(Frozen):
    """How the file was read. What does not apply to its format is null, and each column's
    `spelling` has the rest."""

    format: Format
    """The kind of file, told from its content."""
    compression: Literal["gzip", "zip"] | None = None
    """What it was packed in."""
    encoding: str | None = None
    """The text encoding."""
    delimiter: str | None = None
    """The character between values."""
    decimal: DecimalMark = "."
    """The decimal mark of numbers."""
    header: bool | None = None
    """Whether the first row holds the columns' names."""
    skip_rows: int | None = None
    """How many lines above the table were passed over."""
    total_row: bool = False
    """Whether a last row of totals was left out."""
    blank_rows: int = 0
    """How many rows with nothing in them stood among the others and were passed over."""
    sheet: str | None = None
    """The workbook's sheet."""
    date_format: str | None = None
    """The pattern of dates, if all date columns share one."""
    missing: list[str] = Field(default_factory=list)
    """The texts that were found in the file and taken as missing values."""

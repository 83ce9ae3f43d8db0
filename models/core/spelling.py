"""How a column's values are written as text."""

from typing import Literal

from fitserve.models.core.frozen import Frozen


class Spelling(Frozen):
    """How this column's values are written as text. Predictions read strings the same way."""

    missing: tuple[str, ...] = ("",)
    """Texts that mean a missing value."""
    decimal: Literal[".", ","] = "."
    """The decimal mark of numbers."""
    date_format: str | None = None
    """The strftime pattern of dates."""

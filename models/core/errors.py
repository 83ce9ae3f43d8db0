"""Errors and warnings. Each has a stable code, and a message that names cause and remedy."""

from collections.abc import Iterable
from difflib import get_close_matches

from fitserve.models.core.frozen import Frozen


class FitserveError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)  # both, so that it survives pickling between processes
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class InvalidInputError(FitserveError):
    """The request or its data cannot be used as it stands."""


class TrainingError(FitserveError):
    """Training began and could not give a usable model."""


class Notice(Frozen):
    """Something that did not stop the work but that you should know."""

    code: str
    """A stable name for the kind of warning."""
    message: str
    """What happened, and what to do about it."""


def listed(values: Iterable[object], most: int = 8) -> str:
    """Users' names or values for a message: quoted, and cut where long or many."""
    values = list(values)
    shown = ", ".join(repr(v[:80] if isinstance(v, str) else v) for v in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or else the choices."""
    by_folded = {name.casefold(): name for name in known}
    if close := get_close_matches(wrong.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {listed(by_folded.values(), most=20)}."

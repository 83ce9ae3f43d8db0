"""Upload a table, train a neural network on it, call it over HTTP."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fitserve.models.export.predictor import Predictor

__all__ = ["load"]


def load(path: str | PathLike[str]) -> "Predictor":
    """The model in an exported safetensors file, which is checked as an import is."""
    # Not at the top: every command imports this package, and most need no NumPy.
    from fitserve.models.export.checks.loading import checked_model
    from fitserve.models.export.predictor import Predictor

    return Predictor(checked_model(Path(path).read_bytes()))

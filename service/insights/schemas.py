"""What evaluate and importance take and give."""

from pydantic import Field

from fitserve.models.core.frozen import Frozen
from fitserve.models.core.schema import Label
from fitserve.models.evaluation.assessment import Assessment
from fitserve.models.evaluation.importance import Importance
from fitserve.service.names import NameOrId


class _OfVersion(Frozen):
    model: str
    """The model's name."""
    version: int
    """The version that was measured."""


class EvaluateRequest(Frozen):
    """What to evaluate a model on."""

    dataset: NameOrId
    """A stored dataset, by id or name. It needs the model's inputs, and for metrics its target."""
    label_map: dict[str, Label] = Field(default_factory=dict)
    """Renames class labels, besides those that training renamed."""


class Evaluation(Assessment, _OfVersion):
    """A version's metrics on a dataset, and how far its columns have moved since training."""

    dataset: str
    """The dataset's id."""


class ImportanceView(Importance, _OfVersion):
    """How much a version depends on each of its inputs, by shuffling them in held-out rows."""

"""What the answers of the HTTP API and of `fitserve.load` share."""

from typing import Any

import numpy as np

from fitserve.models.core.errors import InvalidInputError
from fitserve.models.model import Model, Predictions


def require_classes(model: Model) -> None:
    if model.card.classes is None:
        raise InvalidInputError(
            "probabilities_need_classes",
            "This model predicts numbers, so it has no `probabilities`. Leave that out.",
        )


def by_row(model: Model, found: Predictions) -> dict[str, Any]:
    """The fields with an item a row. Each is a list, or an array that orjson can write."""
    fields: dict[str, Any] = {"predictions": model.answers(found)}
    if found.probabilities is not None:
        fields["probabilities"] = np.ascontiguousarray(found.probabilities)
    if found.intervals is None:
        return fields
    if len(targets := model.card.targets) == 1:
        fields["intervals"] = np.ascontiguousarray(found.intervals[:, 0])
    else:
        fields["intervals"] = [dict(zip(targets, r, strict=True)) for r in found.intervals.tolist()]
    return fields

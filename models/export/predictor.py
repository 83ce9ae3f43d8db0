"""Predicting from an exported file, with no server."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fitserve.models.core.errors import InvalidInputError, Notice
from fitserve.models.core.schema import Label
from fitserve.models.encoding.records import read_lists, read_records
from fitserve.models.model import Model, ModelCard, unseen_warnings

Ends = list[float]  # [low, high]


@dataclass(frozen=True)
class Answer:
    """The fields of the HTTP API's answer. Each list has an item a row, but for `classes`."""

    predictions: list[Any]
    """A label, a number, or a dict with a number for each target."""
    warnings: list[Notice]
    """What you should know, such as categories that the model has not seen."""
    classes: list[Label] | None = None
    """With `probabilities`: the labels, sorted."""
    probabilities: list[list[float]] | None = None
    """With `probabilities`: the probability of each of `classes`."""
    intervals: list[Ends] | list[dict[str, Ends]] | None = None
    """With `interval`: [low, high], or a dict with those for each target."""


class Predictor:
    """What `fitserve.load` gives. Several threads may use one at once."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @property
    def card(self) -> ModelCard:
        """The inputs, an example row, the targets and the classes."""
        return self._model.card

    def predict(
        self,
        rows: Iterable[Mapping[str, Any]] | Iterable[Sequence[Any]],
        *,
        columns: Sequence[str] | None = None,
        probabilities: bool = False,
        threshold: float | None = None,
        interval: float | None = None,
    ) -> Answer:
        """Rows are dicts, or lists in the order of `columns`, and hold what a JSON request would.

        Raises InvalidInputError where the HTTP API answers 422.
        """
        model, card = self._model, self.card
        _check_options(card, probabilities, threshold, interval)
        if columns is None:
            batch = read_records(card.inputs, list(rows))
        else:
            batch = read_lists(card.inputs, list(columns), list(rows))
        found = model.predict(batch, threshold, interval)
        fields: dict[str, Any] = {}
        if probabilities and card.classes and found.probabilities is not None:
            fields = {"classes": list(card.classes), "probabilities": found.probabilities.tolist()}
        if found.intervals is not None:
            fields["intervals"] = [
                dict(zip(card.targets, row, strict=True)) if len(row) > 1 else row[0]
                for row in found.intervals.tolist()
            ]
        return Answer(model.answers(found), unseen_warnings(found.unseen), **fields)


def _check_options(
    card: ModelCard, probabilities: bool, threshold: float | None, interval: float | None
) -> None:
    if probabilities and card.classes is None:
        raise InvalidInputError(
            "probabilities_need_classes", "A regression has no `probabilities`. Leave that out."
        )
    if threshold is not None and not 0 <= threshold <= 1:
        raise InvalidInputError("invalid_request", "`threshold` must be from 0 to 1.")
    if interval is not None and not 0 < interval < 1:
        raise InvalidInputError("invalid_request", "`interval` must be between 0 and 1, as 0.9 is.")

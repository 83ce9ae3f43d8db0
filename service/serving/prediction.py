"""The one predict function, which every protocol calls."""

from urllib.parse import quote

from fitserve.models.core.errors import InvalidInputError
from fitserve.models.core.table import Batch
from fitserve.models.model import Model, Predictions
from fitserve.service.registry.resolver import VersionKey
from fitserve.service.serving.schemas import Choices
from fitserve.service.telemetry import count_predictions


class Served:
    """A loaded version, with what each request would otherwise work out again."""

    def __init__(self, key: VersionKey, data: bytes) -> None:
        self.key = key
        self.model = model = Model.from_bytes(data)
        self.size = len(data)  # which counts the vocabularies too
        self.columns = model.card.inputs
        self.names = [column.name for column in self.columns]
        self.takes_only_numbers = all(column.type == "number" for column in self.columns)
        self.headers = {"Fitserve-Model": quote(key.name), "Fitserve-Version": str(key.number)}

    def predict(self, batch: Batch, choices: Choices) -> Predictions:
        if choices.probabilities and self.model.card.classes is None:
            raise InvalidInputError(
                "probabilities_need_classes",
                "This model predicts numbers, so it has no `probabilities`. Leave that out.",
            )
        found = self.model.predict(
            batch, choices.threshold, choices.interval, probabilities=choices.probabilities
        )
        count_predictions(self.key.name, self.key.number, len(batch))
        return found

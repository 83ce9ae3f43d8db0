"""A trained model: all that a prediction needs, and its bytes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import numpy as np
import safetensors.numpy

from fitserve.models.core.arrays import Floats, Integers
from fitserve.models.core.errors import InvalidInputError, Notice, listed
from fitserve.models.core.family import FitSummary, Network, mean_outputs
from fitserve.models.core.frozen import Frozen
from fitserve.models.core.schema import Column, Label
from fitserve.models.core.table import Batch
from fitserve.models.encoding.calibration import Calibration
from fitserve.models.encoding.encoder import Encoder
from fitserve.models.encoding.scaling import Scaler
from fitserve.models.encoding.targets import TargetScale
from fitserve.models.families import FAMILIES, Spec

FORMAT_VERSION = 1


class ModelCard(Frozen):
    """What a model takes and gives."""

    inputs: tuple[Column, ...]
    """The columns that a prediction needs."""
    targets: tuple[str, ...]
    """The columns that it predicts."""
    task: Literal["classification", "regression"]
    """Whether it predicts labels or numbers."""
    classes: tuple[Label, ...] | None
    """The labels, sorted; probabilities come in this order."""
    positive_class: Label | None
    """For two classes, the one that `threshold` is about."""
    threshold: float | None
    """For two classes, the probability from which the positive class is predicted."""
    spec: Spec
    """The settings that it was trained with."""
    fit: FitSummary
    """What the fit chose and reached."""
    example: dict[str, Label | None]
    """A made-up row of typical values, which is a valid request."""


@dataclass(frozen=True, slots=True)
class Predictions:
    values: Integers | Floats  # (rows,) class positions, or (rows, targets) numbers
    probabilities: Floats | None  # (rows, classes)
    unseen: Mapping[str, Sequence[str]]  # by column, category values that were not learned


@dataclass(frozen=True)
class Model:
    card: ModelCard
    encoder: Encoder
    networks: Sequence[Network]
    head: Calibration | TargetScale  # from the networks' outputs to probabilities or numbers

    def predict(self, batch: Batch, threshold: float | None = None) -> Predictions:
        if threshold is not None and self.card.threshold is None:
            raise InvalidInputError(
                "threshold_needs_two_classes", "`threshold` applies only to models of two classes."
            )
        inputs = self.encoder.encode(batch)
        outputs = mean_outputs(self.networks, inputs)
        unseen = self.encoder.unseen(batch, inputs)
        if isinstance(self.head, TargetScale):
            return Predictions(self.head.unscale(outputs), None, unseen)
        probabilities = self.head.probabilities(outputs)
        return Predictions(self._decide(probabilities, threshold), probabilities, unseen)

    def _decide(self, probabilities: Floats, threshold: float | None) -> Integers:
        if self.card.classes is None or self.card.threshold is None:
            likeliest: Integers = probabilities.argmax(axis=1)
            return likeliest
        positive = self.card.classes.index(self.card.positive_class)
        least = self.card.threshold if threshold is None else threshold
        return np.where(probabilities[:, positive] >= least, positive, 1 - positive)

    def answers(self, predictions: Predictions) -> list[Any]:
        """For each row a label, a number, or an object of numbers, ready for JSON."""
        values, classes, targets = predictions.values, self.card.classes, self.card.targets
        if classes is not None:
            return [classes[position] for position in values.tolist()]
        if len(targets) == 1:
            return list(values[:, 0].tolist())
        return [dict(zip(targets, row, strict=True)) for row in values.tolist()]

    @property
    def nbytes(self) -> int:
        return sum(t.nbytes for network in self.networks for t in network.tensors.values())

    def to_bytes(self) -> bytes:
        """safetensors: the networks' arrays, and all else as JSON under one metadata key."""
        description = {
            "format": FORMAT_VERSION,
            "card": self.card.model_dump(mode="json"),
            "encoder": asdict(self.encoder),
            "head": asdict(self.head),
            "networks": [
                {"family": self.card.spec.type, "structure": n.structure.model_dump(mode="json")}
                for n in self.networks
            ],
        }
        tensors = {
            # safetensors would write a transposed array wrong, without complaint.
            f"{index}/{name}": np.ascontiguousarray(tensor)
            for index, network in enumerate(self.networks)
            for name, tensor in network.tensors.items()
        }
        text = json.dumps(description, default=np.ndarray.tolist, allow_nan=False)
        return safetensors.numpy.save(tensors, {"fitserve": text})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        # The library gives metadata only for files on disk, so read its header here.
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        description = json.loads(header["__metadata__"]["fitserve"])
        if description["format"] > FORMAT_VERSION:
            raise InvalidInputError(
                "newer_format", "This model was written by a newer fitserve. Upgrade to use it."
            )
        tensors: list[dict[str, Floats]] = [{} for _ in description["networks"]]
        for key, tensor in safetensors.numpy.load(data).items():
            index, name = key.split("/")
            tensors[int(index)][name] = tensor
        card = ModelCard.model_validate(description["card"])
        encoder, head = description["encoder"], _with_arrays(description["head"])
        return cls(
            card,
            Encoder(**encoder | {"scaler": Scaler(**_with_arrays(encoder["scaler"]))}),
            [
                FAMILIES[network["family"]].restore(network["structure"], own)
                for network, own in zip(description["networks"], tensors, strict=True)
            ],
            TargetScale(**head) if card.classes is None else Calibration(**head),
        )


def _with_arrays(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {k: np.array(v, np.float64) if isinstance(v, list) else v for k, v in fields.items()}


def unseen_warnings(unseen: Mapping[str, Sequence[str]]) -> list[Notice]:
    return [
        Notice(
            code="unseen_category",
            message=f"Column {listed([name])} has values that training did not see, or saw too "
            f"rarely to learn: {listed(texts)}. Those rows were answered from their other columns.",
        )
        for name, texts in unseen.items()
    ]

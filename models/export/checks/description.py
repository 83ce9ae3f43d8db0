"""The JSON in a model file, as `Model.to_bytes` writes it, with the type and range of each part."""

from typing import Annotated, Literal

from pydantic import Field

from fitserve.models.bpnn import network as bpnn
from fitserve.models.core.family import Precision
from fitserve.models.core.frozen import Frozen
from fitserve.models.export.checks.faults import LARGEST_NUMBER
from fitserve.models.fnnrw import network as fnnrw
from fitserve.models.model import ModelCard, Origin

MOST_LEVELS = 2**15 - 1  # codes are int16
MOST_NETWORKS = 2_000


class ScalerFields(Frozen):
    fill: list[float]
    centre: list[float]
    factor: list[float]
    tail: list[float] | None


class EncoderFields(Frozen):
    numbers: list[str]
    dates: list[str]
    vocabularies: dict[
        str, Annotated[list[str | None], Field(min_length=1, max_length=MOST_LEVELS)]
    ]
    flagged: list[int]
    scaler: ScalerFields
    dtype: Precision

    @property
    def levels(self) -> list[int]:
        return [*map(len, self.vocabularies.values()), *[1] * len(self.flagged)]


class CalibrationFields(Frozen):
    sharpness: float = Field(gt=0, le=1e6)
    bend: float = Field(ge=0, le=1e6)


class TargetScaleFields(Frozen):
    centre: list[Annotated[float, Field(gt=-LARGEST_NUMBER, lt=LARGEST_NUMBER)]]
    spread: list[Annotated[float, Field(gt=0, lt=LARGEST_NUMBER)]]
    fences: tuple[list[float], list[float]]
    bounds: tuple[list[float], list[float]]


class EnsembleFields(Frozen):
    family: Literal["bpnn", "fnnrw"]
    size: int = Field(ge=1, le=MOST_NETWORKS)
    share: float = Field(ge=0, le=1)
    head: CalibrationFields | TargetScaleFields


class NetworkFields(Frozen):
    structure: bpnn.Structure | fnnrw.Structure


class Description(Frozen):
    format: int = Field(ge=2)  # the first that was ever exported
    card: ModelCard
    encoder: EncoderFields
    origin: Origin | None
    ensembles: list[EnsembleFields] = Field(min_length=1, max_length=MOST_NETWORKS)
    networks: list[NetworkFields] = Field(max_length=MOST_NETWORKS)

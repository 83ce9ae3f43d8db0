"""The families of networks, by the `type` of their spec."""

from typing import Annotated, Any, Literal

from pydantic import Field

from fitserve.models.bpnn.family import Bpnn
from fitserve.models.bpnn.spec import BpnnSpec
from fitserve.models.core.family import Family
from fitserve.models.core.frozen import Frozen
from fitserve.models.fnnrw.family import Fnnrw
from fitserve.models.fnnrw.spec import FnnrwSpec


class AutoSpec(Frozen):
    """Tries networks of both families within `time_limit`, and publishes the best or a blend."""

    type: Literal["auto"] = "auto"
    """No one family."""


FamilySpec = Annotated[BpnnSpec | FnnrwSpec, Field(discriminator="type")]
Spec = Annotated[BpnnSpec | FnnrwSpec | AutoSpec, Field(discriminator="type")]
FAMILIES: dict[str, Family[Any]] = {"bpnn": Bpnn(), "fnnrw": Fnnrw()}

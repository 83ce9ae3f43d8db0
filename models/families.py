"""The families of networks, by the `type` of their spec."""

from typing import Annotated, Any

from pydantic import Field

from fitserve.models.bpnn.family import Bpnn
from fitserve.models.bpnn.spec import BpnnSpec
from fitserve.models.core.family import Family
from fitserve.models.fnnrw.family import Fnnrw
from fitserve.models.fnnrw.spec import FnnrwSpec

Spec = Annotated[BpnnSpec | FnnrwSpec, Field(discriminator="type")]
FAMILIES: dict[str, Family[Any]] = {"bpnn": Bpnn(), "fnnrw": Fnnrw()}

"""A version's weights and files, as a handle that can be sent to another process."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from sqlalchemy.orm import Session

from fitserve.models.model import Model
from fitserve.service.errors import NotFoundError
from fitserve.service.outages import is_absence
from fitserve.service.registry.references import Reference, find
from fitserve.service.registry.tables import Weights
from fitserve.service.storage import Storage


@dataclass(frozen=True)
class StoredVersion:
    name: str
    number: int
    weights: bytes
    folder: str | None  # an imported version has no files

    @classmethod
    def find(cls, session: Session, reference: str) -> Self:
        version = find(session, Reference.parse(reference))
        if (weights := session.get(Weights, version.serial)) is None:
            raise NotFoundError("version_not_found", f"{reference} has just been deleted.")
        return cls(version.model.name, version.number, weights.data, version.folder)

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.number}"

    @cached_property
    def model(self) -> Model:
        return Model.from_bytes(self.weights)

    def file(self, storage: Storage, name: str) -> bytes | None:
        if self.folder is None:
            return None
        try:
            return storage.objects.get(f"{self.folder}/{name}").bytes().to_bytes()
        except FileNotFoundError as error:
            if is_absence(error):
                return None
            raise

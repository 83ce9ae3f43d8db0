"""What a run keeps as it goes, so that another attempt can take it up."""

from dataclasses import dataclass
from typing import Protocol


class Checkpoints(Protocol):
    """Names are short paths of letters, digits and slashes, made by the trainer."""

    def due(self) -> bool:
        """Whether enough work has been done since the last `save` to be worth another."""

    def save(self, name: str, data: bytes) -> None:
        """Replaces what the name held, whole or not at all."""

    def load(self, name: str) -> bytes | None:
        """What an earlier attempt last saved under the name."""


class NoCheckpoints:
    def due(self) -> bool:
        return False

    def save(self, name: str, data: bytes) -> None:
        pass

    def load(self, name: str) -> bytes | None:
        return None


@dataclass(frozen=True)
class Section:
    """The checkpoints of one of a run's several fits."""

    whole: Checkpoints
    name: str

    def due(self) -> bool:
        return self.whole.due()

    def save(self, name: str, data: bytes) -> None:
        self.whole.save(f"{self.name}/{name}", data)

    def load(self, name: str) -> bytes | None:
        return self.whole.load(f"{self.name}/{name}")

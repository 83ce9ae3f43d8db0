"""Where files are kept: an object store for what lasts, and a local folder for what does not."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from obstore.store import LocalStore, ObjectStore, from_url

from fitserve.service.settings import Settings


@dataclass(frozen=True)
class Storage:
    """A handle that can be sent to another process."""

    objects: ObjectStore
    scratch: Path

    @classmethod
    def open(cls, settings: Settings) -> Self:
        # Under the home, because the system's temporary folder is often small or held in memory.
        scratch = settings.home / "scratch"
        scratch.mkdir(parents=True, exist_ok=True)
        if settings.storage_url:
            return cls(from_url(settings.storage_url), scratch)
        objects = LocalStore(settings.home / "objects", mkdir=True, automatic_cleanup=True)
        return cls(objects, scratch)

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        """An empty folder that is removed, with all in it, when the block ends."""
        with TemporaryDirectory(dir=self.scratch) as folder:
            yield Path(folder)

    def download(self, key: str, destination: Path) -> None:
        with destination.open("wb") as file:
            file.writelines(self.objects.get(key).stream())

    def delete_folder(self, prefix: str) -> None:
        self.objects.delete([found["path"] for found in self.objects.list(prefix).collect()])

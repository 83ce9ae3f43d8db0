"""Where files are kept: an object store for what lasts, and a local folder for what does not."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
            return cls(from_url(str(settings.storage_url)), scratch)
        objects = LocalStore(settings.home / "objects", mkdir=True, automatic_cleanup=True)
        return cls(objects, scratch)

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        """An empty folder that is removed, with all in it, when the block ends."""
        with _locked(self.scratch, fcntl.LOCK_SH), TemporaryDirectory(dir=self.scratch) as folder:
            yield Path(folder)

    def sweep_scratch(self) -> None:
        """Remove the folders that a killed process left, unless a live one is using any."""
        with suppress(BlockingIOError), _locked(self.scratch, fcntl.LOCK_EX | fcntl.LOCK_NB):
            for folder in self.scratch.iterdir():
                shutil.rmtree(folder, ignore_errors=True)

    def download(self, key: str, destination: Path) -> None:
        with destination.open("wb") as file:
            file.writelines(self.objects.get(key).stream())

    def delete_folder(self, prefix: str) -> None:
        self.objects.delete([found["path"] for found in self.objects.list(prefix).collect()])


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)

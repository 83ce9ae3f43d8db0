"""Finding the files that a caller names, below the operator's source and nowhere else."""

import errno
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from obstore.exceptions import PreconditionError
from obstore.store import LocalStore, ObjectStore
from pydantic import AnyUrl

from fitserve.models.core.errors import InvalidInputError, listed
from fitserve.service.datasets.ahead import one_ahead
from fitserve.service.datasets.reader.source import past_limit
from fitserve.service.errors import ConflictError, NotFoundError
from fitserve.service.outages import is_absence
from fitserve.service.settings import Limits
from fitserve.service.storage import Storage, open_store, pieces_of

if TYPE_CHECKING:
    from obstore import ObjectMeta

_ODD_CHARACTER = re.compile(r"[\x00-\x1f\x7f\\%]")
_TABLE_LOGS = ("_delta_log/", ".hoodie/")  # beside these, some of the files hold deleted rows


@dataclass(frozen=True)
class SourceFiles:
    objects: ObjectStore
    path: str
    found: dict[str, "ObjectMeta"]  # in the rows' order, by their names within the folder

    @property
    def size(self) -> int:
        return sum(file["size"] for file in self.found.values())

    def copy(self, name: str, storage: Storage, key: str) -> None:
        """Piece by piece, and only if the file stays as it was found."""
        # In another thread, since obstore cannot be called from within one of its own calls.
        storage.upload(key, one_ahead(self._pieces(name)), self.found[name]["size"])

    def _pieces(self, name: str) -> Iterator[bytes]:
        try:
            pieces = pieces_of(self.objects, self.found[name])
            if not (first := next(pieces, b"")).startswith(b"PAR1"):
                raise InvalidInputError(
                    "not_parquet",
                    f"{listed([name])} is not a Parquet file. Only those can be registered; in a "
                    "folder, names that start with `_` or `.` are passed over.",
                )
            yield first
            yield from pieces
        except (PreconditionError, FileNotFoundError):
            raise ConflictError(
                "source_changed", f"{listed([name])} changed while it was being read. Try again."
            ) from None


def find(url: AnyUrl | None, path: str, limits: Limits) -> SourceFiles:
    if url is None:
        raise InvalidInputError(
            "no_source",
            "Registering is off. Upload the file, or have the operator set FITSERVE_SOURCE_URL.",
        )
    path = _checked(path)
    objects = open_store(url)
    if isinstance(objects, LocalStore):
        assert objects.prefix
        _refuse_unsafe_entries(objects.prefix, path)
    found = dict(islice(_files(objects, path), limits.max_source_files + 1))
    if len(found) > limits.max_source_files:
        raise past_limit("max_source_files", "The folder has too many files", limits)
    if not found:
        raise _not_found(path)
    return SourceFiles(objects, path, {name: found[name] for name in sorted(found, key=_in_order)})


def _checked(path: str) -> str:
    path = path.removesuffix("/")
    if _ODD_CHARACTER.search(path) or not {"", ".", ".."}.isdisjoint(path.split("/")):
        raise InvalidInputError(
            "invalid_source",
            "`source` is a relative path such as `sales/2026`: not a URL, and with no `.`, `..`, "
            "`%`, backslash or leading slash.",
        )
    return path


def _refuse_unsafe_entries(root: Path, path: str) -> None:
    """A local store follows links, wherever they lead, and would wait for ever on a pipe. It takes
    a file such as `part#1` for an unfinished write of its own, and would leave out its rows."""

    def check(entry: Path) -> None:
        mode = entry.lstat().st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise InvalidInputError(
                "invalid_source",
                f"{listed([str(entry.relative_to(root))])} is a link or a special file. Only "
                "plain files and folders can be registered.",
            )
        if stat.S_ISREG(mode) and re.fullmatch("[0-9]+", entry.name.partition("#")[2]):
            raise InvalidInputError(
                "invalid_source",
                f"{listed([str(entry.relative_to(root))])} cannot be read from a local folder, "
                "since its name ends in `#` and a number. Rename it.",
            )

    place = root
    try:
        for name in path.split("/"):
            check(place := place / name)
        for folder, folders, files in os.walk(place):
            for name in folders + files:
                check(Path(folder, name))
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
            raise _not_found(path) from None
        raise


def _files(objects: ObjectStore, path: str) -> Iterator[tuple[str, "ObjectMeta"]]:
    try:
        # Some servers answer for a folder as for an empty object.
        if (file := objects.head(path))["size"]:
            yield path.rpartition("/")[2], file
            return
    except FileNotFoundError as error:
        if not is_absence(error):
            raise
    for above in PurePosixPath(path).parents:
        if any(
            next(iter(objects.list(str(above / log), chunk_size=1)), None) for log in _TABLE_LOGS
        ):
            raise _logged_table(path, "is part of")
    for page in objects.list(path, chunk_size=1000):
        for file in page:
            name = file["path"].removeprefix(f"{path}/")
            if any(f"/{log}" in f"/{name}" for log in _TABLE_LOGS):
                raise _logged_table(path, "holds")
            if file["size"] and not any(map(_is_hidden, name.split("/"))):
                yield name, file


def _is_hidden(name: str) -> bool:
    """Such as `_SUCCESS`, but not the partition `_id=7`."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _in_order(name: str) -> tuple[list[str | int], str]:
    """`part.2` comes before `part.10`."""
    pieces = re.split(r"([0-9]+)", name)
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], name


def _logged_table(path: str, relation: str) -> InvalidInputError:
    return InvalidInputError(
        "not_parquet",
        f"{listed([path])} {relation} a Delta or Hudi table, whose files include rows that were "
        "deleted. Export it as plain Parquet.",
    )


def _not_found(path: str) -> NotFoundError:
    return NotFoundError(
        "source_not_found",
        f"There is no file at or below {listed([path])}. Paths start from FITSERVE_SOURCE_URL.",
    )

"""Unpacking gzip, and zip archives of one file."""

import gzip
import lzma
import zlib
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO, Literal
from zipfile import BadZipFile, ZipFile, ZipInfo

from fitserve.models.core.errors import InvalidInputError, listed
from fitserve.service.datasets.reader.source import damaged, past_limit
from fitserve.service.settings import Limits

# zipfile raises RuntimeError for a password or an unknown method.
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, BadZipFile, zlib.error, lzma.LZMAError)
_WORKBOOK_MARK = "[Content_Types].xml"


def unpacked(
    path: Path, limits: Limits, scratch: Path
) -> tuple[Path, Literal["gzip", "zip"] | None]:
    with path.open("rb") as file:
        head = file.read(4)
    destination = scratch / "unpacked"
    if head.startswith(b"\x1f\x8b"):
        with gzip.open(path) as stream:
            _copy(stream, destination, limits)
        return destination, "gzip"
    if head in (b"PK\x03\x04", b"PK\x05\x06"):
        with open_zip(path) as archive:
            if _WORKBOOK_MARK not in archive.namelist():
                _copy(_open_only_file(archive, limits), destination, limits)
                return destination, "zip"
    return path, None


def open_zip(path: Path) -> ZipFile:
    try:
        return ZipFile(path)
    except _DAMAGE as error:
        raise damaged("a zip archive or a workbook", error) from None


def check_expanded_size(size: int, limits: Limits) -> None:
    if size > limits.max_expanded_bytes:
        raise past_limit(
            "max_expanded_bytes", f"The file expands to {size:,} bytes or more", limits
        )


def _open_only_file(archive: ZipFile, limits: Limits) -> IO[bytes]:
    members = [member for member in archive.infolist() if _is_content(member)]
    if len(members) != 1:
        raise InvalidInputError(
            "not_one_file",
            f"The zip archive must hold one table, and it holds "
            f"{listed(member.filename for member in members) or 'no files'}. Send one by itself.",
        )
    check_expanded_size(members[0].file_size, limits)
    try:
        return archive.open(members[0])
    except _DAMAGE as error:
        raise damaged("a zip archive", error) from None


def _is_content(member: ZipInfo) -> bool:
    """Not a folder, nor one of the hidden files that macOS adds."""
    return not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")


def _copy(stream: IO[bytes] | BufferedIOBase, destination: Path, limits: Limits) -> None:
    with destination.open("wb") as file:
        while True:
            try:
                block = stream.read(2**20)
            except _DAMAGE as error:
                raise damaged("an archive", error) from None
            if not block:
                return
            check_expanded_size(file.tell() + len(block), limits)
            file.write(block)

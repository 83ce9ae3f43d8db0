"""Receiving a file, as the raw body or the multipart field `file`, straight to disk."""

import os
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from fitserve.models.core.errors import InvalidInputError

_MULTIPART = "multipart/form-data"
_WRITE_BYTES = 2**20
_BINARY = {"type": "string", "format": "binary", "description": "The file."}

# Routes read their own bodies, so these describe them to OpenAPI.
FILE_BODIES: dict[str, Any] = {
    _MULTIPART: {
        "schema": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
    },
    "application/octet-stream": {"schema": _BINARY},
}


class Upload(NamedTuple):
    path: Path
    stem: str = ""  # of the file's name, where the client sent one


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(_MULTIPART)


async def receive_file(request: Request, folder: Path) -> Upload:
    if is_multipart(request):
        try:
            return await _receive_form(request, folder)
        except FormParserError:
            raise _bad_form("The multipart body is malformed") from None
    with (folder / "upload").open("wb") as file:
        await _pass_on(request, file.write)
    return Upload(folder / "upload")


async def _receive_form(request: Request, folder: Path) -> Upload:
    files: list[File] = []

    def on_field(_: Field) -> None:
        raise _bad_form("The form has a field that is not a file; options go in the URL's query")

    def on_file(file: File) -> None:
        if file.in_memory:
            file.flush_to_disk()
        file.close()
        if files or file.field_name != b"file":
            raise _bad_form("The form has a file other than `file`")
        files.append(file)

    boundary = parse_options_header(request.headers["content-type"])[1].get(b"boundary")
    config = {"UPLOAD_DIR": str(folder), "UPLOAD_DELETE_TMP": False}
    parser = FormParser(_MULTIPART, on_field, on_file, boundary=boundary, config=config)
    try:
        await _pass_on(request, parser.write)
        if not files or files[0].actual_file_name is None:
            raise _bad_form("The form holds no complete file")
    except BaseException:
        # The parser cannot be told to close its file, which deleting alone would leave on the disk.
        for path in folder.iterdir():
            os.truncate(path, 0)
        raise
    name = (files[0].file_name or b"").decode(errors="replace")
    stem = PureWindowsPath(name.removesuffix(".gz").removesuffix(".zip") or "_").stem
    return Upload(folder / os.fsdecode(files[0].actual_file_name), stem if name else "")


async def _pass_on(request: Request, write: Callable[[bytes], object]) -> None:
    """Writes happen off the event loop, and in pieces large enough to be worth the trip."""
    pieces: list[bytes] = []
    size = 0
    async for piece in request.stream():
        pieces.append(piece)
        size += len(piece)
        if size >= _WRITE_BYTES:
            await run_in_threadpool(write, b"".join(pieces))
            pieces, size = [], 0
    await run_in_threadpool(write, b"".join(pieces))


def _bad_form(cause: str) -> InvalidInputError:
    return InvalidInputError("invalid_form", f"{cause}. Send one file, as in `curl -F file=@FILE`.")

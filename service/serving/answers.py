"""Predictions as JSON, CSV or Parquet."""

import json
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import IO, Any

import orjson
import polars as pl
from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from fitserve.models.core.errors import Notice
from fitserve.models.core.spelling import number_pattern
from fitserve.models.export.answers import by_row
from fitserve.models.model import Model, Predictions, unseen_warnings
from fitserve.service.datasets.reader.naming import distinct_names
from fitserve.service.datasets.reader.source import text_of
from fitserve.service.serving.prediction import Served
from fitserve.service.serving.spool import Spool, column_of

JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
_MEDIA_TYPES = {JSON: JSON, "*/*": JSON, CSV: CSV, "text/*": CSV, PARQUET: PARQUET}
_MEDIA_TYPES |= {"application/x-parquet": PARQUET, "application/parquet": PARQUET}
_FORMULA = r"^\s*[=+\-@\t\r]"
_MOST_HEADER_CHARS = 3000
_SEND_BYTES = 2**18
_JSON_HEADER = (b"content-type", JSON.encode())


def dumps(value: object) -> bytes:
    return orjson.dumps(value, None, orjson.OPT_SERIALIZE_NUMPY)


class JsonAnswer(Response):
    """JSON that is already written, without the work that a Response does to find its headers."""

    status_code, background = 200, None

    def __init__(self, body: bytes) -> None:
        self.body = body
        self.raw_headers = [(b"content-length", b"%d" % len(body)), _JSON_HEADER]


@lru_cache(64)
def preferred_type(accept: bytes) -> str:
    """The answer's media type for an Accept header. JSON if the header names none of ours."""
    weights = {}
    for entry in accept.decode("latin-1").lower().replace(" ", "").split(","):
        kind, _, weight = entry.partition(";q=")
        if (name := kind.partition(";")[0]) in _MEDIA_TYPES:
            is_number = weight.replace(".", "", 1).isdecimal()
            weights[name] = (float(weight) if is_number else 1, "*" not in name)
    return _MEDIA_TYPES[max(weights, key=weights.__getitem__, default=JSON)]


def as_json(served: Served, kept: dict[str, list[Any]], found: Predictions) -> Response:
    """For rows in memory."""
    body = _heading(served, found) | by_row(served.model, found)
    if kept:
        body["kept"] = kept
    body["warnings"] = [*map(dict, unseen_warnings(found.unseen))] if found.unseen else []
    return JsonAnswer(dumps(body))


def streamed(served: Served, spool: Spool, media_type: str) -> Response:
    """Sent from a file that stays open, and so outlasts the spool's folder."""
    headers = dict(served.headers)
    if media_type != JSON:
        headers["Fitserve-Warnings"] = _as_header(spool.warnings)
    path = spool.folder / "answer"
    with path.open("wb") as file:
        _WRITERS[media_type](served, spool, file)
    headers["Content-Length"] = str(path.stat().st_size)
    return _FileAnswer(path.open("rb"), headers, media_type)


class _FileAnswer(StreamingResponse):
    """Closes its file, and so frees the disk, even if the caller leaves midway."""

    def __init__(self, file: IO[bytes], headers: dict[str, str], media_type: str) -> None:
        super().__init__(iter(partial(file.read, _SEND_BYTES), b""), 200, headers, media_type)
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await run_in_threadpool(self._file.close)


def _heading(served: Served, found: Predictions) -> dict[str, Any]:
    fields: dict[str, Any] = {"model": served.key.name, "version": served.key.number}
    if found.probabilities is not None:
        fields["classes"] = served.model.card.classes
    return fields


def _write_json(served: Served, spool: Spool, file: IO[bytes]) -> None:
    def write_list(pieces: Iterator[Any]) -> None:
        for place, piece in enumerate(pieces):
            file.write((b"," if place else b"[") + dumps(piece)[1:-1])
        file.write(b"]")

    first = next(spool.predictions())
    file.write(dumps(_heading(served, first))[:-1])
    for name in by_row(served.model, first):
        file.write(b"," + dumps(name) + b":")
        write_list(by_row(served.model, found)[name] for found in spool.predictions())
    for place, name in enumerate(spool.kept_names):
        file.write((b"," if place else b',"kept":{') + dumps(name) + b":")
        write_list(column.to_list() for column in spool.kept(name))
    file.write(b"}" if spool.kept_names else b"")
    file.write(b',"warnings":' + dumps([dict(notice) for notice in spool.warnings]) + b"}")


def _write_csv(served: Served, spool: Spool, file: IO[bytes]) -> None:
    for place, (names, columns) in enumerate(_tables(served.model, spool)):
        names = _kept_as_text(pl.Series(names)).to_list()
        frame = _frame(names, [_kept_as_text(column) for column in columns])
        frame.write_csv(file, include_header=not place)


def _write_parquet(served: Served, spool: Spool, file: IO[bytes]) -> None:
    paths = [spool.folder / f"{part}-table" for part in range(spool.part_count)]
    for path, table in zip(paths, _tables(served.model, spool), strict=True):
        _frame(*table).write_ipc(path)
    pl.scan_ipc(paths, glob=False).sink_parquet(file)


_WRITERS = {JSON: _write_json, CSV: _write_csv, PARQUET: _write_parquet}


def _tables(model: Model, spool: Spool) -> Iterator[tuple[list[str], list[pl.Series]]]:
    kept_columns = map(spool.kept, spool.kept_names)
    for found, *kept in zip(spool.predictions(), *kept_columns, strict=True):
        own_names, own = zip(*_columns(model, found), strict=True)
        # Our own names are claimed first, so it is a kept column that gives way.
        names, _ = distinct_names([*own_names, *spool.kept_names])
        yield names[len(own) :] + names[: len(own)], [*kept, *own]


def _columns(model: Model, found: Predictions) -> Iterator[tuple[str, pl.Series]]:
    card = model.card
    if card.classes is not None:
        yield "prediction", column_of(list(card.classes)).gather(found.values)
        if found.probabilities is not None:
            for label, values in zip(card.classes, found.probabilities.T, strict=True):
                yield f"probability_{text_of(label)}", pl.Series(values)
        return
    for place, target in enumerate(card.targets):
        suffix = f"_{target}" if card.targets[1:] else ""
        yield f"prediction{suffix}", pl.Series(found.values[:, place])
        if found.intervals is not None:
            yield f"low{suffix}", pl.Series(found.intervals[:, place, 0])
            yield f"high{suffix}", pl.Series(found.intervals[:, place, 1])


def _frame(names: list[str], columns: list[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(distinct_names(names)[0], columns, strict=True)))


def _kept_as_text(column: pl.Series) -> pl.Series:
    """An apostrophe before what a spreadsheet would run as a formula."""
    if column.dtype != pl.String:
        return column
    is_number = column.str.contains(number_pattern(".", None).pattern)
    return ("'" + column).zip_with((column.str.contains(_FORMULA) & ~is_number), column)


def _as_header(warnings: list[Notice]) -> str:
    """ASCII JSON, with as many warnings as proxies can be trusted to carry."""
    shown = [{"code": notice.code, "message": notice.message[:400]} for notice in warnings[:20]]
    while len(text := json.dumps(shown)) > _MOST_HEADER_CHARS:
        shown.pop()
    return text

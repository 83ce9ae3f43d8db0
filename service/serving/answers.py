"""Scores as JSON, CSV or Parquet."""

import io
import json
from functools import lru_cache
from urllib.parse import quote

import numpy as np
import orjson
import polars as pl
from fastapi import Response

from fitserve.models.core.errors import Notice
from fitserve.models.core.spelling import number_pattern
from fitserve.models.model import Model
from fitserve.service.datasets.reader.naming import distinct_names
from fitserve.service.datasets.reader.source import EXACT_WHOLE, text_of
from fitserve.service.registry.resolver import VersionKey
from fitserve.service.serving.scoring import Scores

JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
_MEDIA_TYPES = {JSON: JSON, "*/*": JSON, CSV: CSV, "text/*": CSV, PARQUET: PARQUET}
_MEDIA_TYPES |= {"application/x-parquet": PARQUET, "application/parquet": PARQUET}
_FORMULA = r"^\s*[=+\-@\t\r]"
_MOST_HEADER_CHARS = 3000


@lru_cache(64)
def preferred_type(accept: str) -> str:
    """The answer's media type for an Accept header. JSON if the header names none of ours."""
    weights = {}
    for entry in accept.lower().replace(" ", "").split(","):
        kind, _, weight = entry.partition(";q=")
        if (name := kind.partition(";")[0]) in _MEDIA_TYPES:
            is_number = weight.replace(".", "", 1).isdecimal()
            weights[name] = (float(weight) if is_number else 1, "*" not in name)
    return _MEDIA_TYPES[max(weights, key=weights.__getitem__, default=JSON)]


def answer(
    key: VersionKey, model: Model, scores: Scores, media_type: str, *, probabilities: bool
) -> Response:
    if media_type == JSON:
        return Response(_as_json(key, model, scores, probabilities), media_type=JSON)
    names, columns = _as_table(model, scores, probabilities)
    headers = {
        "Fitserve-Model": quote(key.name),
        "Fitserve-Version": str(key.number),
        "Fitserve-Warnings": _as_header(scores.warnings),
    }
    file = io.BytesIO()
    if media_type == CSV:
        names = _kept_as_text(pl.Series(names)).to_list()
        _frame(names, [_kept_as_text(column) for column in columns]).write_csv(file)
    else:
        _frame(names, columns).write_parquet(file)
    return Response(file.getbuffer(), headers=headers, media_type=media_type)


def _as_json(key: VersionKey, model: Model, scores: Scores, probabilities: bool) -> bytes:
    body: dict[str, object] = {
        "model": key.name,
        "version": key.number,
        "predictions": model.answers(scores.predictions),
    }
    if probabilities:
        body["classes"] = model.card.classes
        body["probabilities"] = np.ascontiguousarray(scores.predictions.probabilities)
    if scores.kept:
        body["kept"] = scores.kept
    body["warnings"] = [notice.model_dump() for notice in scores.warnings]
    return orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)


def _as_table(
    model: Model, scores: Scores, probabilities: bool
) -> tuple[list[str], list[pl.Series]]:
    card, found = model.card, scores.predictions
    names = [f"prediction_{name}" for name in card.targets] if card.targets[1:] else ["prediction"]
    if card.classes is None:
        columns = [pl.Series(values) for values in found.values.T]
    else:
        columns = [_column_of(list(card.classes)).gather(found.values)]
        if probabilities and found.probabilities is not None:
            names += [f"probability_{text_of(label)}" for label in card.classes]
            columns += [pl.Series(values) for values in found.probabilities.T]
    # Our own names are claimed first, so it is a kept column that gives way.
    names, _ = distinct_names([*names, *scores.kept])
    kept = [_column_of(values) for values in scores.kept.values()]
    return names[len(columns) :] + names[: len(columns)], kept + columns


def _column_of(values: list[object]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    fits_float = not any(type(value) is int and abs(value) >= EXACT_WHOLE for value in values)
    if kinds in ({bool}, {int}, {float}) or (kinds == {int, float} and fits_float):
        return pl.Series(values, strict=False)
    return pl.Series(
        [None if value is None else text_of(value) for value in values], dtype=pl.String
    )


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

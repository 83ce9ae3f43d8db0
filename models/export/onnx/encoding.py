"""`Encoder.encode` as ONNX nodes, from one input a column."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from fitserve.models.core.schema import Column
from fitserve.models.core.spelling import BOOLEANS
from fitserve.models.encoding.dates import DATE_PARTS, DAY, YEAR
from fitserve.models.encoding.encoder import Encoder
from fitserve.models.encoding.records import read_records
from fitserve.models.encoding.scaling import HARD_LIMIT, SOFT_LIMIT, Scaler
from fitserve.models.export.onnx.graph import (
    FLOAT64,
    INT64,
    TEXT,
    Graph,
    Value,
    as_columns,
    side_by_side,
)

ML_DOMAIN = "ai.onnx.ml"
_BOOLEANS_IN_ANY_CASE = [
    "".join(letters) for word in BOOLEANS for letters in product(*((c, c.upper()) for c in word))
]


class Encoded(NamedTuple):
    """`Inputs` in the graph. A part that would have no columns is None."""

    numbers: Value | None
    codes: Value | None


def encode(graph: Graph, columns: Sequence[Column], encoder: Encoder) -> Encoded:
    by_name = {column.name: column for column in columns}
    given = {
        name: graph.input(name, TEXT if column.type == "category" else FLOAT64)
        for name, column in by_name.items()
    }
    codes = [
        _codes(given[name], by_name[name], code_of).unsqueeze(1)
        for name, code_of in encoder.code_tables.items()
    ]
    numbers = None
    if encoder.number_count:
        raw = [_without_stand_ins(given[name], by_name[name]) for name in encoder.numbers]
        for name in encoder.dates:
            raw += _date_parts(given[name])
        matrix = as_columns(raw)
        # The first part of a date is its seconds, whose gaps hold for all of its parts.
        sources = np.arange(encoder.number_count)
        dated = sources[len(encoder.numbers) :]
        dated[:] = dated[::DATE_PARTS].repeat(DATE_PARTS)
        gaps = matrix.test("IsNaN").take(sources, axis=1)
        numbers = _scaled(matrix, gaps, encoder.scaler).astype(encoder.dtype)
        if encoder.flagged:
            codes.append(gaps.take(encoder.flagged, axis=1).astype(INT64))
    return Encoded(numbers, side_by_side(codes) if codes else None)


def _codes(texts: Value, column: Column, code_of: Mapping[str | None, int]) -> Value:
    """A graph cannot rewrite text, so its table lists each other way to write a value."""
    known = [text for text in code_of if text is not None]
    written = [*known, *column.spelling.missing, *(text.removesuffix(".0") for text in known)]
    keys = list(dict.fromkeys(written + _BOOLEANS_IN_ANY_CASE * column.boolean))
    meant = read_records([column], [{column.name: key} for key in keys]).categories(column.name)
    table = {key: code_of.get(text, 0) for key, text in zip(keys, meant.tolist(), strict=True)}
    table = {key: code for key, code in table.items() if code or not key}
    return texts.graph.node(
        "LabelEncoder",
        [texts],
        INT64,
        domain=ML_DOMAIN,
        keys_strings=list(table),
        values_int64s=list(table.values()),
        default_int64=0,
    )


def _without_stand_ins(numbers: Value, column: Column) -> Value:
    for stand_in in column.spelling.missing_numbers:
        numbers = numbers.replace(numbers.test("Equal", stand_in), math.nan)
    return numbers


def _date_parts(seconds: Value) -> list[Value]:
    days = seconds // DAY
    weekday = (days + 3) % 7
    turns = [seconds % YEAR / YEAR, weekday / 7, seconds % DAY / DAY]
    # The cosine as a shifted sine, since older runtimes have no Cos for doubles.
    waves = [(t * math.tau + shift).apply("Sin") for t in turns for shift in (0, math.pi / 2)]
    return [
        seconds,
        *((wave * 1e9).apply("Round") / 1e9 for wave in waves),
        weekday.test("GreaterOrEqual", 5).astype(FLOAT64),
        _day_of_month(days),
    ]


def _day_of_month(days: Value) -> Value:
    """From 0. Counts in eras of 400 years whose years begin in March, so leap days come last."""
    of_era = (days + 719_468) % 146_097
    year = (of_era - of_era // 1_460 + of_era // 36_524 - of_era // 146_096) // 365
    of_year = of_era - (year * 365 + year // 4 - year // 100)
    month = (of_year * 5 + 2) // 153
    return of_year - (month * 153 + 2) // 5


def _scaled(numbers: Value, gaps: Value, scaler: Scaler) -> Value:
    numbers = (numbers.replace(gaps, scaler.fill) - scaler.centre) * scaler.factor
    numbers = numbers.clip(-HARD_LIMIT, HARD_LIMIT)
    if scaler.tail is None:
        return numbers
    soft = numbers / (numbers * numbers / SOFT_LIMIT**2 + 1).apply("Sqrt")
    return soft + ((numbers - soft) * scaler.tail).clip(-SOFT_LIMIT, SOFT_LIMIT)

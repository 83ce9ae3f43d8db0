"""The rules of `spelling.read_number` applied in bulk."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fitserve.models.core.arrays import Floats, Mask
from fitserve.models.core.spelling import DecimalMark, number_pattern, number_rewrites
from fitserve.service.datasets.reader.source import EXACT_WHOLE

_LEADING_ZERO = "^0+[1-9][0-9]*$"
_WHOLE = "^[-+]?[0-9]+$"


class Plain(NamedTuple):
    """A column whose cells are all empty or numbers as programs write them."""

    values: Floats
    any_value: bool


def plain_numbers(columns: Sequence[pl.Series]) -> list[Plain | None]:
    """Which text columns need no closer look, worked out for all at once."""
    if not columns:
        return []
    texts = pl.concat(columns, rechunk=False)
    shape = len(columns), len(columns[0])
    values = _cast(texts).reshape(shape)
    largest = np.maximum(np.fmax.reduce(values, axis=1), -np.fmin.reduce(values, axis=1))
    gaps = np.count_nonzero(np.isnan(values), axis=1)
    zero_led = (as_mask(texts.str.starts_with("0")).reshape(shape) & (values >= 1)).any(axis=1)
    doubtful = zero_led | (largest >= EXACT_WHOLE) | (gaps != [c.null_count() for c in columns])
    return [
        None if doubtful[at] else Plain(values[at], bool(gaps[at] < shape[1]))
        for at in range(len(columns))
    ]


def read_numbers(texts: pl.Series, decimal: DecimalMark, symbol: str | None) -> Floats:
    """The finite numbers that tidy texts stand for; NaN for the others."""
    # Exchanged, so that a point where the mark is a comma fails the quick reading.
    values = _cast(texts if decimal == "." else texts.str.replace_many({",": ".", ".": ","})).copy()
    rest = np.flatnonzero(~np.isfinite(values))
    values[rest] = np.nan
    rest = rest[as_mask(texts[rest].str.contains(number_pattern(decimal, symbol).pattern))]
    if len(rest):
        plain = texts[rest].str.replace_many(number_rewrites(decimal, symbol))
        sign = np.where(as_mask(plain.str.ends_with("-")), -1, 1)
        values[rest] = sign * _cast(plain.str.strip_suffix("-"))
        values[np.isinf(values)] = np.nan
    return values


def codes_among(texts: pl.Series, values: Floats) -> Mask:
    """The whole numbers that float64 would alter: by their leading zeros, or their length."""
    is_long = np.abs(values) >= EXACT_WHOLE
    if is_long.any():
        is_long &= as_mask(texts.str.contains(_WHOLE))
    return is_long | as_mask(texts.str.contains(_LEADING_ZERO))


def _cast(texts: pl.Series) -> Floats:
    return texts.cast(pl.Float64, strict=False).to_numpy()


def as_mask(flags: pl.Series) -> Mask:
    return flags.fill_null(False).to_numpy()

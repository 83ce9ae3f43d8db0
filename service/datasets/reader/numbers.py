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
    largest: float  # in size; NaN if there are no values
    is_fixed: bool  # whether they are the same whatever the decimal mark


def plain_numbers(columns: Sequence[pl.Series]) -> list[Plain | None]:
    """Which columns need no closer look. Like ones are tried at once, as each call to polars
    costs more than a thousand values do."""
    found: list[Plain | None] = [None] * len(columns)
    for as_digits in (True, False):
        alike: dict[pl.DataType, list[int]] = {}
        for at, column in enumerate(columns):
            if found[at] is None and not (as_digits and _starts_with_fraction(column)):
                alike.setdefault(column.dtype, []).append(at)
        for places in alike.values():
            tried = _plain([columns[at] for at in places], as_digits)
            for at, plain in zip(places, tried, strict=True):
                found[at] = plain
    return found


def _starts_with_fraction(column: pl.Series) -> bool:
    return column.dtype.is_float() or "." in str(column[0])


def _plain(columns: Sequence[pl.Series], as_digits: bool) -> list[Plain | None]:
    cells, shape = pl.concat(columns, rechunk=False), (len(columns), len(columns[0]))
    is_text = cells.dtype == pl.String
    values = _cast(cells.cast(pl.Int64, strict=False) if as_digits and is_text else cells)
    values = values.reshape(shape)
    largest = np.maximum(np.fmax.reduce(values, axis=1), -np.fmin.reduce(values, axis=1))
    doubtful = largest >= EXACT_WHOLE
    if is_text:
        doubtful |= np.count_nonzero(np.isnan(values), axis=1) != [c.null_count() for c in columns]
        doubtful |= (as_mask(cells.str.starts_with("0")).reshape(shape) & (values >= 1)).any(axis=1)
    return [
        None if is_doubtful else Plain(own, size, as_digits or not is_text)
        for own, size, is_doubtful in zip(values, largest.tolist(), doubtful.tolist(), strict=True)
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
        values[rest] = sign * _cast(plain.str.strip_suffix("-").replace("", "0")) + 0.0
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

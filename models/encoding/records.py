"""Rows as requests give them, read by a model's columns. Every protocol passes through here."""

import re
import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from functools import reduce
from math import nan
from operator import iadd, itemgetter
from typing import Any

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.core.errors import InvalidInputError, listed
from fitserve.models.core.schema import Column
from fitserve.models.core.spelling import (
    BOOLEANS,
    MISSING_NUMBER,
    WHOLE,
    as_text,
    match_names,
    read_date,
    read_number,
    tidy,
)
from fitserve.models.core.table import Batch, Categories, Values

FLOAT32_MAX = float(np.finfo(np.float32).max)
_PLAIN_NUMBERS = {int, float, type(None)}
_PLAIN_TEXTS = {str, type(None)}
_LISTS = {list, tuple}
_NO_VALUE, _ONE_VALUE = np.broadcast_to(np.array([[-1], [0]], np.int32), (2, 1))  # read-only

Cells = Sequence[Any] | np.ndarray


def read_records(columns: Sequence[Column], rows: Sequence[Any]) -> Batch:
    """Rows that are objects. Keys that name no column are ignored."""
    return read_cells(columns, record_cells([column.name for column in columns], rows))


def read_lists(columns: Sequence[Column], names: Sequence[str], rows: Sequence[Any]) -> Batch:
    """Rows that are lists, with their values in the order of `names`."""
    return read_cells(columns, list_cells([column.name for column in columns], names, rows))


def read_cells(columns: Sequence[Column], cells: Cells) -> Batch:
    """One row's values after another, each row's in the order of `columns`."""
    width = len(columns)
    if any(column.type != "number" for column in columns) or (plain := _plain(cells)) is None:
        return read_columns(columns, [cells[place::width] for place in range(width)])
    values = _named(columns, plain.reshape(-1, width).T)
    return Batch(values, np.arange(len(cells) // width))


def read_columns(columns: Sequence[Column], by_column: Sequence[Cells]) -> Batch:
    """Each column's values, all of one length."""
    values: dict[str, Values] = {}
    numeric, numeric_cells = [], []
    for column, cells in zip(columns, by_column, strict=True):
        if column.type == "number":
            numeric.append(column)
            numeric_cells.append(cells)
        elif column.type == "category":
            values[column.name] = _categories(column, cells)
        else:
            values[column.name] = _one_by_one(column, cells)
    count = len(by_column[0])
    plain = _plain(_joined(numeric_cells)) if set(map(type, numeric_cells)) <= _LISTS else None
    if plain is None:
        values |= _named(numeric, map(_numbers, numeric, numeric_cells))
    else:
        values |= _named(numeric, plain.reshape(len(numeric), count))
    return Batch(values, np.arange(count))


def packed(cells: Cells) -> Cells:
    """Numbers as an array, which is read far quicker; anything else as it is. Only for cells
    that are known to hold no boolean, which would pass for a number."""
    try:
        return np.frombuffer(struct.Struct(f"{len(cells)}d").pack(*cells))
    except (struct.error, OverflowError):
        return cells


def record_cells(wanted: Sequence[str], rows: Sequence[Any]) -> list[Any]:
    """The wanted values of one row after another, in the order of `wanted`."""
    try:
        return _picked(rows, wanted)
    except (KeyError, TypeError):
        return _joined(_matched(wanted, row, place) for place, row in enumerate(rows))


def list_cells(wanted: Sequence[str], names: Sequence[str], rows: Sequence[Any]) -> list[Any]:
    if not (set(map(type, rows)) <= _LISTS and set(map(len, rows)) <= {len(names)}):
        for place, row in enumerate(rows):
            if not isinstance(row, list | tuple) or len(row) != len(names):
                raise InvalidInputError(
                    "invalid_row",
                    f"rows[{place}] must be a list of {len(names)} values, one for each of the "
                    f"columns {listed(names)}.",
                )
    if list(names) == list(wanted):
        return _joined(rows)
    return _picked(rows, places_of(wanted, names, "`columns`"))


def places_of(wanted: Sequence[str], names: Sequence[str], holder: str) -> list[int]:
    """Where each wanted column stands among the names."""
    places = {name: place for place, name in enumerate(names)}
    if len(places) == len(names):
        with suppress(KeyError):
            return [places[name] for name in wanted]
    found, counts = require_names(wanted, names, holder), Counter(names)
    if twice := [name for name in found if counts[name] > 1]:
        raise InvalidInputError("duplicate_column", f"{holder} repeats {listed(twice)}.")
    return [places[name] for name in found]


def require_names(wanted: Sequence[str], present: Sequence[str], holder: str) -> list[str]:
    """The name under which each wanted column is present."""
    found = match_names(wanted, present)
    if absent := [name for name in wanted if name not in found]:
        raise InvalidInputError(
            "missing_column",
            f"{holder} lacks the column{'s' * (len(absent) > 1)} {listed(absent)}; it has "
            f"{listed(present) or 'none'}. A column must be there even if it holds no value.",
        )
    return [found[name] for name in wanted]


def flattened(item: dict[str, Any]) -> dict[str, Any]:
    """{"a": {"b": 1}} as {"a.b": 1}."""
    if dict not in map(type, item.values()):
        return item
    flat = {key: value for key, value in item.items() if not isinstance(value, dict)}
    for key, value in item.items():
        for inner, cell in flattened(value).items() if isinstance(value, dict) else ():
            if (name := f"{key}.{inner}") in flat:
                raise InvalidInputError("duplicate_column", f"A row gives {name[:80]!r} twice.")
            flat[name] = cell
    return flat


def largest_fraction(column: Column) -> float:
    """Among percentages, text with no sign is a fraction up to this. "12" may well mean 12%."""
    return max(1, abs(column.minimum or 0), abs(column.maximum or 0))


def largest_usable(column: Column) -> float:
    """Networks compute in float32, so anything larger is a mistake unless training had it."""
    return max(FLOAT32_MAX, abs(column.minimum or 0), abs(column.maximum or 0))


def unusable(column: Column, value: object, where: str) -> InvalidInputError:
    spelling = column.spelling
    expected = {
        "number": f"a number such as 1234{spelling.decimal}5, at most "
        f"{largest_usable(column):.1e} in size",
        "datetime": f"a date written as {' or '.join(spelling.date_formats)}",
        "category": "text, a number or a boolean",
    }[column.type]
    if spelling.symbol == "%":
        expected = (
            f"a percentage with its sign, such as 12%, or a fraction such as 0{spelling.decimal}12"
        )
    shown = "a nested value" if isinstance(value, dict | list) else listed([value])
    return InvalidInputError(
        "invalid_value",
        f"{where} has {shown} in the column {listed([column.name])}, which takes {expected}. "
        "Correct it, or leave it null or empty.",
    )


def _picked(rows: Sequence[Any], keys: Sequence[Any]) -> list[Any]:
    picked = map(itemgetter(*keys), rows)
    return _joined(picked) if len(keys) > 1 else list(picked)


def _joined(pieces: Iterable[Cells]) -> list[Any]:
    return reduce(iadd, pieces, [])  # twice as fast as `chain`


def _matched(wanted: Sequence[str], row: Any, place: int) -> Cells:
    if not isinstance(row, dict):
        raise InvalidInputError(
            "invalid_row",
            f"rows[{place}] must be an object of column names and values. To send rows as "
            "lists, name their values in `columns`.",
        )
    try:
        flat = row | flattened(row)
    except RecursionError:
        raise InvalidInputError("invalid_row", f"rows[{place}] is nested too deeply.") from None
    # A null or empty object stands for missing values in all of its columns.
    parents = tuple(f"{key}." for key, v in flat.items() if v is None or v == {})
    found = match_names(wanted, flat)
    flat |= {name: None for name in wanted if name not in found and name.startswith(parents)}
    return [flat[name] for name in require_names(wanted, list(flat), f"rows[{place}]")]


def _named(columns: Sequence[Column], by_column: Iterable[Floats]) -> dict[str, Values]:
    """Number columns by name, with their stand-ins such as -999 made missing."""
    values: dict[str, Values] = {}
    for column, numbers in zip(columns, by_column, strict=True):
        if len(column.spelling.missing) > 1 and (stand_ins := column.spelling.missing_numbers):
            numbers = np.where(np.isin(numbers, stand_ins), nan, numbers)
        values[column.name] = numbers
    return values


def _plain(cells: Cells) -> Floats | None:
    """In one conversion, if no value needs a closer look."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind not in "fiu":
            return None
        numbers = cells.astype(np.float64, copy=False)
    elif set(map(type, cells)) <= _PLAIN_NUMBERS:
        try:
            numbers = np.fromiter(cells, np.float64, len(cells))
        except OverflowError:
            return None
    else:
        return None
    return None if np.count_nonzero(np.abs(numbers) > FLOAT32_MAX) else numbers


def _numbers(column: Column, cells: Cells) -> Floats:
    plain = _plain(cells)
    return _one_by_one(column, cells) if plain is None else plain


def _one_by_one(column: Column, cells: Cells) -> Floats:
    read, largest = _number if column.type == "number" else _date, largest_usable(column)
    numbers = []
    for place, cell in enumerate(cells):
        value = _native(cell)
        number = nan if _is_missing(column, value) else read(column, value)
        if number is None or abs(number) > largest:
            raise unusable(column, value, f"rows[{place}]")
        numbers.append(number)
    return np.array(numbers, np.float64)


def _native(cell: Any) -> Any:
    if isinstance(cell, np.generic):
        cell = cell.item()
    return tidy(cell) if isinstance(cell, str) else cell


def _is_missing(column: Column, value: Any) -> bool:
    if isinstance(value, str):
        usual = column.type != "category" and value in MISSING_NUMBER
        return usual or value in column.spelling.missing
    return value is None or value != value


def _number(column: Column, value: Any) -> float | None:
    if isinstance(value, str):
        number = read_number(value, column.spelling.decimal, column.spelling.symbol)
        lacks_sign = column.spelling.symbol == "%" and "%" not in value
        return None if lacks_sign and abs(number or 0) > largest_fraction(column) else number
    return value if type(value) in _PLAIN_NUMBERS else None


def _date(column: Column, value: Any) -> float | None:
    if isinstance(value, date):
        value = value.isoformat()
    if type(value) in (str, int, float):  # 20240131 is a date where the format says so
        text = value if isinstance(value, str) else as_text(value)
        if text in column.spelling.missing:
            return nan
        for date_format in column.spelling.date_formats:
            if (seconds := read_date(text, date_format)) is not None:
                return seconds
    return None


def _categories(column: Column, cells: Cells) -> Categories:
    if len(cells) == 1:  # as most requests are, and three times as fast
        text = _category(column, _category_text(column, cells[0], 0))
        return Categories(_NO_VALUE, []) if text is None else Categories(_ONE_VALUE, [text])
    if not set(map(type, cells)) <= _PLAIN_TEXTS:
        cells = [_category_text(column, cell, place) for place, cell in enumerate(cells)]
    values: dict[str, int] = {}
    code_of: dict[str | None, int] = dict.fromkeys(cells, -1)
    for cell in code_of:
        if (text := _category(column, cell)) is not None:
            code_of[cell] = values.setdefault(text, len(values))
    codes = np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells))
    return Categories(codes, list(values))


def _category(column: Column, written: str | None) -> str | None:
    if written is None or (text := tidy(written)) in column.spelling.missing:
        return None
    if column.boolean and text.lower() in BOOLEANS:
        return text.lower()
    return f"{text}.0" if column.spelling.point_zero and re.fullmatch(WHOLE, text) else text


def _category_text(column: Column, cell: Any, place: int) -> str | None:
    if type(cell) is str:
        return cell
    value = _native(cell)
    if isinstance(value, str):
        return value
    if _is_missing(column, value):
        return None
    if isinstance(value, int | float | list | dict):
        with suppress(RecursionError):
            return as_text(value)
    raise unusable(column, cell, f"rows[{place}]")

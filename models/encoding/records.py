"""Rows as JSON gives them, read by a model's columns. Every JSON prediction passes through here."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from math import nan
from operator import itemgetter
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

Cells = Sequence[Any]


def read_records(columns: Sequence[Column], rows: Sequence[Any]) -> Batch:
    """Rows that are objects. Keys that name no column are ignored."""
    return _read(columns, record_cells([column.name for column in columns], rows))


def read_lists(columns: Sequence[Column], names: Sequence[str], rows: Sequence[Any]) -> Batch:
    """Rows that are lists, with their values in the order of `names`."""
    return _read(columns, list_cells([column.name for column in columns], names, rows))


def record_cells(wanted: Sequence[str], rows: Sequence[Any]) -> list[Cells]:
    """The wanted values of each row, in the order of `wanted`."""
    try:
        return _picked(rows, wanted)
    except (KeyError, TypeError):
        return [_matched(wanted, row, place) for place, row in enumerate(rows)]


def list_cells(wanted: Sequence[str], names: Sequence[str], rows: Sequence[Any]) -> list[Cells]:
    for place, row in enumerate(rows):
        if not isinstance(row, list | tuple) or len(row) != len(names):
            raise InvalidInputError(
                "invalid_row",
                f"rows[{place}] must be a list of {len(names)} values, one for each of `columns`.",
            )
    if list(names) == list(wanted):
        return list(rows)
    places = {name: place for place, name in enumerate(names)}
    found = require_names(wanted, names, "`columns`")
    counts = Counter(names)
    if twice := [name for name in found if counts[name] > 1]:
        raise InvalidInputError("duplicate_column", f"`columns` repeats {listed(twice)}.")
    return _picked(rows, [places[name] for name in found])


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


def _picked(rows: Sequence[Any], keys: Sequence[Any]) -> list[Cells]:
    picked = map(itemgetter(*keys), rows)
    return list(picked if len(keys) > 1 else zip(picked))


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


def _read(columns: Sequence[Column], rows: list[Cells]) -> Batch:
    by_column = list(zip(*rows, strict=True)) or [()] * len(columns)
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
    plain = _plain_numbers(numeric_cells, len(rows))
    for place, column in enumerate(numeric):
        numbers = _numbers(column, numeric_cells[place]) if plain is None else plain[place]
        if len(column.spelling.missing) > 1:
            numbers[np.isin(numbers, column.spelling.missing_numbers)] = nan
        values[column.name] = numbers
    return Batch(values, np.arange(len(rows)))


def _plain_numbers(by_column: Sequence[Cells], row_count: int) -> Floats | None:
    """(columns, rows) in one conversion, if no value needs a closer look."""
    cells = list(chain.from_iterable(by_column))
    if not set(map(type, cells)) <= _PLAIN_NUMBERS:
        return None
    try:
        numbers = np.fromiter(cells, np.float64, len(cells))
    except OverflowError:
        return None
    too_large = np.count_nonzero(np.abs(numbers) > FLOAT32_MAX)
    return None if too_large else numbers.reshape(len(by_column), row_count)


def _numbers(column: Column, cells: Cells) -> Floats:
    plain = _plain_numbers([cells], len(cells))
    return _one_by_one(column, cells) if plain is None else plain.ravel()


def _one_by_one(column: Column, cells: Cells) -> Floats:
    read, largest = _number if column.type == "number" else _date, largest_usable(column)
    numbers = []
    for place, cell in enumerate(cells):
        value = _native(cell)
        number = nan if _is_missing(column, value) else read(column, value)
        if number is None or abs(number) > largest:
            raise unusable(column, cell, f"rows[{place}]")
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
    if type(value) in (str, int, float):  # 20240131 is a date where the format says so
        text = value if isinstance(value, str) else as_text(value)
        if text in column.spelling.missing:
            return nan
        for date_format in column.spelling.date_formats:
            if (seconds := read_date(text, date_format)) is not None:
                return seconds
    return None


def _categories(column: Column, cells: Cells) -> Categories:
    if not set(map(type, cells)) <= _PLAIN_TEXTS:
        cells = [_category_text(column, cell, place) for place, cell in enumerate(cells)]
    values: dict[str, int] = {}
    code_of: dict[str | None, int] = dict.fromkeys(cells, -1)
    for cell in code_of:
        if cell is not None and (text := tidy(cell)) not in column.spelling.missing:
            if column.boolean and text.lower() in BOOLEANS:
                text = text.lower()
            elif column.spelling.point_zero and re.fullmatch(WHOLE, text):
                text += ".0"
            code_of[cell] = values.setdefault(text, len(values))
    codes = np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells))
    return Categories(codes, list(values))


def _category_text(column: Column, cell: Any, place: int) -> str | None:
    value = _native(cell)
    if isinstance(value, str):
        return value
    if _is_missing(column, value):
        return None
    if isinstance(value, int | float | list | dict):
        with suppress(RecursionError):
            return as_text(value)
    raise unusable(column, cell, f"rows[{place}]")

"""The usual ways to write dates, and the rules of `spelling.read_date` applied in bulk."""

import numpy as np
import polars as pl

from fitserve.models.core.arrays import Floats
from fitserve.models.core.spelling import FIRST_SHORT_YEAR, ISO_DATE, MONTHS, date_pattern

DATE_FORMATS = (
    *(ISO_DATE, "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%d.%m.%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y"),
    *("%Y-%m", "%b %Y"),
)
# These could as well be numbers or codes, so they are tried only on a column known to hold dates.
DOUBTFUL_DATE_FORMATS = ("%Y%m%d", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y")

_DAY = "[12][0-9]{3}-[0-9]{2}-[0-9]{2}"
_TIME = "[0-9]{2}:[0-9]{2}:[0-5][0-9]"
_FIXED_ISO = {
    ISO_DATE: _DAY,
    f"{ISO_DATE} %T": f"{_DAY} {_TIME}",
    f"{ISO_DATE}T%T": f"{_DAY}T{_TIME}",
}
_MONTH_NUMBERS = {name: str(number) for number, name in enumerate(MONTHS, 1)}


def swapped(date_format: str) -> str | None:
    """The format that reads the same text with day and month exchanged."""
    first, mark, second = date_format[:2], date_format[2:3], date_format[3:5]
    return second + mark + first + date_format[5:] if {first, second} == {"%d", "%m"} else None


def with_year_first(date_format: str) -> str | None:
    """The format that reads the same text from a two-digit year, as in 24/01/15."""
    is_short = swapped(date_format) and date_format.endswith("%y")
    return date_format[2].join(["%y", "%m", "%d"]) if is_short else None


def read_dates(texts: pl.Series, date_format: str) -> Floats:
    """Seconds since 1970 for tidy texts; NaN for those that are not dates in this format."""
    if date_format == ISO_DATE and (seconds := _read_fixed_iso(texts)) is not None:
        return seconds
    distinct = texts.drop_nulls().unique()
    if distinct.is_empty():
        return np.full(len(texts), np.nan)
    parts = distinct.str.extract_groups(date_pattern(date_format).pattern).struct.unnest()
    found = parts.select(_seconds(parts.columns)).to_series()
    return texts.replace_strict(distinct, found, default=None, return_dtype=pl.Float64).to_numpy()


def _read_fixed_iso(texts: pl.Series) -> Floats | None:
    """Timestamps as programs write them, which polars reads ten times as fast."""
    for fixed, shape in _FIXED_ISO.items():
        if all(some.str.contains(f"^{shape}$").all() for some in (texts.head(10), texts)):
            moments = texts.str.to_datetime(fixed, time_unit="ms", strict=False, cache=False)
            return np.asarray(moments.dt.epoch("s").cast(pl.Float64).to_numpy())
    return None


def _seconds(groups: list[str]) -> pl.Expr:
    def text(name: str, default: str) -> pl.Expr:
        return pl.col(name).fill_null(default) if name in groups else pl.lit(default)

    def number(name: str) -> pl.Expr:
        return text(name, "0").cast(pl.Int64)

    short_year = FIRST_SHORT_YEAR + (pl.col("short_year").cast(pl.Int64) - FIRST_SHORT_YEAR) % 100
    year = pl.col("year") if "year" in groups else short_year
    month = text("month", "1").str.to_lowercase().str.head(3).replace(_MONTH_NUMBERS)
    day = pl.format("{}-{}-{}", year, month, text("day", "1")).str.to_date(ISO_DATE, strict=False)
    half = text("half", "").str.to_lowercase()
    afternoon = 12 * (half == "p").cast(pl.Int64)
    hour = pl.when(half == "").then(number("hour")).otherwise(number("hour") % 12 + afternoon)
    zone = number("zone_hour") * 60 + number("zone_minute")
    east = pl.when(text("east", "+") == "-").then(-zone).otherwise(zone)
    whole = day.dt.epoch("s") + (hour * 60 + number("minute") - east) * 60 + number("second")
    return whole + ("0." + text("fraction", "0")).cast(pl.Float64)

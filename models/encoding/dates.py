"""The numbers that a date becomes."""

import numpy as np

from fitserve.models.core.arrays import Floats

DAY = 86_400
YEAR = 365.2425 * DAY
DATE_PARTS = 9


def date_parts(seconds: Floats) -> list[Floats]:
    """The trend, the place in the year, week and day, the weekend, and the day of the month."""
    days = np.floor(seconds / DAY)
    weekday = (days + 3) % 7  # from Monday; 1970 began on a Thursday
    dates = np.nan_to_num(days).astype("datetime64[D]")
    day_of_month = (dates - dates.astype("datetime64[M]")).astype(np.float64)
    turns = [seconds % YEAR / YEAR, weekday / 7, seconds % DAY / DAY]
    gap = 0 * days  # NaN where the date is missing
    return [
        seconds,
        *(wave(2 * np.pi * turn).round(9) for turn in turns for wave in (np.sin, np.cos)),
        (weekday >= 5) + gap,
        day_of_month + gap,
    ]

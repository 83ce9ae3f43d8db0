"""Turns thousands of reports a second into a few updates and a history of bounded size."""

import time
from collections.abc import Callable

from fitserve.models.core.progress import Progress, Trial, ranked
from fitserve.service.runs.reports import Update
from fitserve.service.runs.schemas import RunProgress

UPDATE_SECONDS = 0.2
MAX_HISTORY_POINTS = 2000


class Reporter:
    def __init__(self, send: Callable[[Update], None], time_limit: float | None) -> None:
        self._send = send
        self._time_limit = time_limit
        self._started = self._sent = time.monotonic()
        self._first_step: tuple[float, float] | None = None  # (time, fraction)
        self._latest: Progress | None = None
        self._stages_seen: set[str] = set()
        self._unsent: dict[int, Progress] = {}
        self.measured = 0
        self._trials: list[Trial] = []
        self._trials_sent = 0

    def add(self, report: Progress) -> None:
        self._latest = report
        if self._first_step is None and report.stage != "preparing":
            self._first_step = (time.monotonic(), report.fraction)
        if report.trial:
            self._trials.append(report.trial)
        if report.is_measurement:
            self._unsent[self.measured] = report
            self.measured += 1
        # A trial or a new stage is shown at once, because the next report may be a long way off.
        is_news = report.trial or report.stage not in self._stages_seen
        if is_news or time.monotonic() > self._sent + UPDATE_SECONDS:
            self._stages_seen.add(report.stage)
            self.flush()

    def resume_at(self, measured: int) -> None:
        """Go on after the points that an earlier attempt reported up to its checkpoint."""
        self.measured = max(self.measured, measured)

    def flush(self, checkpointed: bool = False) -> None:
        if self._latest is None:
            return
        newest = self.measured - 1
        # A power of two, so that a wider stride only ever drops points.
        stride = 1 << (newest // (MAX_HISTORY_POINTS - 1)).bit_length()
        points = {at: p for at, p in self._unsent.items() if at % stride == 0 or at == newest}
        seconds_left = self._seconds_left(self._latest.fraction)
        progress = RunProgress(**dict(self._latest), seconds_left=seconds_left)
        leaderboard = ranked(self._trials) if len(self._trials) > self._trials_sent else None
        self._send(Update(progress, points, stride, checkpointed, leaderboard))
        self._trials_sent = len(self._trials)
        self._unsent, self._sent = {}, time.monotonic()

    def _seconds_left(self, fraction: float) -> float | None:
        if self._first_step is None or fraction <= self._first_step[1]:
            return None
        moment = time.monotonic()
        since, fraction_then = self._first_step
        left = (moment - since) * (1 - fraction) / (fraction - fraction_then)
        if self._time_limit is not None:
            left = min(left, self._started + self._time_limit - moment)
        return round(max(left, 0), 1)

"""Dates for rounds, from a host whose clock may be unset or may jump."""

import ctypes
import sys
import time
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

EARLIEST_TIME = 1_767_225_600.0  # 2026 began; a clock that shows less has not been set
# A Raspberry Pi has no clock of its own. It resumes from a time that it saves every hour.
_SAVED_CLOCK_LAG_S = 7200
_DRIFT_S = 0.25  # less is ignored, so that the dates of rounds stay evenly spaced
_STEP_S = 1.0  # a smaller change of the host's clock is drift, and no setting of it
_TIME_ERROR = 5  # adjtimex(2): the clock is not synchronised
_TIMEX_BYTES = 512  # more than a struct timex takes

# Takes the monotonic time, and gives the date at that moment and whether it is synchronised.
Calendar = Callable[[float], tuple[float, bool]]


def monotonic() -> float:
    """Seconds on a clock that is never set, and that runs on while the host is suspended."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()


def is_synchronised() -> bool:
    """What Linux says of its clock. Other systems have a battery, and are believed."""
    if sys.platform != "linux":
        return True
    # A zeroed structure asks, and sets nothing.
    return bool(
        _libc().adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES)) not in (-1, _TIME_ERROR)
    )


@cache
def _libc() -> Any:
    return ctypes.CDLL(None)


def system_calendar(now: float) -> tuple[float, bool]:
    return time.time() - (monotonic() - now), is_synchronised()


def steady_calendar(now: float) -> Calendar:
    """For virtual time: `now` is the present, and the date keeps pace with that clock."""
    offset = time.time() - now
    return lambda then: (then + offset, True)


def fixed_calendar(now: float) -> tuple[float, bool]:
    """Makes a run repeatable: round numbers follow the date, and the motes' turns follow those."""
    return EARLIEST_TIME + 1e7 + now, True


class Reading(NamedTuple):
    time: float
    sure: bool
    step_s: float
    """How far the date jumped since the last reading."""
    corrects: bool
    """The step, even one of zero, also applies to the unsure readings before it."""


class WallClock:
    """Follows the host's date, but counts on from `last_stored` while that is plainly wrong."""

    def __init__(self, calendar: Calendar, now: float, last_stored: float) -> None:
        self._calendar = calendar
        date, synchronised = calendar(now)
        lags = not synchronised and 0 < last_stored - date < _SAVED_CLOCK_LAG_S
        self.guessing = date < EARLIEST_TIME or lags
        self._host_offset = date - now
        self._offset = (max(last_stored, date) if self.guessing else date) - now
        self._sure = synchronised and not self.guessing

    def date_at(self, now: float) -> float:
        """By the last reading."""
        return now + self._offset

    def read(self, now: float) -> Reading:
        date, synchronised = self._calendar(now)
        was_set = abs(date - now - self._host_offset) > _STEP_S
        self._host_offset = date - now
        if date < EARLIEST_TIME:
            self.guessing = True
        elif was_set or synchronised:
            self.guessing = False
        step_s = 0.0
        if not self.guessing and abs(self._host_offset - self._offset) > _DRIFT_S:
            step_s, self._offset = self._host_offset - self._offset, self._host_offset
        step_s = step_s if abs(step_s) > _STEP_S else 0.0
        was_sure, self._sure = self._sure, synchronised and not self.guessing
        corrects = not was_sure and (self._sure or bool(step_s))
        return Reading(now + self._offset, self._sure, step_s, corrects)

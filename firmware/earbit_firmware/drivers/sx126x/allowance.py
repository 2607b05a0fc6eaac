"""The airtime that the law leaves a sender."""

from time import ticks_diff

TYPE_CHECKING = False
if TYPE_CHECKING:
    from earbit_firmware.interfaces import Ticks

# Of an hour's lawful airtime, 5% can be saved up and 90% is earned in that hour. Even on ticks that
# run 5% fast, as an RC oscillator's may, no hour then holds more than 99.5%.
_SAVED_SHARE, _EARNED_SHARE = 0.05, 0.9
_HOUR_MS = 3_600_000


class Allowance:
    """A token bucket. It starts empty, so resets earn a board nothing, and need no flash."""

    def __init__(self, duty_cycle: float, now: "Ticks") -> None:
        self._is_free = duty_cycle >= 1
        self._us_per_ms = round(1000 * duty_cycle * _EARNED_SHARE)
        self._most_us = round(duty_cycle * _SAVED_SHARE * _HOUR_MS) * 1000
        self._left_us = 0
        self._counted = now

    def spend(self, airtime_us: int, now: "Ticks") -> bool:
        """False, and nothing is spent, if it has not been earned yet."""
        passed_ms = max(0, ticks_diff(now, self._counted))  # negative after six days of silence
        self._counted = now
        self._left_us = min(self._most_us, self._left_us + passed_ms * self._us_per_ms)
        if airtime_us > self._left_us:
            return self._is_free
        self._left_us -= airtime_us
        return True

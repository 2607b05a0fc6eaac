"""The site's rounds, kept on a board's own wrapping ticks."""

from time import ticks_add, ticks_diff

TYPE_CHECKING = False
if TYPE_CHECKING:
    from earbit_firmware.interfaces import Ticks

_MILLION = 1_000_000
_MAX_RATE_PPM = 40_000  # an uncalibrated RC oscillator can be 3% out
_JITTER_MS = 40


class RoundClock:
    """Round `round` ends at the tick `end`. It only ever counts up."""

    def __init__(self, round_number: int, phase_ms: int, round_ms: int, now: "Ticks") -> None:
        self.round = round_number
        self.round_ms = round_ms
        self.end = ticks_add(now, round_ms - phase_ms)
        self._fast_ppm = 0
        self._carry = 0

    def is_over(self, now: "Ticks") -> bool:
        return ticks_diff(now, self.end) >= 0

    def advance(self) -> None:
        extra_ms, self._carry = divmod(self.round_ms * self._fast_ppm + self._carry, _MILLION)
        self.end = ticks_add(self.end, self.round_ms + extra_ms)
        self.round += 1

    def catch_up(self, now: "Ticks") -> None:
        while self.is_over(now):
            self.advance()

    def phase_ms(self, now: "Ticks") -> int:
        """Time since the round began; negative just after the clock was set back."""
        return self.round_ms - ticks_diff(self.end, now)

    def lag_ms(self, round_number: int, phase_ms: int, at: "Ticks") -> int:
        """How far this clock was behind one that showed this time at the tick `at`."""
        return (round_number - self.round) * self.round_ms + phase_ms - self.phase_ms(at)

    def shift(self, lag_ms: int) -> None:
        self.end = ticks_add(self.end, -lag_ms)

    def steer(self, lag_ms: int, elapsed_ms: int) -> None:
        """Make up a lag that built up over `elapsed_ms`, and learn the oscillator's error."""
        self.shift(lag_ms)
        # A small lag is mostly the beacon's own jitter, so it counts for less.
        span_ms = elapsed_ms if abs(lag_ms) > _JITTER_MS else 2 * elapsed_ms
        fast_ppm = self._fast_ppm - lag_ms * _MILLION // max(span_ms, 4000)
        self._fast_ppm = max(-_MAX_RATE_PPM, min(_MAX_RATE_PPM, fast_ppm))

"""A gateway's copy of the host's clock."""

from time import ticks_diff

from earbit_firmware.network.clock import RoundClock, tell_time
from earbit_protocol.auth import Key
from earbit_protocol.records import beacon_record, read_beacon

TYPE_CHECKING = False
if TYPE_CHECKING:
    from earbit_firmware.interfaces import Ticks

_HOLDOVER_MS = 600_000  # how long it beacons without the host: enough for that to reboot
_MOST_PPM = 500  # the most by which NTP slews a host's clock
_BATCH = 8  # times told, 4 s of them. One of so many has seldom waited
_FIRST_US = 10_000  # the sd of a single time, which may have waited for an RTOS tick or a write
_LEAST_US = 1000  # that of a batch, since a time and a tick are whole milliseconds
_LINK_US = 1500  # the host halves a round trip, though a time's line is longer than the answer
_FAR_US = 250_000  # further out than this, a clock is set and not steered


class Timekeeper:
    """A link can only delay the host's time, so the promptest of each batch corrects the clock."""

    def __init__(self, beacon_key: Key, now: "Ticks") -> None:
        self.round_ms = 0
        self._key = beacon_key
        self._clock: RoundClock | None = None
        self._told = now
        self._lags_us: list[int] = []

    def follow(self, frame: bytes, now: "Ticks") -> None:
        beacon = read_beacon(self._key, frame)
        if beacon is None:
            return
        round_number, phase_ms, round_ms, _ = beacon
        self._told, self.round_ms = now, round_ms
        clock = self._clock
        if clock is not None and clock.round_ms == round_ms:
            clock.catch_up(now)
            if self._steer(clock, clock.lag_us(round_number, 1000 * phase_ms, now), now):
                return
        self._clock = RoundClock(round_number, phase_ms, round_ms, now, _MOST_PPM)
        self._clock.correct(0, now, _FIRST_US)
        self._lags_us.clear()

    def clock(self, now: "Ticks") -> RoundClock | None:
        """None if the host has not told the time lately."""
        if ticks_diff(now, self._told) > _HOLDOVER_MS:
            self._clock = None
        if self._clock:
            self._clock.catch_up(now)
        return self._clock

    def beacon(self, now: "Ticks") -> bytes:
        """The present time as a beacon, or nothing."""
        clock = self.clock(now)
        return beacon_record(self._key, *tell_time(clock, now)) if clock else b""

    def _steer(self, clock: RoundClock, lag_us: int, now: "Ticks") -> bool:
        """False if the clock is too far out for that."""
        lags_us = self._lags_us
        lags_us.append(lag_us)
        if len(lags_us) < _BATCH:
            return lag_us < _FAR_US
        lags_us.sort()
        best_us, middle_us = lags_us[-1], lags_us[_BATCH // 2]
        lags_us.clear()
        if abs(best_us) >= _FAR_US:
            return False
        # Evenly spread delays put these two three gaps apart, and the best a gap from the truth.
        clock.correct(best_us, now, _LEAST_US + (best_us - middle_us) // 3, _LINK_US)
        return True

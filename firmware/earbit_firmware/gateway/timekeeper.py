"""A gateway's copy of the host's clock."""

from time import ticks_diff

from earbit_firmware.network.clock import RoundClock
from earbit_protocol.auth import Key
from earbit_protocol.records import beacon_record, read_beacon

TYPE_CHECKING = False
if TYPE_CHECKING:
    from earbit_firmware.interfaces import Ticks

_HOLDOVER_MS = 600_000  # how long it beacons without the host
_SLEW_MS = 2  # back, for each time told: 0.4% at the host's two a second
_FAR_MS = 250
_FAR_TIMES = 5  # running. Fewer may be lines that the link held up


class Timekeeper:
    def __init__(self, beacon_key: Key, now: "Ticks") -> None:
        self.round_ms = 0
        self._key = beacon_key
        self._clock: RoundClock | None = None
        self._told = now
        self._times_far = 0

    def follow(self, frame: bytes, now: "Ticks") -> None:
        """Take the host's time. A link can only delay it, so go forward at once and back slowly."""
        beacon = read_beacon(self._key, frame)
        if beacon is None:
            return
        round_number, phase_ms, round_ms = beacon
        self._told, self.round_ms = now, round_ms
        clock = self._clock
        if clock is not None and clock.round_ms == round_ms:
            lag_ms = clock.lag_ms(round_number, phase_ms, now)
            self._times_far = self._times_far + 1 if lag_ms < -_FAR_MS else 0
            if lag_ms <= 0 and self._times_far < _FAR_TIMES:
                clock.shift(max(lag_ms, -_SLEW_MS))
                return
        self._clock = RoundClock(round_number, phase_ms, round_ms, now)
        self._times_far = 0

    def beacon(self, now: "Ticks") -> bytes:
        """The present time as a beacon, or nothing if the host has not told it lately."""
        if ticks_diff(now, self._told) > _HOLDOVER_MS:
            self._clock = None
        clock = self._clock
        if clock is None:
            return b""
        clock.catch_up(now)
        return beacon_record(self._key, clock.round, max(0, clock.phase_ms(now)), clock.round_ms)

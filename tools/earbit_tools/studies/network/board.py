"""A board without a microphone: a crystal, a radio, and a program that sleeps between polls."""

import math
from collections.abc import Callable

from earbit_hil.runtime.timeline import NEVER
from earbit_tools.studies.network.air import Air, Radio
from earbit_tools.studies.network.firmware import POLL_MS

_CRYSTAL_PPM = 40  # either way; data sheets allow 10 to 50
_WANDER_PPM = 0.1  # the sd of a second's change, as the firmware's clock assumes
_LATE_US = 2000  # a poll comes up to this late, since the firmware also handles audio
_FIRST_TICKS_MS = 1 << 20  # boards have not all been on for equally long


class Board:
    def __init__(self, air: Air, is_steered: bool) -> None:
        """A steered board is a gateway: its host keeps it to the true time."""
        self._timeline, self._rng = air.timeline, air.rng
        self._ppm = 0 if is_steered else self._rng.uniform(-_CRYSTAL_PPM, _CRYSTAL_PPM)
        self._ahead_us = 0.0 if is_steered else self._rng.uniform(0, 1000 * _FIRST_TICKS_MS)
        self.is_alive = True
        self.radio = Radio(air, self.ticks_ms)
        self.radio.on_frame = self._notice_frame
        self._program: Callable[[int], int] | None = None
        self._due_us = NEVER

    def ticks_ms(self) -> int:
        return int(self._timeline.now_us * (1 + self._ppm / 1e6) + self._ahead_us) // 1000

    def true_us(self, tick: int) -> int:
        """When the ticks reach this value."""
        return math.ceil((1000 * tick - self._ahead_us) / (1 + self._ppm / 1e6))

    def wander(self, seconds: float) -> None:
        change_ppm = self._rng.gauss(0, _WANDER_PPM * math.sqrt(seconds))
        self._ppm += change_ppm
        self._ahead_us -= self._timeline.now_us * change_ppm / 1e6

    def run(self, program: Callable[[int], int]) -> None:
        """`program(now)` gives the tick at which to call it again, unless a frame comes sooner."""
        self._program = program
        self.poll_soon()

    def poll_soon(self) -> None:
        self._poll_at(self._timeline.now_us)

    def die(self) -> None:
        self.is_alive, self._program = False, None
        if self.radio.is_on:
            self.radio.stop()

    def _notice_frame(self) -> None:
        """The firmware looks for frames every POLL_MS, and only a look that finds one is run."""
        self._poll_at(self._timeline.now_us + int(1000 * POLL_MS * self._rng.random()))

    def _poll_at(self, time_us: int) -> None:
        time_us = max(time_us, self._timeline.now_us, self.radio.ready_us)
        time_us += 1 + int(_LATE_US * self._rng.random())
        if time_us < self._due_us:
            self._due_us = time_us
            self._timeline.at(time_us, self._poll)

    def _poll(self) -> None:
        if self._program and self._timeline.now_us == self._due_us:
            self._due_us = NEVER
            self._poll_at(self.true_us(self._program(self.ticks_ms())))

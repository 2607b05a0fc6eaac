"""Runs the mote, and prints in each round: its number, microseconds into it, and their sd."""

import sys
from time import ticks_ms

from earbit import Role, make_board, supervise


class TimedMote(Role):
    printed = None

    def step(self):
        super().step()
        clock = self._clock
        if self._session.joined and clock.round != self.printed:
            self.printed = clock.round
            sd_us = clock.sd_us(ticks_ms())
            print("clock", clock.round, clock.phase_us(ticks_ms()), sd_us)


supervise(make_board, TimedMote, sys.print_exception)

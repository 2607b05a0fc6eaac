"""Picks out of each mote's rounds the pulses: sounds that leap up and are gone again at once."""

import math
from typing import Any, NamedTuple

import numpy as np

from earbit.inference.observation import Observation
from earbit.model.readings import Mask
from earbit_protocol.records import SOUND_BANG, SOUND_UNTOLD

_RING_S = 1.0  # a shot's echoes are gone in this time
_LONGEST_VOLLEY_S = 4.0  # bang after bang for longer is a lasting sound
_LEAP_DB = 6  # over what the mote has been hearing
_FALL_DB = 10  # echoes fall by more than this within a round
_SHARP_DB = 12  # a leap that is taken for sharp, where the mote does not say
_FORGETTING_DB_PER_S = 0.3  # a saw's next burst is due long before its last is forgotten


class Pulse(NamedTuple):
    mote: int
    round: int
    onset_s: float | None
    height_db: float
    is_sharp: bool
    """The mote's details say that it began like a bang."""
    ends_by: int


class Pulses:
    def __init__(self, motes: int, round_s: float) -> None:
        self.open: dict[int, Pulse] = {}
        """By mote: those that may yet turn out to last."""
        self.lasting_db = np.zeros(motes)
        """The height of what each mote has been hearing, apart from pulses."""
        self.ringing: list[int] = []
        """The motes at which this round may hold nothing but a sharp pulse."""
        self.leaps = 0
        """At how many motes a sound leapt up in this round, to last or not."""
        self._round_s = round_s
        self._ring_rounds = math.ceil(_RING_S / round_s) + 1
        self._volley_rounds = math.ceil(_LONGEST_VOLLEY_S / round_s)

    def step(self, number: int, observation: Observation, rounds: int) -> list[Pulse]:
        """Take a round, which comes `rounds` after the last. Gives the pulses that it has ended."""
        lasting_db = self.lasting_db
        np.maximum(lasting_db - _FORGETTING_DB_PER_S * self._round_s * rounds, 0, out=lasting_db)
        ended = []
        if rounds > self._ring_rounds:  # the site was not heard, and they may well have ended
            ended, self.open = list(self.open.values()), {}
        fired = observation.fired.nonzero()[0].tolist()
        self.ringing, self.leaps = [], 0
        for mote in sorted({*self.open, *fired}):
            pulse, height_db = self.open.pop(mote, None), observation.heights_db.item(mote)
            sound = SOUND_UNTOLD if observation.sounds is None else observation.sounds.item(mote)
            before_db = lasting_db.item(mote)
            if pulse is None:
                if before_db <= 0 or height_db >= before_db + _LEAP_DB:
                    self.leaps += 1
                    if pulse := self._begin(number, observation, mote, sound):
                        self.open[mote] = pulse
            elif self._has_fallen(pulse, height_db):
                ended.append(pulse)
            elif pulse := self._go_on(number, pulse, height_db, sound):
                self.open[mote] = pulse
            if pulse is None:
                lasting_db[mote] = max(before_db, height_db)
            elif pulse.is_sharp and height_db > 0:
                self.ringing.append(mote)
        return ended

    def hides(self) -> Mask:
        """The motes at which a lasting sound may hide a pulse."""
        return self.lasting_db > 0

    def state(self) -> dict[str, Any]:
        return {
            "open": [list(one) for one in self.open.values()],
            "lasting_db": self.lasting_db.tolist(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.open = {one[0]: Pulse(*one) for one in state["open"]}
        self.lasting_db = np.array(state["lasting_db"])

    def _begin(self, number: int, observation: Observation, mote: int, sound: int) -> Pulse | None:
        if sound not in (SOUND_BANG, SOUND_UNTOLD):
            return None
        height_db = observation.heights_db.item(mote)
        onset_s = math.nan if observation.onset_s is None else observation.onset_s.item(mote)
        is_sharp = sound == SOUND_BANG or height_db >= self.lasting_db[mote] + _SHARP_DB
        told_s = None if math.isnan(onset_s) else onset_s
        return Pulse(mote, number, told_s, height_db, bool(is_sharp), number + self._ring_rounds)

    def _has_fallen(self, pulse: Pulse, height_db: float) -> bool:
        """Well under its own height, or back to what the mote was hearing before it."""
        lasting_db = self.lasting_db.item(pulse.mote)
        before_db = lasting_db + _LEAP_DB / 2 if lasting_db > 0 else 0
        return height_db <= max(pulse.height_db - _FALL_DB, before_db)

    def _go_on(self, number: int, pulse: Pulse, height_db: float, sound: int) -> Pulse | None:
        ends_by = pulse.ends_by
        if sound == SOUND_BANG and number - pulse.round <= self._volley_rounds:
            ends_by = number + self._ring_rounds
        if number >= ends_by:
            return None
        return pulse._replace(height_db=max(pulse.height_db, height_db), ends_by=ends_by)

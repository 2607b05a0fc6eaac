"""Picks out of each mote's rounds the pulses: sounds that leap up and are gone again at once."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from earbit.inference.observation import Observation
from earbit.inference.onsets import Onsets
from earbit.model.readings import Mask
from earbit_protocol.records import SOUND_BANG, SOUND_UNTOLD

_RING_S = 1.0  # a shot's echoes are gone in this time
# After this, pulse after pulse is a lasting sound, unless the mote has called each one a bang.
_LONGEST_VOLLEY_S = 5.0
_LEAP_DB = 6  # over what the mote has been hearing
_FALL_DB = 10  # echoes fall by more than this within a round
_SHARP_DB = 12  # a leap that is taken for sharp, where the mote does not say
_FORGETTING_DB_PER_S = 0.3  # a saw's next burst is due long before its last is forgotten


class Pulse(NamedTuple):
    round: int
    mote: int
    onset_s: float | None
    clock_sd_s: float
    height_db: float
    is_sharp: bool
    """The mote's details say that it began like a bang."""


def onsets_of(pulses: Sequence[Pulse], first: int, round_s: float) -> Onsets:
    """With times from the start of round `first`."""
    rounds, motes, *columns = zip(*pulses, strict=True)
    onsets_s, clock_sds_s, heights_db, _ = np.array(columns, float)
    untold = np.isnan(onsets_s)
    times_s = (np.array(rounds) - first) * round_s + np.where(untold, round_s / 2, onsets_s)
    return Onsets(np.array(motes), times_s, untold * round_s, clock_sds_s, heights_db)


class Pulses:
    def __init__(self, motes: int, round_s: float) -> None:
        self.open: dict[int, list[Pulse]] = {}
        """By mote: an unbroken run of them, which may yet turn out to be a lasting sound."""
        self.lasting_db = np.zeros(motes)
        """The height of what each mote has been hearing, apart from pulses."""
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
            ended, self.open = [pulse for run in self.open.values() for pulse in run], {}
        fired = observation.fired.nonzero()[0].tolist()
        self.leaps = 0
        for mote in sorted({*self.open, *fired}):
            height_db, before_db = observation.heights_db.item(mote), lasting_db.item(mote)
            leaps = height_db > 0 and (before_db <= 0 or height_db >= before_db + _LEAP_DB)
            sound = SOUND_UNTOLD if observation.sounds is None else observation.sounds.item(mote)
            pulse = self._pulse(number, observation, mote, sound) if leaps else None
            if (run := self.open.pop(mote, None)) is None:
                self.leaps += leaps
                run, is_over = [pulse] if pulse else [], False
            else:
                # By bits alone, a second round of firing is more likely the same sound.
                another = (
                    pulse if sound == SOUND_BANG or (pulse and pulse.onset_s is not None) else None
                )
                is_long = number - run[0].round > self._volley_rounds
                if is_over := self._has_fallen(run, height_db) or (is_long and sound == SOUND_BANG):
                    ended += run
                    run = [another] if another else []
                else:
                    run = self._go_on(number, run, None if is_long else another, height_db)
            if run:
                self.open[mote] = run
            elif not is_over:
                lasting_db[mote] = max(before_db, height_db)
        return ended

    def hides(self) -> Mask:
        """The motes at which a lasting sound may hide a pulse."""
        return self.lasting_db > 0

    def state(self) -> dict[str, Any]:
        return {
            "open": [[list(pulse) for pulse in run] for run in self.open.values()],
            "lasting_db": self.lasting_db.tolist(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        runs = ([Pulse(*pulse) for pulse in run] for run in state["open"])
        self.open = {run[0].mote: run for run in runs}
        self.lasting_db = np.array(state["lasting_db"])

    def _pulse(self, number: int, observation: Observation, mote: int, sound: int) -> Pulse | None:
        if sound not in (SOUND_BANG, SOUND_UNTOLD):
            return None
        height_db = observation.heights_db.item(mote)
        onset_s = math.nan if observation.onset_s is None else observation.onset_s.item(mote)
        is_sharp = sound == SOUND_BANG or height_db >= self.lasting_db.item(mote) + _SHARP_DB
        told_s = None if math.isnan(onset_s) else onset_s
        clock_sd_s = observation.clock_sds_s.item(mote)
        return Pulse(number, mote, told_s, clock_sd_s, height_db, is_sharp)

    def _has_fallen(self, run: list[Pulse], height_db: float) -> bool:
        """Well under its own height, or back to what the mote was hearing before it."""
        lasting_db = self.lasting_db.item(run[0].mote)
        before_db = lasting_db + _LEAP_DB / 2 if lasting_db > 0 else 0
        return height_db <= max(max(pulse.height_db for pulse in run) - _FALL_DB, before_db)

    def _go_on(
        self, number: int, run: list[Pulse], another: Pulse | None, height_db: float
    ) -> list[Pulse]:
        """The run after a round in which it has not fallen. Nothing, if it has lasted too long."""
        *before, last = run
        if another:
            return [*run, another]
        if number >= last.round + self._ring_rounds:
            return []
        return [*before, last._replace(height_db=max(last.height_db, height_db))]

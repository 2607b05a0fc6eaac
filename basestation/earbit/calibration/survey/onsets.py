"""The times at which motes heard something begin, and the chance that each is a bang's."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from earbit.errors import InputError
from earbit.model.readings import Floats, Readings
from earbit_protocol.records import SOUND_BANG

Indices = NDArray[np.intp]

# These are assumptions. Each is broad, so that no result hangs on its exact value.
LEAST_STRAY_RATE = 0.01  # a second: a mote's usual false-alarm rate
HEARD_NEARBY = 0.8  # even a near mote may be deaf, busy or out of touch
ECHO_SHARE = 0.15  # of paths, those on which an echo is heard in place of the direct sound
_ECHO_S = 0.1  # how late it is on average: a detour of 35 m
_TAIL_S = 0.5  # after one onset, the next may be its reverberation for about this long
_BUSY_S = 30.0  # a mote's stray rate is counted over this long to either side


@dataclass(frozen=True, eq=False)
class Onsets:
    """One entry for each onset, in order of time. Make one with `of` or `from_rounds`."""

    motes: Indices
    times_s: Floats
    clock_sd_s: Floats
    """How unsure of its clock the mote said it was, or 0."""

    @classmethod
    def of(cls, motes: ArrayLike, times_s: ArrayLike, clock_sd_s: ArrayLike = 0.0) -> Self:
        """From each onset's mote, as an index, and its time on any one clock."""
        indices, times = np.asarray(motes, np.intp), np.asarray(times_s, float)
        if indices.ndim != 1 or indices.shape != times.shape or not np.isfinite(times).all():
            raise InputError("onsets need one mote and one finite time each")
        order = times.argsort(kind="stable")
        unsure_s = np.nan_to_num(np.broadcast_to(np.asarray(clock_sd_s, float), times.shape))
        return cls(indices[order], times[order], unsure_s[order])

    @classmethod
    def from_rounds(cls, rounds: Iterable[tuple[float, Readings]]) -> Self:
        """From each round's start and readings."""
        return cls.of(*np.hstack([np.empty((3, 0)), *(sharp_onsets(*one) for one in rounds)]))

    def __len__(self) -> int:
        return len(self.motes)

    def between(self, start_s: float, end_s: float) -> Indices:
        return np.arange(*self.times_s.searchsorted((start_s, end_s)))

    @cached_property
    def stray_rates(self) -> Floats:
        """For each onset, how many a second its mote was giving then for other reasons."""
        rates = np.empty(len(self))
        for mote in np.unique(self.motes):
            own = self.motes == mote
            times_s = self.times_s[own]
            near = times_s.searchsorted(times_s + _BUSY_S) - times_s.searchsorted(times_s - _BUSY_S)
            tail = np.exp(-np.diff(times_s, prepend=-np.inf) / _TAIL_S)
            rates[own] = LEAST_STRAY_RATE + (near - 1) / (2 * _BUSY_S) + tail
        return rates


def sharp_onsets(start_s: float, readings: Readings) -> Floats:
    """(3, n) motes, times and clock errors, less those of sounds that were told to be no bang."""
    if readings.onset_s is None:
        return np.empty((3, 0))
    sharp = readings.fired & np.isfinite(readings.onset_s)
    if readings.sounds is not None:
        sharp &= np.isin(readings.sounds, (0, SOUND_BANG))
    motes = np.flatnonzero(sharp)
    clock_sd_s = np.zeros(len(motes)) if readings.clock_sd_s is None else readings.clock_sd_s[motes]
    return np.array([motes, start_s + readings.onset_s[motes], clock_sd_s])


def hearing(distance_m: Floats, reach_m: Floats | float) -> Floats:
    """The chance of an onset this far from a bang. It falls fourfold over an octave of distance."""
    return HEARD_NEARBY / (1 + np.square(np.square(distance_m / reach_m)))


def densities(late_s: Floats, sd_s: Floats, echo_share: float) -> tuple[Floats, Floats]:
    """How likely, a second, a bang's onset is this late: as the direct sound, and as an echo."""
    sigmas = late_s / sd_s
    direct = np.exp(-0.5 * sigmas**2) / (np.sqrt(2 * np.pi) * sd_s)
    echo = ndtr(sigmas) * np.exp(-np.abs(late_s) / _ECHO_S) / _ECHO_S
    return (1 - echo_share) * direct, echo_share * echo

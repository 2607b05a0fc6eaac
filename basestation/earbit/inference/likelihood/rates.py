"""How often each mote really fires with no source near it, which sets what its bit is worth.

It is no verdict on the mote: a stream or a faint sound raises the rate of a sound one.
"""

from typing import Any

import numpy as np

from earbit.inference.chance import most_by_chance, surprise
from earbit.inference.observation import Observation
from earbit.model.fixes import Result
from earbit.model.layout import Layout
from earbit.model.readings import Floats
from earbit_protocol.records import SOUND_WANTED

_MEMORY_ROUNDS = 400  # a mote at the default rate fires four times in these
_REVIEW_ROUNDS = 32  # a change of the rates rebuilds every table, so it must be seldom
# After the first rounds, only some of those with a source are counted, to save time.
_EAGER_ROUNDS = 128
_BUSY_STRIDE = 8
# The excess, in standard deviations, at which a mote's rate is raised, and at which it stays so.
_SIGMAS = (3.8, 2.0)
_WEATHER_SIGMAS = 3  # the excess of one round that is put down to weather or a sound
_MAX_RATE = 0.98  # so that a stuck mote's silence would still be possible


class FiringRates:
    """A mote keeps the rate that was asked of it until it has clearly fired more.

    So a mote that chatters or sticks soon counts for little, and counts in full once it stops.
    `rates` is replaced, never changed, and only when it differs.
    """

    def __init__(self, layout: Layout, nominal: Floats) -> None:
        self._places = layout.positions @ np.array([1, 1j])
        self.rates = nominal
        self._nominal = nominal
        self._rounds = self._counted = 0
        self._fired = np.zeros(len(nominal))
        self._watched = np.zeros(len(nominal))
        self._excused = np.zeros(len(nominal))

    def learn(self, observation: Observation, result: Result) -> None:
        """Count a round for the motes that no source reached."""
        self._rounds += 1
        if result.detected and self._rounds > _EAGER_ROUNDS and self._rounds % _BUSY_STRIDE:
            return
        self._count(observation, result)
        self._counted += 1
        if self._counted % _REVIEW_ROUNDS == 0 or self._counted in (4, 8, 16):
            self._review()

    def state(self) -> dict[str, Any]:
        counts = (self.rates, self._fired, self._watched, self._excused)
        return {
            "rounds": [self._rounds, self._counted],
            "counts": [values.tolist() for values in counts],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._rounds, self._counted = state["rounds"]
        rates, self._fired, self._watched, self._excused = np.array(state["counts"])
        if not np.array_equal(rates, self.rates):
            self.rates = rates

    def _count(self, observation: Observation, result: Result) -> None:
        watched = observation.known
        if result.detected and not result.fixes:
            return
        for fix in result.fixes:
            earshot_m = fix.radius_m + 2 * (fix.range_m or fix.radius_m)
            watched = watched & (np.abs(self._places - complex(fix.x, fix.y)) > earshot_m)
        if observation.sounds is not None:
            watched = watched & (observation.sounds != SOUND_WANTED)
        fired = observation.fired & watched
        self._fired += fired
        self._watched += watched
        count = np.count_nonzero(fired)
        if result.detected or count < 3:
            return
        # What fires many motes at once is weather or a sound, and no habit of any one of them.
        if count > most_by_chance(self.rates.dot(watched), _WEATHER_SIGMAS):
            self._excused += count / np.count_nonzero(watched) * watched

    def _review(self) -> None:
        expected = self._excused + self._nominal * (self._watched - self._excused)
        measured = (self._fired - self._excused) / (self._watched - self._excused + 0.5)
        measured = np.maximum(np.minimum(measured, _MAX_RATE), self._nominal)
        sigmas = np.where(self.rates > self._nominal, _SIGMAS[1], _SIGMAS[0])
        rates = np.where(2 * surprise(self._fired, expected) > sigmas**2, measured, self._nominal)
        if (np.abs(rates - self.rates) > 0.3 * np.minimum(rates, 1.1 - rates)).any():
            self.rates = rates
        for counts in (self._fired, self._watched, self._excused):
            counts *= 1 - _REVIEW_ROUNDS / _MEMORY_ROUNDS

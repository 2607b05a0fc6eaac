"""Finding a lasting source on a site too small for one round to tell it from weather."""

import math

import numpy as np

from earbit.likelihood.windows import Windows, log_total
from earbit.results import Observation

_ROUNDS = 7
_LEAST_MOTES = 4
_MOST_HEARD = 0.9
# The cluster must explain this share of the surprise that exactly these motes are the ones.
_EXPLAINED = 0.15


class Streaks:
    """Weather fires other motes each round. A source fires the same neighbours every time."""

    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        self.rounds = np.zeros(windows.area.count, dtype=int)
        """For how many rounds running each mote has heard something."""

    def learn(self, observation: Observation) -> None:
        self.rounds += 1
        if observation.offsets_db is None:
            self.rounds *= observation.fired
        else:
            self.rounds *= observation.fired | (observation.offsets_db > 0)

    def show_a_source(self, observation: Observation) -> bool:
        """Whether the motes with a streak are most of those that hear, and stand together."""
        steady = self.rounds >= _ROUNDS
        if np.count_nonzero(steady) < _LEAST_MOTES:
            return False
        rates, known = observation.firing_rate, observation.known & (observation.firing_rate < 0.5)
        steady &= known
        count, heard, alive = steady.sum(), (observation.heard & known).sum(), known.sum()
        if count < max(_LEAST_MOTES, heard / 2) or not count <= heard <= _MOST_HEARD * alive:
            return False
        if_source = log_total(self._windows.scores(steady, known, rates))
        if_source += np.log(np.where(steady, rates, 1 - rates)[known]).sum()
        surprise = math.log(math.comb(alive, count) * int(alive))
        return bool(if_source + surprise > _EXPLAINED * surprise)

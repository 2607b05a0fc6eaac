"""How well wind or rain explains a round, as a likelihood ratio against a calm site."""

import math

import numpy as np

from earbit.likelihood.area import Area, Singles
from earbit.results import Floats, Observation

# The chances with which weather may fire a mote that would otherwise be quiet.
LEVELS = np.array(
    [0.01, 0.02, 0.04, 0.07, 0.11, 0.16, 0.23, 0.31, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97]
)
_IF_QUIET = np.log1p(-LEVELS)
# A front that fires nearly every mote in its path cannot be told from a source.
_FRONT_LEVELS = [3, 5, 7, 9, 11]
_HEADINGS = np.arange(12) * (math.pi / 12)
_CALM_STRIPS = 0.5


class Weather:
    """Uniform weather fires all motes alike. A front fires each of some parallel strips alike."""

    def __init__(self, area: Area) -> None:
        along = np.column_stack([np.cos(_HEADINGS), np.sin(_HEADINGS)]) @ area.motes
        along -= along.min(axis=1, keepdims=True)
        count = min(max(round(math.sqrt(area.count) / 1.5), 2), 12)
        strip = (along * count / (along.max(axis=1, keepdims=True) + 1e-3)).astype(int)
        member = strip.T[:, :, None] == np.arange(count)
        self._strips: Singles = member.reshape(area.count, -1).astype(np.float32)
        self._rates: Floats | None = None
        self._if_fired = np.empty((area.count, len(LEVELS)))

    def uniform(self, observation: Observation) -> Floats:
        """ln of the likelihood ratio at each of `LEVELS`."""
        gains = observation.bits.dot(self._gains(observation.firing_rate))
        return gains + np.count_nonzero(observation.known) * _IF_QUIET

    def front(self, observation: Observation) -> float:
        """ln of the likelihood ratio, averaged over headings and the level in each strip."""
        fired, known = observation.bits, observation.known
        gains = self._gains(observation.firing_rate)[fired][:, _FRONT_LEVELS]
        strips = self._strips[fired].T @ gains
        strips += np.outer(known @ self._strips, _IF_QUIET[_FRONT_LEVELS])
        stormy = np.logaddexp.reduce(strips, axis=1) + math.log((1 - _CALM_STRIPS) / gains.shape[1])
        headings = np.logaddexp(stormy, math.log(_CALM_STRIPS)).reshape(len(_HEADINGS), -1)
        return float(np.logaddexp.reduce(headings.sum(axis=1))) - math.log(len(_HEADINGS))

    def _gains(self, rates: Floats) -> Floats:
        """(N, levels): what a mote adds to the ln ratio by firing instead of staying quiet."""
        if rates is not self._rates:
            self._rates = rates
            self._if_fired = np.log1p(np.outer(1 / rates, LEVELS / (1 - LEVELS)))
        return self._if_fired

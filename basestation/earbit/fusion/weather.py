"""How well wind or rain explains a round, as a likelihood ratio against a calm site."""

import math

import numpy as np

from earbit.likelihood.area import Area, Singles
from earbit.results import Floats, Observation

# A front that fires nearly every mote in its path cannot be told from a source.
_FRONT_LEVELS = np.array([0.07, 0.16, 0.31, 0.5, 0.7])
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
        # Spaced as finely as this many motes can tell apart, or a source would fill the gaps.
        steps = max(round(1.6 * math.sqrt(area.count)), 12)
        self.levels = np.sin((np.arange(steps) + 0.7) / (steps + 0.1) * math.pi / 2) ** 2
        """The chances with which uniform weather may fire a mote that would otherwise be quiet."""
        self._if_quiet = np.log1p(-self.levels)
        self._rates: Floats | None = None

    def uniform(self, observation: Observation) -> Floats:
        """ln of the likelihood ratio at each of `levels`."""
        if observation.firing_rate is not self._rates:
            self._rates = observation.firing_rate
            distinct, self._kinds = np.unique(self._rates, return_inverse=True)
            self._if_fired = _gains(distinct, self.levels)
        fired = np.bincount(self._kinds[observation.bits], minlength=len(self._if_fired))
        return fired.dot(self._if_fired) + np.count_nonzero(observation.known) * self._if_quiet

    def front(self, observation: Observation) -> float:
        """ln of the likelihood ratio, averaged over headings and the level in each strip."""
        fired, known = observation.bits, observation.known
        gains = _gains(observation.firing_rate[fired], _FRONT_LEVELS)
        strips = self._strips[fired].T @ gains
        strips += np.outer(known @ self._strips, np.log1p(-_FRONT_LEVELS))
        stormy = np.logaddexp.reduce(strips, axis=1) + math.log((1 - _CALM_STRIPS) / gains.shape[1])
        headings = np.logaddexp(stormy, math.log(_CALM_STRIPS)).reshape(len(_HEADINGS), -1)
        return float(np.logaddexp.reduce(headings.sum(axis=1))) - math.log(len(_HEADINGS))


def _gains(rates: Floats, levels: Floats) -> Floats:
    """(rates, levels): what a mote adds to the ln ratio by firing instead of staying quiet."""
    return np.log1p(np.outer(1 / rates, levels / (1 - levels)))

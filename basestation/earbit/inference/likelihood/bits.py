"""The chance of a round's bits given a source of any range, for a posterior on cells."""

import math
from functools import cached_property

import numpy as np

from earbit.inference.likelihood.area import Area, Singles, singles
from earbit.inference.likelihood.cells import Cells, weigh_cells
from earbit.inference.likelihood.hearing import Hearing, log_likelihood
from earbit.inference.observation import Observation

_MOST_BITS = 256  # bounds the cost on a large site
_RANGE_STEP = 0.35  # in ln range: 3 dB of the source's level


class Bits:
    """What `Levels` is to a round with levels. The round must have a fired mote."""

    def __init__(self, area: Area, heard: Observation) -> None:
        self.centre = area.motes[:, heard.fired].mean(axis=1, keepdims=True)
        self._area = area
        self._hearing = Hearing.untaught(area, float(heard.firing_rate.mean()))
        evidence = self._hearing.evidence(heard, heard.firing_rate)
        nearest = area.distances(*self.centre[:, 0])[evidence.motes].argsort(kind="stable")
        wanted = nearest[: 3 * np.count_nonzero(heard.fired) + _MOST_BITS // 4]
        self._evidence = evidence.take(wanted[:: math.ceil(len(wanted) / _MOST_BITS)])
        self._reaches = singles(np.exp(np.arange(0, math.log(6 * area.extent), _RANGE_STEP)))

    @cached_property
    def cells(self) -> Cells:
        return weigh_cells(self._area, self.centre, lambda places, _: self.log_likelihood(places))

    def log_likelihood(self, places: Singles) -> Singles:
        ranges = self._reaches[:, None] + np.maximum(self._area.outside_by(places), 0)
        hypotheses = np.vstack([np.tile(places, len(ranges)), np.log(ranges).ravel()])
        by_range = log_likelihood(self._hearing, self._evidence, hypotheses).reshape(ranges.shape)
        by_range += np.log(self._reaches[:, None] / ranges / len(ranges))
        return np.logaddexp.reduce(by_range, axis=0)

"""Telling a loud source from a downpour when both reach every mote."""

import math

import numpy as np

from earbit.likelihood.area import Area, squared_distances
from earbit.results import Observation

_SIDE = 13
# Sound loses 6 dB for each doubling of distance. Accept a third of that.
_LEAST_DB_PER_DOUBLING = 2.0


def falloff_score(area: Area, observation: Observation) -> float:
    """Roughly -ln of the chance that levels would fall off from some place this well by luck.

    The motes' levels, as the threshold ladder shows them, are regressed on ln distance from
    each place of a lattice. The best fit is charged for the number of places tried.
    """
    levels = observation.levels_db[observation.known]
    levels = levels - levels.mean()
    if len(levels) < 4 or not levels.any():
        return 0.0
    axes = np.linspace(area.low, area.high, _SIDE, dtype=np.float32).T
    places = np.array(np.meshgrid(*axes)).reshape(2, -1)
    doublings = 0.5 * np.log2(squared_distances(area.motes[:, observation.known], places) + 0.2)
    doublings -= doublings.mean(axis=0)
    fall = -(levels @ doublings)
    db_per_doubling = fall / ((doublings**2).sum(axis=0) + 1e-9)
    explained = db_per_doubling * fall / levels.dot(levels)
    best = explained[db_per_doubling > _LEAST_DB_PER_DOUBLING].max(initial=0)
    return -(len(levels) - 2) / 2 * math.log(max(1 - best, 0.01)) - math.log(_SIDE)

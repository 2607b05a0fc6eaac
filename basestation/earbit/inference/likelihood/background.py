"""The firing in one round that no source accounts for: rain, or stuck motes not yet learnt.

If it were ignored, it would pass for the fringe of a source of great range.
"""

import math

import numpy as np

from earbit.inference.chance import most_by_chance
from earbit.inference.likelihood.area import Area
from earbit.inference.likelihood.hearing import WRONG_BITS
from earbit.inference.observation import Observation
from earbit.model.readings import Floats, Mask

LOG_COST_OF_RAIN = 5.0  # it is assumed to rain on one source in 150
_FAR_RANGES = 2.2  # beyond which a source fires only a few motes in a hundred
_LEAST_FIRED = 7  # fewer would give a rate that is mostly noise
_SIGMAS = 3.5  # chance passes this in about one round in a thousand


def far_from(area: Area, x: float, y: float, log_range: float) -> Mask:
    """The motes that a source hardly reaches."""
    return area.distances(x, y) > _FAR_RANGES * math.exp(log_range)


def background(observation: Observation, far: Mask) -> Floats:
    """The observation's own `firing_rate`, or more if the `far` motes clearly fire more."""
    rates, fired = observation.firing_rate, np.count_nonzero(far & observation.fired)
    if fired < _LEAST_FIRED:
        return rates
    far = far & observation.known
    usual = rates.dot(far) + WRONG_BITS * np.count_nonzero(far)
    if fired < most_by_chance(usual, _SIGMAS):
        return rates
    return rates + (1 - rates) * (fired - usual) / (np.count_nonzero(far) - usual + 1)


def log_evidence(observation: Observation, rates: Floats) -> float:
    """ln of the likelihood ratio of these rates against the usual ones, with no source."""
    wet, dry = (np.minimum(one + WRONG_BITS, 0.99) for one in (rates, observation.firing_rate))
    ratios = np.where(observation.fired, wet / dry, (1 - wet) / (1 - dry))
    return float(np.log(ratios[observation.known]).sum())

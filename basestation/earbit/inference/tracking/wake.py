"""Recognises the last of a lasting sound, still on its way outward after the source has stopped."""

import numpy as np

from earbit.inference.observation import Observation
from earbit.model.readings import Floats

_HOLE_MOTES = 3  # the nearest, which would surely fire if the source still ran
_LEAST_EXPLAINED = 0.35  # the share of the firing beyond chance that the ring must hold
_MISS_COST = 0.25  # of a quiet mote in the ring, against a fired one


def is_wake(positions: Floats, observation: Observation, source: tuple[float, float]) -> bool:
    """Whether the motes at `source` are quiet, and most that fire form a ring around it."""
    known = observation.known
    heard = observation.fired[known][np.argsort(np.hypot(*(positions[known] - source).T))]
    if heard[:_HOLE_MOTES].sum() > 1 or not heard.any():
        return False
    # The best ring is the stretch of motes, by distance, with the greatest sum.
    sums = np.cumsum(np.concatenate([[0], np.where(heard, 1.0, -_MISS_COST)]))
    gains = sums - np.minimum.accumulate(sums)
    inner = int(sums[: gains.argmax()].argmin())
    excess = heard.sum() - observation.firing_rate.dot(known)
    return inner >= _HOLE_MOTES - 1 and bool(gains.max() >= _LEAST_EXPLAINED * excess)

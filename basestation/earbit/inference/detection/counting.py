"""The counting rule: a source is there when more motes fire than chance explains."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from earbit.inference.detection.base import FusionRule, Judgement
from earbit.inference.observation import Observation
from earbit.model.readings import Floats

Weights = NDArray[np.intp]


class Counting(FusionRule):
    """Equation 21 of Javadi, Moosaei and Ciuonzo (2019), over the motes that are alive."""

    def decide(self, observation: Observation) -> Judgement:
        rates = observation.false_alarm_rate[observation.known]
        needed = count_threshold(rates, self.options.site_false_alarm_rate)
        return Judgement.of(np.count_nonzero(observation.fired) >= needed)


def count_threshold(rates: Floats, site_rate: float, weights: Weights | None = None) -> int:
    """The least t with P(count >= t) <= site_rate, for independent motes firing at `rates`.

    The count is binomial if the rates are equal, and Poisson-binomial otherwise. With `weights`,
    each mote counts that many times. If even all motes together are not rare enough, t is more
    than they can reach.
    """
    motes = np.asarray(rates, dtype=np.float64) + 1j * (1 if weights is None else weights)
    return _threshold(np.sort(motes).tobytes(), site_rate)


@lru_cache(maxsize=128)
def _threshold(sorted_motes: bytes, site_rate: float) -> int:
    motes = np.frombuffer(sorted_motes, dtype=np.complex128)
    mean, heaviest = float(motes.real.sum()), motes.imag.max(initial=1)
    # By Bernstein's inequality, more motes than this fire in under 1e-30 of rounds.
    most = math.ceil(mean + 12 * math.sqrt(mean) + 50)
    distribution = np.ones(1)
    for kind, count in zip(*np.unique(motes, return_counts=True), strict=True):
        chances, weight = binomial(count, kind.real, most), int(kind.imag)
        spread = np.zeros(len(chances) * weight)
        spread[::weight] = chances
        distribution = np.convolve(distribution, spread)[: int(most * heaviest)]
    return rare_count(distribution, site_rate)


def rare_count(distribution: Floats, site_rate: float) -> int:
    """The least t with P(count >= t) <= site_rate, given P(count = 0), P(count = 1), ..."""
    return max(int(np.count_nonzero(np.cumsum(distribution[::-1]) > site_rate)), 1)


def binomial(motes: int, rate: float, length: int) -> Floats:
    """P(k of these motes fire), for the first `length` values of k."""
    k = np.arange(1, min(motes + 1, length))
    log_ratios = np.log((motes - k + 1) / k * (rate / (1 - rate)))
    return np.exp(motes * math.log1p(-rate) + np.concatenate(([0.0], np.cumsum(log_ratios))))

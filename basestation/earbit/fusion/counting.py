"""The counting rule: a source is there when more motes fire than chance explains."""

import math
from functools import lru_cache

import numpy as np

from earbit.fusion.base import FusionRule, Verdict
from earbit.results import Floats, Observation


class Counting(FusionRule):
    """Equation 21 of Javadi, Moosaei and Ciuonzo (2019), over the motes that are alive."""

    def decide(self, observation: Observation) -> Verdict:
        rates = observation.false_alarm_rate[observation.known]
        needed = count_threshold(rates, self.options.site_false_alarm_rate)
        return Verdict.SOURCE if np.count_nonzero(observation.heard) >= needed else Verdict.QUIET


def count_threshold(rates: Floats, site_rate: float) -> int:
    """The least t with P(count >= t) <= site_rate, for independent motes firing at `rates`.

    The count is binomial if the rates are equal, and Poisson-binomial otherwise.
    If even all motes together are not rare enough, t is one more than their number.
    """
    return _threshold(np.sort(np.asarray(rates, dtype=np.float64)).tobytes(), site_rate)


@lru_cache(maxsize=128)
def _threshold(sorted_rates: bytes, site_rate: float) -> int:
    distribution = count_distribution(np.frombuffer(sorted_rates))
    at_least = np.cumsum(distribution[::-1])
    return int(np.count_nonzero(at_least > site_rate))


def count_distribution(rates: Floats) -> Floats:
    """P(count = k) for k = 0, 1, ..., up to where the rest is below 1e-30."""
    mean = float(rates.sum())
    length = math.ceil(mean + 12 * math.sqrt(mean) + 50)  # from Bernstein's inequality
    distribution = np.ones(1)
    for rate, motes in zip(*np.unique(rates, return_counts=True), strict=True):
        distribution = np.convolve(distribution, _binomial(motes, rate, length))[:length]
    return distribution


def _binomial(motes: int, rate: float, length: int) -> Floats:
    k = np.arange(1, min(motes + 1, length))
    log_ratios = np.log((motes - k + 1) / k * (rate / (1 - rate)))
    return np.exp(motes * math.log1p(-rate) + np.concatenate(([0.0], np.cumsum(log_ratios))))

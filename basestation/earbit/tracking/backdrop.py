"""What the site was doing around a track, which tells a source from the edge of a gust."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from earbit.results import Observation, Result

# Poisson ln likelihood ratios. A calm site passes the first about once in 3,000 tries.
_RESTLESS = 6.0
_STANDS_OUT = 13.0
# The fixes after which a track counts, however faint, on a restless site and amid site-wide noise.
_FIXES_WHEN_RESTLESS = 5
_FIXES_AMID_NOISE = 8


class _Round(NamedTuple):
    number: int
    heard: int
    expected: float  # motes that fire by chance
    detected: bool
    site_noise: bool


class Backdrop:
    """The last `memory` rounds, each as a few counts."""

    def __init__(self, memory: int) -> None:
        self._rounds: deque[_Round] = deque(maxlen=memory)

    def note(self, number: int, observation: Observation, result: Result) -> bool:
        """Keep a round, and say whether anything was going on in it."""
        heard = int(np.count_nonzero(observation.heard))
        expected = float(observation.firing_rate.dot(observation.known))
        self._rounds.append(_Round(number, heard, expected, result.detected, result.site_noise))
        return result.detected or result.site_noise or surprise(heard, expected) >= _RESTLESS

    def explain(self, first: int, last: int) -> None:
        """What was heard in these rounds was a bang, whatever it passed for at the time."""
        for index, one in enumerate(list(self._rounds)):
            if first <= one.number <= last:
                self._rounds[index] = one._replace(detected=True, site_noise=False)

    def allows(self, fixes: int, first: int, last: int) -> bool:
        """Whether a track with this many fixes is more than weather, going by these rounds."""
        rounds = [one for one in self._rounds if first <= one.number <= last]
        others = [one for one in rounds if not one.detected]
        noisy = sum(one.site_noise for one in others)
        if fixes >= (max(_FIXES_AMID_NOISE, 2 * noisy) if noisy else _FIXES_WHEN_RESTLESS):
            return True
        if not noisy and not _is_restless(others):
            return True
        peak = max((one.heard for one in rounds if one.detected), default=0)
        return surprise(peak, max(one.heard for one in others)) >= _STANDS_OUT

    def state(self) -> dict[str, Any]:
        return {"rounds": [list(one) for one in self._rounds]}

    def restore(self, state: dict[str, Any]) -> None:
        self._rounds.clear()
        self._rounds.extend(_Round(*one) for one in state["rounds"])


def _is_restless(rounds: list[_Round]) -> bool:
    """Whether more motes fired than chance allows, in these rounds or in their latter part."""
    heard, expected = 0, 0.0
    for one in reversed(rounds):
        heard, expected = heard + one.heard, expected + one.expected
        if surprise(heard, expected) >= _RESTLESS:
            return True
    return False


def surprise(count: int, mean: float) -> float:
    """The ln likelihood ratio of a Poisson count above its mean."""
    return count * math.log(count / mean) - count + mean if count > mean > 0 else 0.0

"""What the site was doing around a track, which tells a source from the edge of a gust."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from earbit.results import Observation, Result

# Poisson ln likelihood ratios.
_RESTLESS = 7.0
_STANDS_OUT = 13.0
# The fixes after which a track counts, however faint, on a restless site and amid site-wide noise.
_FIXES_WHEN_RESTLESS = 5
_FIXES_AMID_NOISE = 10


class _Round(NamedTuple):
    number: int
    heard: int
    expected: float  # motes that fire by chance
    detected: bool
    site_noise: bool


class Backdrop:
    """Judges a track by the `reach` rounds before and after its last fix, kept as a few counts."""

    def __init__(self, reach: int) -> None:
        self._reach = reach
        self._rounds: deque[_Round] = deque(maxlen=2 * reach + 2)

    def note(self, number: int, observation: Observation, result: Result) -> float:
        """Keep a round. Returns the `surprise` of its count: infinite if the locator stirred."""
        heard = int(np.count_nonzero(observation.heard))
        expected = float(observation.firing_rate.dot(observation.known))
        self._rounds.append(_Round(number, heard, expected, result.detected, result.site_noise))
        return math.inf if result.detected or result.site_noise else surprise(heard, expected)

    def explain(self, first: int, last: int) -> None:
        """What was heard in these rounds was a bang, whatever it passed for at the time."""
        for index, one in enumerate(list(self._rounds)):
            if first <= one.number <= last:
                self._rounds[index] = one._replace(detected=True, site_noise=False)

    def allows(self, fixes: int, last_round: int, now: int) -> bool:
        """Whether a track with this many fixes, the last in `last_round`, is more than weather.

        It is if it has lasted, or stands far out from the rounds around it, or if those were calm.
        """
        rounds = [one for one in self._rounds if abs(one.number - last_round) <= self._reach]
        others = [one for one in rounds if not one.detected]
        noisy = sum(one.site_noise for one in others)
        if fixes >= (max(_FIXES_AMID_NOISE, 3 * noisy) if noisy else _FIXES_WHEN_RESTLESS):
            return True
        peak = max((one.heard for one in rounds if one.detected), default=0)
        calm = self._rounds[-1].expected
        level = max((max(one.heard, one.expected) for one in others), default=calm)
        if surprise(peak, level) >= _STANDS_OUT:
            return True
        return now - last_round >= self._reach and not noisy and not _is_restless(others)

    def state(self) -> dict[str, Any]:
        return {"rounds": [list(one) for one in self._rounds]}

    def restore(self, state: dict[str, Any]) -> None:
        self._rounds.clear()
        self._rounds.extend(_Round(*one) for one in state["rounds"])


def _is_restless(rounds: list[_Round]) -> bool:
    """Whether more motes fired than chance allows in any stretch of 1, 2, 4, 8, ... rounds."""
    sums = np.cumsum([(0, 0.0), *((one.heard, one.expected) for one in rounds)], axis=0)
    lengths = (2**power for power in range(len(rounds).bit_length()))
    stretches = (pair for n in lengths for pair in (sums[n:] - sums[:-n]).tolist())
    return any(surprise(heard, expected) >= _RESTLESS for heard, expected in stretches)


def surprise(count: int, mean: float) -> float:
    """The ln likelihood ratio of a Poisson count above its mean."""
    return count * math.log(count / mean) - count + mean if count > mean > 0 else 0.0

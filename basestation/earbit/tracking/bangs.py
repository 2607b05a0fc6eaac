"""Joins the pulses of many motes into bangs, and places each.

Sound takes three seconds a kilometre. Round by round a shot is a disc and then a ring, which would
pass for other sources or for weather. So pulses are kept until it has had time to cross the site.
"""

import math
from collections import deque
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from earbit.fusion.rivals import bang_risks, tolerated_risk
from earbit.fusion.shapes import Shapes
from earbit.likelihood.bang import BangFit
from earbit.locator import Locator
from earbit.observation import USUAL_HEADROOM_DB, Observation, details_of
from earbit.physics.ground import SPEED_OF_SOUND_M_S
from earbit.results import Result
from earbit.tracking.pulses import Pulse, Pulses

_LONGEST_CROSSING_S = 12.0  # a shot is not heard much beyond 4 km
_LEAST_MOTES = 3  # fewer can be in no order
_BESIDE_ROUNDS = 6  # before and after a bang: they show how common pulses are just then
_WORTH_FITTING = 5.0  # the ln likelihood ratio of which motes had a pulse


class Bang(NamedTuple):
    first_round: int
    last_round: int
    is_sharp: bool
    """Details show that it was a bang, and not a moment of some lasting sound."""
    result: Result | None
    """With exactly one fix. None for a far sound."""


class BangFinder:
    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        self._round_s = round_s = locator.options.round_s
        self._shapes = Shapes(locator.layout)
        crossing_s = min(locator.layout.extent / SPEED_OF_SOUND_M_S, _LONGEST_CROSSING_S)
        self.span_rounds = math.ceil(crossing_s / round_s) + 1
        """The most rounds in which one bang can reach the motes."""
        self.pulses = Pulses(locator.layout.count, round_s)
        self._waiting: list[Pulse] = []
        # For each of the last rounds: its number, its leaps, and the share of motes that they are.
        self._stirs: deque[tuple[int, int, float]] = deque(
            maxlen=_BESIDE_ROUNDS + 4 * self.span_rounds
        )

    def step(self, number: int, observation: Observation) -> list[Bang]:
        """The bangs that have now crossed the site."""
        rounds = number - self._stirs[-1][0] if self._stirs else 1
        self._waiting += self.pulses.step(number, observation, rounds)
        listening = int(np.count_nonzero(observation.known & ~self.pulses.hides()))
        leaps = self.pulses.leaps
        self._stirs.append((number, leaps, leaps / max(listening, leaps, 1)))
        settled = min((pulse.round for pulse in self.pulses.open.values()), default=number)
        bangs = []
        while self._waiting:
            first = min(pulse.round for pulse in self._waiting)
            if first + self.span_rounds > settled:
                break
            if bang := self._take(first, settled, observation):
                bangs.append(bang)
            else:
                self._waiting = [pulse for pulse in self._waiting if pulse.round > first]
        return bangs

    def state(self) -> dict[str, Any]:
        return {
            "pulses": self.pulses.state(),
            "waiting": [list(pulse) for pulse in self._waiting],
            "stirs": [list(stir) for stir in self._stirs],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.pulses.restore(state["pulses"])
        self._waiting = [Pulse(*pulse) for pulse in state["waiting"]]
        self._stirs.clear()
        self._stirs.extend(map(tuple, state["stirs"]))

    def _take(self, first: int, settled: int, now: Observation) -> Bang | None:
        """Remove the pulses of a bang that began in the span from round `first` on, if one did."""
        last = first + self.span_rounds - 1
        earliest = {pulse.mote: pulse for pulse in reversed(self._waiting) if pulse.round <= last}
        pulses = sorted(earliest.values())
        rate = self._chance_rate(first, last)
        if len(pulses) < _LEAST_MOTES or _surprise(len(pulses), rate * len(now.fired)) < 1:
            return None
        # Where a lasting sound begins, the motes at its fringe hear only its first burst.
        leaps = sum(count for number, count, _ in self._stirs if first <= number <= last)
        if 2 * len(pulses) <= leaps:
            return None
        joined = self._joined(pulses, now, rate)
        shape = self._shapes.of(joined)
        if shape.source_by_bits < _WORTH_FITTING:
            return None
        fit = self._fit(pulses, joined, first)
        own = [pulse for pulse, fits in zip(pulses, fit.fitting, strict=True) if fits]
        still_crossing = first + fit.passed_s // self._round_s > max(last, settled - 1)
        if still_crossing and all(pulse.round > first for pulse in own):
            return None  # a stray began this span too early, and a later one will hold it all
        risks = bang_risks(shape, fit, self._round_s)
        allowed = tolerated_risk(self._locator.options)
        if len(own) < _LEAST_MOTES or max(risks.chance, risks.weather) > allowed:
            return None
        self._waiting = sorted(set(self._waiting) - set(own), key=lambda pulse: pulse[1::-1])
        result = None if risks.far > 0 else self._locator.place_bang(joined, fit.fix())
        rounds = [pulse.round for pulse in own]
        is_sharp = 2 * sum(pulse.is_sharp for pulse in own) >= len(own)
        return Bang(min(rounds), max(rounds), is_sharp, result)

    def _chance_rate(self, first: int, last: int) -> float:
        """Of a pulse at one mote in the span, going by the rounds before it and after it."""
        before = [share for number, _, share in self._stirs if 0 < first - number <= _BESIDE_ROUNDS]
        after = [share for number, _, share in self._stirs if 0 < number - last <= _BESIDE_ROUNDS]
        share = max(sum(shares) / (len(shares) + 1) for shares in (before, after))
        return 1 - (1 - share) ** self.span_rounds

    def _joined(self, pulses: list[Pulse], now: Observation, rate: float) -> Observation:
        """The span as one round, in which the motes with a pulse fired."""
        heights_db = np.zeros(len(now.fired))
        heights_db[[pulse.mote for pulse in pulses]] = [pulse.height_db for pulse in pulses]
        fired = heights_db > 0
        has_levels = heights_db.max() > USUAL_HEADROOM_DB
        rates = np.clip(1 - (1 - now.firing_rate) ** self.span_rounds, rate, None).clip(max=0.9)
        return replace(
            now,
            fired=fired,
            known=fired | now.known & ~self.pulses.hides(),
            firing_rate=rates,
            level_db=details_of(fired, heights_db - USUAL_HEADROOM_DB) if has_levels else None,
            onset_s=None,
            sounds=None,
        )

    def _fit(self, pulses: list[Pulse], joined: Observation, first: int) -> BangFit:
        round_s = self._round_s
        onsets_s = np.array([pulse.onset_s for pulse in pulses], float)
        untold = np.isnan(onsets_s)
        starts_s = (np.array([pulse.round for pulse in pulses]) - first) * round_s
        times_s = starts_s + np.where(untold, round_s / 2, onsets_s)
        area = self._shapes.area
        return BangFit(area, joined, times_s, untold * round_s, self.span_rounds * round_s)


def _surprise(count: int, mean: float) -> float:
    """The ln likelihood ratio of a Poisson count above its mean."""
    return count * math.log(count / max(mean, 0.1)) - count + mean if count > mean else 0.0

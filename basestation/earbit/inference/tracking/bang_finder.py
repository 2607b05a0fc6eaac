"""Joins the pulses of many motes into bangs, and places each.

Sound takes three seconds a kilometre. Round by round a shot is a disc and then a ring, which would
pass for other sources or for weather. So pulses are kept until it has had time to cross the site.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from earbit.inference.chance import surprise
from earbit.inference.detection.rivals import bang_risks, tolerated_risk
from earbit.inference.detection.shapes import Shapes
from earbit.inference.observation import USUAL_HEADROOM_DB, Observation, details_of
from earbit.inference.options import Options
from earbit.inference.timing.bang_fit import BangFit
from earbit.inference.timing.pulses import Pulse, Pulses
from earbit.model.fixes import Fix, Result
from earbit.model.layout import Layout
from earbit.physics.ground import SPEED_OF_SOUND_M_S

_LONGEST_CROSSING_S = 12.0  # a shot is not heard much beyond 4 km
_LEAST_MOTES = 3  # fewer can be in no order
_BESIDE_ROUNDS = 6  # before and after a bang: they show how common pulses are just then
# ln likelihood ratios, far under what a bang needs: of the count of pulses, and of their lie.
_WORTH_SHAPING = 1.0
_WORTH_FITTING = 5.0
_RESTLESS_SIGMAS = 1.5  # over several rounds, which chance hardly ever keeps up


class Bang(NamedTuple):
    first_round: int
    last_round: int
    is_sharp: bool
    """Details show that it was a bang, and not a moment of some lasting sound."""
    result: Result | None
    """With exactly one fix. None for a far sound."""
    replaced: frozenset[int] = frozenset()
    """The tracks that its rounds had started, one by one."""


class _Stir(NamedTuple):
    """How restless the site was in one round."""

    number: int
    leaps: int
    share: float
    """Of the motes that could have had a leap."""
    excess: float
    """The fired motes beyond those of chance, in standard deviations."""


class BangFinder:
    """`place` gives a bang's result from its rounds joined into one, and from its posterior."""

    def __init__(
        self, layout: Layout, options: Options, place: Callable[[Observation, Fix], Result]
    ) -> None:
        self._place, self._allowed = place, tolerated_risk(options)
        self._round_s = round_s = options.round_s
        self._shapes = Shapes(layout)
        crossing_s = min(layout.extent / SPEED_OF_SOUND_M_S, _LONGEST_CROSSING_S)
        self.span_rounds = math.ceil(crossing_s / round_s) + 1
        """The most rounds in which one bang can reach the motes."""
        self.pulses = Pulses(layout.count, round_s)
        self._waiting: list[Pulse] = []
        self._stirs: deque[_Stir] = deque(maxlen=_BESIDE_ROUNDS + 4 * self.span_rounds)

    def step(self, number: int, observation: Observation) -> list[Bang]:
        """The bangs that have now crossed the site."""
        rounds = number - self._stirs[-1].number if self._stirs else 1
        self._waiting += self.pulses.step(number, observation, rounds)
        listening = int(np.count_nonzero(observation.known & ~self.pulses.hides()))
        leaps = self.pulses.leaps
        usual = float(observation.firing_rate.dot(observation.known))
        excess = (int(np.count_nonzero(observation.fired)) - usual) / math.sqrt(usual + 1)
        self._stirs.append(_Stir(number, leaps, leaps / max(listening, leaps, 1), excess))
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

    @property
    def unsettled(self) -> float:
        """The first round that may yet turn out to hold a bang."""
        pulses = [*self._waiting, *self.pulses.open.values()]
        return min((pulse.round for pulse in pulses), default=math.inf)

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
        self._stirs.extend(_Stir(*stir) for stir in state["stirs"])

    def _take(self, first: int, settled: int, now: Observation) -> Bang | None:
        """Remove the pulses of a bang that began in the span from round `first` on, if one did."""
        last = first + self.span_rounds - 1
        earliest = {pulse.mote: pulse for pulse in reversed(self._waiting) if pulse.round <= last}
        pulses = sorted(earliest.values())
        if len(pulses) < _LEAST_MOTES:
            return None
        pulsed = np.zeros(len(now.fired), bool)
        pulsed[list(earliest)] = True
        together, around = self._shapes.area.thickest(pulsed)
        if together < _LEAST_MOTES:
            return None
        rate = 1 - (1 - self._beside(first, last, "share")) ** self.span_rounds
        if surprise(together, rate * around) < _WORTH_SHAPING:
            return None
        # Where a lasting sound begins, the motes at its fringe hear only its first burst.
        leaps = sum(stir.leaps for stir in self._stirs if first <= stir.number <= last)
        if 2 * len(pulses) <= leaps:
            return None
        joined = self._joined(pulses, now, rate)
        shape = self._shapes.of_several(joined)
        if shape.source_by_bits < _WORTH_FITTING:
            return None
        fit = self._fit(pulses, joined, first)
        own = [pulse for pulse, fits in zip(pulses, fit.fitting, strict=True) if fits]
        still_crossing = first + fit.passed_s // self._round_s > max(last, settled - 1)
        if still_crossing and all(pulse.round > first for pulse in own):
            return None  # a stray began this span too early, and a later one will hold it all
        is_sharp = 2 * sum(pulse.is_sharp for pulse in own) >= len(own)
        is_restless = self._beside(first, last, "excess") > _RESTLESS_SIGMAS
        risks = bang_risks(shape, fit, self._round_s, may_be_flicker=is_restless and not is_sharp)
        if len(own) < _LEAST_MOTES or max(risks.chance, risks.weather) > self._allowed:
            return None
        self._waiting = sorted(set(self._waiting) - set(own), key=lambda pulse: pulse[1::-1])
        result = None if risks.far > 0 else self._place(joined, fit.fix())
        rounds = [pulse.round for pulse in own]
        return Bang(min(rounds), max(rounds), is_sharp, result)

    def _beside(self, first: int, last: int, measure: str) -> float:
        """Its mean over the rounds before a span or over those after it, whichever is more."""
        before = [stir for stir in self._stirs if 0 < first - stir.number <= _BESIDE_ROUNDS]
        after = [stir for stir in self._stirs if 0 < stir.number - last <= _BESIDE_ROUNDS]
        return max(
            sum(getattr(stir, measure) for stir in some) / (len(some) + 1)
            for some in (before, after)
        )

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

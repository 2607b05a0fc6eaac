"""Joins the pulses of many motes into bangs, and places each.

Sound takes three seconds a kilometre. Round by round a shot is a disc and then a ring, which would
pass for other sources or for weather. So pulses are kept until it has had time to cross the site.
"""

import math
from collections import deque
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from itertools import compress, filterfalse
from typing import Any, NamedTuple

import numpy as np

from earbit.inference.chance import surprise
from earbit.inference.detection.rivals import Setting, bang_risks, tolerated_risk
from earbit.inference.detection.shapes import Shapes
from earbit.inference.likelihood.levels import BANG
from earbit.inference.observation import USUAL_HEADROOM_DB, Observation, details_of
from earbit.inference.onsets import LEAST_MOTES, Onsets
from earbit.inference.options import Options
from earbit.inference.timing.bang_fit import BangFit, may_show_order
from earbit.inference.timing.echoes import LONGEST_ECHO_S, Echoes
from earbit.inference.timing.pulses import Pulse, Pulses, onsets_of
from earbit.model.fixes import Fix, Result
from earbit.model.layout import Layout
from earbit.physics.ground import SPEED_OF_SOUND_M_S

_LONGEST_CROSSING_S = 12.0  # a shot is not heard much beyond 4 km
_PLAINLY_IN_ORDER = 20  # a ln likelihood ratio that takes eight onsets or so, agreeing to 20 ms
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
    sharp: int
    """The sharp pulses."""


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
        self._echoes = Echoes(layout.positions, round_s)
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
        latest = (run[-1] for run in self.pulses.open.values())
        sharp = sum(pulse.round == number and pulse.is_sharp for pulse in latest)
        self._stirs.append(_Stir(number, leaps, leaps / max(listening, leaps, 1), excess, sharp))
        if not self._waiting:
            return []
        settled = min((run[0].round for run in self.pulses.open.values()), default=number)
        bangs = []
        while self._waiting and (first := min(self._waiting).round) + self.span_rounds <= settled:
            self._echoes.forget(first - self.span_rounds - LONGEST_ECHO_S / self._round_s)
            if shots := self._take(first, settled, observation):
                bangs += shots
            else:
                self._waiting = [pulse for pulse in self._waiting if pulse.round > first]
        return bangs

    @property
    def unsettled(self) -> float:
        """The first round that may yet turn out to hold a bang."""
        pulses = [*self._waiting, *(run[0] for run in self.pulses.open.values())]
        return min((pulse.round for pulse in pulses), default=math.inf)

    def state(self) -> dict[str, Any]:
        return {
            "pulses": self.pulses.state(),
            "waiting": [list(pulse) for pulse in self._waiting],
            "stirs": [list(stir) for stir in self._stirs],
            "echoes": self._echoes.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.pulses.restore(state["pulses"])
        self._waiting = [Pulse(*pulse) for pulse in state["waiting"]]
        self._stirs.clear()
        self._stirs.extend(_Stir(*stir) for stir in state["stirs"])
        self._echoes.restore(state["echoes"])

    def _take(self, first: int, settled: int, now: Observation) -> list[Bang]:
        """Remove the pulses of one shooter who began in the span from round `first` on, if any."""
        area, last = self._shapes.area, first + self.span_rounds - 1
        if self._echoes:
            explained = self._echoes.explain(first, self._onsets(self._waiting, first))
            self._waiting = list(compress(self._waiting, ~explained))
        motes = {pulse.mote for pulse in self._waiting if pulse.round <= last}
        if len(motes) < LEAST_MOTES or min(self._waiting).round > first:
            return []
        pulses = [pulse for pulse in self._waiting if pulse.mote in motes]
        joined = self._joined(pulses, first, now)
        # Shot after shot makes pulses common, and then only their order shows a source.
        timed = [pulse.mote for pulse in pulses if pulse.onset_s is not None]
        may_be_in_order = may_show_order(area, timed)
        if not (may_be_in_order or self._is_cluster(joined, first)):
            return []
        shape = self._shapes.of_several(joined, BANG)
        if not may_be_in_order and shape.source_by_bits < _WORTH_FITTING:
            return []
        # Further out, a pulse is no stray of this bang's, but none of its business.
        reached = area.reached(joined.fired, joined.known, area.loudest(joined.heights_db))
        pulses = [pulse for pulse in pulses if reached[pulse.mote]]
        onsets = self._onsets(pulses, first)
        fit = BangFit(shape.ears, onsets, self.span_rounds * self._round_s, self._round_s)
        is_own = fit.shot_of >= 0
        own = list(compress(pulses, is_own))
        still_crossing = first + fit.passed_s // self._round_s > max(last, settled - 1)
        if len(own) < LEAST_MOTES or (still_crossing and min(own).round > first):
            return []  # a stray began this span too early, and a later one will hold it all
        is_sharp = 2 * sum(pulse.is_sharp for pulse in own) >= len(own)
        is_sharp |= fit.volley is not None and fit.log_in_order > _PLAINLY_IN_ORDER
        is_restless = self._beside(first, "excess") > _RESTLESS_SIGMAS
        before = sum(one.sharp for one in self._stirs if 0 < first - one.number <= _BESIDE_ROUNDS)
        others = before + sum(one.sharp for one in self._stirs if one.number > max(own).round)
        setting = Setting(is_restless and not is_sharp, bool(self._echoes), others)
        risks = bang_risks(shape, fit, self._round_s, setting)
        if max(risks.chance, risks.weather) > self._allowed:
            return []
        self._waiting = list(filterfalse(set(own).__contains__, self._waiting))
        if fit.volley:
            if self._echoes.holds(first, fit.volley, onsets.take(is_own)):
                return []
            self._echoes.add(first, fit.volley, onsets.take(is_own))
        result = None if risks.far > 0 else self._place(joined, fit.fix())
        shots = (
            list(compress(pulses, fit.shot_of == shot)) for shot in sorted(set(fit.shot_of[is_own]))
        )
        return [Bang(min(shot).round, max(shot).round, is_sharp, copy(result)) for shot in shots]

    def _onsets(self, pulses: list[Pulse], first: int) -> Onsets:
        return onsets_of(pulses, first, self._round_s)

    def _beside(self, first: int, measure: str) -> float:
        """Its mean over the rounds before a span or over those after it, whichever is more."""
        last = first + self.span_rounds - 1
        before = [stir for stir in self._stirs if 0 < first - stir.number <= _BESIDE_ROUNDS]
        after = [stir for stir in self._stirs if 0 < stir.number - last <= _BESIDE_ROUNDS]
        return max(
            sum(getattr(stir, measure) for stir in some) / (len(some) + 1)
            for some in (before, after)
        )

    def _is_cluster(self, joined: Observation, first: int) -> bool:
        together, around = self._shapes.area.thickest(joined.fired)
        if (
            together < LEAST_MOTES
            or surprise(together, self._rate(first) * around) < _WORTH_SHAPING
        ):
            return False
        # Where a lasting sound begins, the motes at its fringe hear only its first burst.
        leaps = sum(one.leaps for one in self._stirs if 0 <= one.number - first < self.span_rounds)
        return 2 * int(np.count_nonzero(joined.fired)) > leaps

    def _rate(self, first: int) -> float:
        """The chance of a pulse at a mote within the span, going by the rounds beside it."""
        return 1 - (1 - self._beside(first, "share")) ** self.span_rounds

    def _joined(self, pulses: list[Pulse], first: int, now: Observation) -> Observation:
        """The span as one round, in which the motes with a pulse fired."""
        heights_db = np.zeros(len(now.fired))
        for pulse in pulses:
            heights_db[pulse.mote] = max(heights_db[pulse.mote], pulse.height_db)
        fired, rate = heights_db > 0, self._rate(first)
        has_levels = heights_db.max() > USUAL_HEADROOM_DB
        rates = np.clip(1 - (1 - now.firing_rate) ** self.span_rounds, rate, None).clip(max=0.9)
        return replace(
            now,
            fired=fired,
            known=fired | now.known & ~self.pulses.hides() & ~self._echoes.heard,
            firing_rate=rates,
            level_db=details_of(fired, heights_db - USUAL_HEADROOM_DB) if has_levels else None,
            onset_s=None,
            sounds=None,
        )

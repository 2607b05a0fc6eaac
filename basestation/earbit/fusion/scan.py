"""The default detection: a source is a cluster of fired motes that weather does not explain.

The statistic is the likelihood ratio of "a source in some window" against "calm or weather".
With no source its mean is 1, whichever motes are alive and whatever their rates, so by Markov's
inequality it exceeds t in under 1/t of rounds. No threshold has to be simulated or learnt.
"""

import math
from typing import Any

import numpy as np

from earbit.fusion.base import FusionRule, Verdict
from earbit.fusion.falloff import falloff_score
from earbit.fusion.weather import LEVELS, Weather
from earbit.layout import Layout
from earbit.likelihood.windows import log_total, windows_of
from earbit.options import Options
from earbit.results import Floats, Observation

# The true tail is a share of Markov's bound, within these limits. See `Windows.tail_share`.
_LOG_TAIL_SHARES = (math.log(0.015), math.log(0.2))
_TAIL_SAFETY = 1.6
# The share of rounds with weather that a site is taken to have before any has been seen.
_UNIFORM_SHARE = 0.01
_FRONT_SHARE = 3e-6
# However stormy the site, a source need beat a front by no more than this ln ratio.
_MOST_FRONT_MARGIN = 4.0
# The ln odds with which weather must explain a round to be reported.
_NOISE_MARGIN = 3.0
# While an incident goes on, a false detection raises no new alarm, so this rate is enough.
_RATE_WHILE_BUSY = 0.02


class Scan(FusionRule):
    def __init__(self, layout: Layout, options: Options) -> None:
        super().__init__(layout, options)
        self._windows = windows_of(layout)
        self._weather = Weather(self._windows.area)
        # Shares of rounds: with a source lately, with weather lately, with weather in the long run.
        self._busy = self._stormy = self._climate = 0.0

    def decide(self, observation: Observation) -> Verdict:
        verdict = self._verdict(observation)
        noisy = verdict is Verdict.SITE_NOISE
        self._busy += 0.15 * ((verdict is Verdict.SOURCE) - self._busy)
        self._stormy += 0.2 * (noisy - self._stormy)
        self._climate += 1e-4 * (noisy - self._climate)
        return verdict

    def state(self) -> dict[str, Any]:
        return {"shares": [self._busy, self._stormy, self._climate]}

    def restore(self, state: dict[str, Any]) -> None:
        self._busy, self._stormy, self._climate = state["shares"]

    def _verdict(self, observation: Observation) -> Verdict:
        fired, known, rates = observation.bits, observation.known, observation.firing_rate
        bound = -self._log_rate()
        # No hypothesis does better than to call each firing certain.
        if -np.add.reduce(np.log(rates[fired])) < min(bound + _LOG_TAIL_SHARES[0], _NOISE_MARGIN):
            return Verdict.QUIET
        if observation.saturated and falloff_score(self._windows.area, observation) >= bound:
            return Verdict.SOURCE
        seen = self._stormy + self._climate
        share = min(_UNIFORM_SHARE + seen, 0.5)
        levels = self._weather.uniform(fired, known, rates)
        levels += math.log(share / (1 - share) / len(LEVELS))
        weather = float(np.logaddexp.reduce(levels))
        null = max(weather, 0) + math.log1p(math.exp(-abs(weather)))
        source = log_total(self._windows.scores(fired, known, rates))
        settled = self._busy > 0.5 or observation.saturated
        if weather > 0 and not (settled and source - null >= bound):
            source = max(source, self._source_in_weather(observation, levels))
        if not self._is_rare(observation, source - null, bound):
            noisy = weather > max(source - 1, _NOISE_MARGIN)
            return Verdict.SITE_NOISE if noisy else Verdict.QUIET
        if settled:
            return Verdict.SOURCE
        front = self._weather.front(fired, known, rates)
        if source - front >= min(bound + math.log(_FRONT_SHARE + seen), _MOST_FRONT_MARGIN):
            return Verdict.SOURCE
        return Verdict.SITE_NOISE if front - source > _NOISE_MARGIN else Verdict.QUIET

    def _is_rare(self, observation: Observation, log_ratio: float, bound: float) -> bool:
        """Whether a calm site reaches this ratio in under exp(-bound) of rounds."""
        least, most = _LOG_TAIL_SHARES
        if not max(bound + least, 0) <= log_ratio < bound + most:
            return log_ratio >= max(bound + most, 0)
        share = self._windows.tail_share(observation.known, observation.firing_rate, log_ratio)
        return log_ratio >= bound + math.log(_TAIL_SAFETY * share + 1e-9)

    def _source_in_weather(self, observation: Observation, levels: Floats) -> float:
        """The best term for a source on top of uniform weather, at or just below the likeliest."""
        rates, best = observation.firing_rate, -math.inf
        likeliest = int(levels.argmax())
        for level in range(max(likeliest - 2, 0), likeliest + 1):
            wet = rates + LEVELS[level] * (1 - rates)
            scores = self._windows.scores(observation.bits, observation.known, wet)
            best = max(best, levels[level] + log_total(scores))
        return best

    def _log_rate(self) -> float:
        log_rate = math.log(self.options.site_false_alarm_rate)
        if not self.options.rate_is_per_incident:
            return log_rate
        relief = min(max((self._busy - 0.3) / 0.4, 0), 1)
        return log_rate + relief * max(math.log(_RATE_WHILE_BUSY) - log_rate, 0)

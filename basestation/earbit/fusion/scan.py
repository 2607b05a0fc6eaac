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
from earbit.fusion.streaks import Streaks
from earbit.fusion.weather import LEVELS, Weather
from earbit.layout import Layout
from earbit.likelihood.windows import log_total, windows_of
from earbit.options import MAX_SOURCES, Options
from earbit.results import Floats, Observation

# The true tail is a share of Markov's bound, within these limits. See `Windows.tail_share`.
_LOG_TAIL_SHARES = (math.log(0.015), math.log(0.2))
_TAIL_SAFETY = 1.6
# The share of rounds with weather that a site is taken to have before any has been seen.
_UNIFORM_SHARE = 0.002
_MOST_SHARE_FOR_INCIDENTS = 0.02
_FRONT_SHARE = 1e-7
_FRONTS_PER_NOISE = 0.03
# However stormy the site, a source need beat a front by no more than this ln ratio.
_MOST_FRONT_MARGIN = 5.0
# The ln odds with which weather must explain a round to be reported.
_NOISE_MARGIN = 3.0
# While an incident goes on, a false detection raises no new alarm, so this rate is enough.
_RATE_WHILE_BUSY = 0.02
_BUSY = 0.6
_LOG_COST_OF_ANOTHER = 1.5
_MOST_SUSPICION = 5.0


class Scan(FusionRule):
    uses_firing_rates = True

    def __init__(self, layout: Layout, options: Options) -> None:
        super().__init__(layout, options)
        self._windows = windows_of(layout)
        self._weather = Weather(self._windows.area)
        self._streaks = Streaks(self._windows)
        # Shares of rounds: with a source lately, with weather lately, with weather in the long run.
        self._busy = self._stormy = self._climate = 0.0
        # The last round's ln ratio, if many motes fired and it looked more like a source than not.
        self._suspicion = 0.0

    def decide(self, observation: Observation) -> Verdict:
        verdict = self._verdict(observation)
        if self.options.rate_is_per_incident:
            self._streaks.learn(observation)
            if verdict is not Verdict.SOURCE and self._streaks.show_a_source(observation):
                verdict = Verdict.SOURCE
        noisy = verdict is Verdict.SITE_NOISE
        self._busy += 0.15 * ((verdict is Verdict.SOURCE) - self._busy)
        self._stormy += 0.2 * (noisy - self._stormy)
        self._climate += 1e-4 * (noisy - self._climate)
        return verdict

    def state(self) -> dict[str, Any]:
        return {
            "shares": [self._busy, self._stormy, self._climate],
            "suspicion": self._suspicion,
            "streaks": self._streaks.rounds.tolist(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._busy, self._stormy, self._climate = state["shares"]
        self._suspicion = state["suspicion"]
        self._streaks.rounds = np.array(state["streaks"])

    def _verdict(self, observation: Observation) -> Verdict:
        fired, known, rates = observation.bits, observation.known, observation.firing_rate
        bound, self._suspicion = -self._log_rate() - self._suspicion, 0.0
        if observation.saturated:
            # So few rounds are saturated that the rate among them may be higher.
            falloff = falloff_score(self._windows.area, observation)
            if falloff >= bound + math.log(self._weather_share()):
                return Verdict.SOURCE
        # No hypothesis does better than to call each firing certain.
        if -np.add.reduce(np.log(rates[fired])) < min(bound + _LOG_TAIL_SHARES[0], _NOISE_MARGIN):
            return self._without_source(observation, 0, 0)
        share = self._weather_share()
        levels = self._weather.uniform(fired, known, rates)
        levels += math.log(share / (1 - share) / len(LEVELS))
        weather = float(np.logaddexp.reduce(levels))
        null = max(weather, 0) + math.log1p(math.exp(-abs(weather)))
        scores = self._windows.scores_of(observation)
        if self._busy > _BUSY and scores[scores.argmax()] - null >= bound:
            return Verdict.SOURCE
        source = log_total(scores)
        if weather > 0:
            wet = self._source_in_weather(observation, levels)
            source = max(source, wet, self._several_sources(scores))
        if weather > 0 and observation.offsets_db is not None:
            source = max(source, null + falloff_score(self._windows.area, observation))
        if not self._is_rare(observation, source - null, bound):
            return self._without_source(observation, source, weather)
        if self._busy > _BUSY or observation.saturated:
            return Verdict.SOURCE
        front = self._weather.front(fired, known, rates)
        if source - front >= self._front_margin(bound):
            return Verdict.SOURCE
        return Verdict.SITE_NOISE if front - source > _NOISE_MARGIN else Verdict.QUIET

    def _without_source(self, observation: Observation, source: float, weather: float) -> Verdict:
        if weather < _NOISE_MARGIN:
            return Verdict.SITE_NOISE if observation.saturated else Verdict.QUIET
        if self.options.rate_is_per_incident and source - weather > 1:
            self._suspicion = min(source - weather - 1, _MOST_SUSPICION)
        most_fired = 2 * np.count_nonzero(observation.heard) > np.count_nonzero(observation.known)
        noisy = most_fired or source - weather < _NOISE_MARGIN
        return Verdict.SITE_NOISE if noisy else Verdict.QUIET

    def _weather_share(self) -> float:
        """The chance of weather in this round."""
        # A stray detection amid site-wide noise opens no incident, while a source that fires
        # much of a small site must not be locked out by the noise that it first passed for.
        most = _MOST_SHARE_FOR_INCIDENTS if self.options.rate_is_per_incident else 0.5
        return min(_UNIFORM_SHARE + self._stormy + self._climate, most)

    def _front_margin(self, bound: float) -> float:
        """The ln ratio by which a source must beat a front: more where weather is common."""
        share = _FRONT_SHARE + _FRONTS_PER_NOISE * self._climate
        # Among few motes, some front fits any source almost as well as the source does.
        most = min((self.layout.count - 45) / 10, _MOST_FRONT_MARGIN)
        return min(bound + math.log(share), most)

    def _several_sources(self, scores: Floats) -> float:
        """The joint score of the best few windows that lie well apart."""
        total, scores = 0.0, scores.copy()
        for count in range(MAX_SOURCES):
            best = int(scores.argmax())
            if count and scores[best] < _LOG_COST_OF_ANOTHER:
                break
            total += scores[best] - (_LOG_COST_OF_ANOTHER if count else 0)
            x, y, log_radius = self._windows.hypothesis(best)
            scores[~self._windows.apart_from(x, y, log_radius + 0.7)] = -np.inf
        return total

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

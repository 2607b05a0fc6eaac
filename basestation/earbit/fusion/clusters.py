"""The scan statistic: the likelihood ratio of a source in some window, against calm or weather.

With no source its mean is 1, whichever motes are alive and whatever their rates, so by Markov's
inequality it exceeds t in under 1/t of rounds. No threshold has to be simulated or learnt.
"""

import math

import numpy as np

from earbit.fusion.weather import Weather
from earbit.likelihood.windows import Windows, log_total
from earbit.options import MAX_SOURCES
from earbit.results import Observation

# The true tail is a share of Markov's bound, within these limits. See `Windows.tail_share`.
LOG_TAIL_SHARES = (math.log(0.015), math.log(0.2))
_TAIL_SAFETY = 1.4
_LOG_COST_OF_ANOTHER = 1.5


class Explanations:
    """Rival explanations of one round, each as the ln of its odds against a calm site."""

    def __init__(
        self, windows: Windows, weather: Weather, observation: Observation, weather_share: float
    ) -> None:
        self._windows = windows
        self._observation = observation
        self._chances = weather.levels
        self._levels = weather.uniform(observation)
        self._levels += math.log(weather_share / (1 - weather_share) / len(weather.levels))
        self._scores = windows.scores_of(observation)
        self.weather = float(np.logaddexp.reduce(self._levels))
        self.no_source = max(self.weather, 0) + math.log1p(math.exp(-abs(self.weather)))

    def best_window(self) -> float:
        """A lower bound on `source` that costs next to nothing."""
        return float(self._scores[self._scores.argmax()])

    def source(self) -> float:
        """One source on a calm site or, if they do better, one in weather or several."""
        alone = log_total(self._scores)
        if self.weather <= 0:
            return alone
        return max(alone, self._source_in_weather(), self._several_sources())

    def is_rare(self, log_ratio: float, rarity: float) -> bool:
        """Whether a calm site reaches this ratio in under exp(-rarity) of rounds."""
        least, most = LOG_TAIL_SHARES
        if not max(rarity + least, 0) <= log_ratio < rarity + most:
            return log_ratio >= max(rarity + most, 0)
        observation = self._observation
        share = self._windows.tail_share(observation.known, observation.firing_rate, log_ratio)
        return log_ratio >= rarity + math.log(_TAIL_SAFETY * share + 1e-9)

    def _source_in_weather(self) -> float:
        """The best term with weather at its likeliest level, or a little below it."""
        observation, best = self._observation, -math.inf
        likeliest = int(self._levels.argmax())
        # The source's own motes make the weather look heavier than it is.
        for level in {round(share * likeliest) for share in (0.7, 0.87, 1)}:
            wet = observation.firing_rate + self._chances[level] * (1 - observation.firing_rate)
            scores = self._windows.scores(observation.bits, observation.known, wet)
            best = max(best, self._levels[level] + log_total(scores))
        return best

    def _several_sources(self) -> float:
        """The joint score of the best few windows. Each fired mote counts for one of them only."""
        observation, best = self._observation, int(self._scores.argmax())
        fired, total = observation.bits, self.best_window()
        for _ in range(MAX_SOURCES - 1):
            fired = self._windows.leave_out(best, fired)
            scores = self._windows.scores(fired, observation.known, observation.firing_rate)
            best = int(scores.argmax())
            if scores[best] < _LOG_COST_OF_ANOTHER:
                break
            total += scores[best] - _LOG_COST_OF_ANOTHER
        return total
